package pipeline

import (
	"cmp"
	"context"
	"time"

	"tracefixd/otlp"
	"tracefixd/sampler"
	"tracefixd/span"
	"tracefixd/store"
)

// worker takes traces through their stages for one goroutine, a transaction at a time.
type worker struct {
	*Pipeline
	sampled, unsampled *branchWorker

	// The trace at hand.
	id    span.TraceID
	entry *store.Entry[*trace]
	trace *trace
	now   time.Duration

	// What the transaction at hand has produced.
	outgoing, logs otlp.Builder
	outgoingPolicy uint64 // as in a trace
	notes
	delta counts
	// costly lists the unsampled runs to keep, and costlyFor the reason for each.
	costly    []span.TraceID
	costlyFor []sampler.Reason

	// tracesEnd and parkedEnd are what to sync for all its commits so far.
	tracesEnd, parkedEnd uint64
	batch                batch
	// recalled counts the spans that have left the parked figure, but not yet their parked run.
	recalled int64
	handoffs int64 // how often it has passed any on
}

func newWorker(p *Pipeline) *worker {
	w := &worker{Pipeline: p, logs: otlp.Builder{Signal: span.Logs}}
	w.sampled, w.unsampled = newBranchWorker(w, sampled), newBranchWorker(w, metered)
	return w
}

// work lends job a worker, and returns once all that it committed is durable.
func (p *Pipeline) work(ctx context.Context, job func(*worker) error) error {
	w := p.workers.Get()
	err := w.do(ctx, job)
	p.workers.Put(w)
	return err
}

func (w *worker) do(ctx context.Context, job func(*worker) error) error {
	w.tracesEnd, w.parkedEnd = 0, 0
	if err := job(w); err != nil {
		return err
	}
	return w.sync(ctx)
}

func (w *worker) sync(ctx context.Context) error {
	return cmp.Or(w.parked.Sync(ctx, w.parkedEnd), w.traces.Sync(ctx, w.tracesEnd))
}

// visit says what to do with each of some traces.
type visit struct {
	// arrive, if set, gives the trace at the given position what has come for it.
	// It reports whether that was all: a trace is not judged before its request's last span.
	arrive func(position int) (isComplete bool)
	// flush names the branches whose spans all go, whether or not their time has come.
	flush route
	// flushParts is the same for the parts alone.
	flushParts route
	// isFinal says that no later start follows, so that a flush takes the fragments too.
	isFinal bool
	// hurry lists the waits that are taken to have run out for provisional groups.
	hurry []span.Wait
}

func (v *visit) flushesParts(of route) bool { return (v.flush|v.flushParts)&of != 0 }

// advance takes the trace at hand through the stages that need it, in order. It reports whether to come again.
func (w *worker) advance(v *visit, position int) (more bool) {
	branches := [...]*branchWorker{w.sampled, w.unsampled}
	for _, b := range branches {
		w.guard(b.expireParts) // first, so that what arrives does not meet a memo whose time is up
	}
	isComplete := true
	if v.arrive != nil { // for a request, this calls branchWorker.add: parts go to the assembler, and spans into the tree
		w.guard(func() { isComplete = v.arrive(position) })
	}
	for _, b := range branches {
		if isComplete {
			w.guard(func() { b.mendParts(v) }) // mended spans go into the tree
		}
		// This counts tokens (splice.countTokens), splices, and reports each span's fate to branchWorker.decided.
		w.guard(func() { more = b.releaseSpans(isComplete, v) || more })
	}
	w.measureDue()
	return more
}

// visitTraces advances traces, and then passes on what their Menders have made for other traces.
func (w *worker) visitTraces(ctx context.Context, ids []span.TraceID, v visit) error {
	var after followUps
	defer after.abandon(w)
	for len(ids) > 0 {
		for done := 0; done < len(ids); {
			count, err := w.transact(ctx, ids[done:], done, &v, &after)
			done += count
			if err == nil && (done < len(ids) || len(after.again) > 0) {
				err = w.syncIfLarge(ctx)
			}
			if err != nil {
				return err
			}
		}
		ids, after.again, v.arrive = after.again, nil, nil
	}
	return after.handOff(ctx, w, v)
}

// syncIfLarge keeps a large job from piling up commits in memory.
func (w *worker) syncIfLarge(ctx context.Context) error {
	return cmp.Or(ctx.Err(), w.parked.SyncIfLarge(), w.traces.SyncIfLarge())
}

// transact advances the first few traces, and commits the result as one. It returns how many it took.
func (w *worker) transact(ctx context.Context, ids []span.TraceID, offset int, v *visit, after *followUps) (int, error) {
	tx, err := w.traces.Lock(ctx, ids)
	if err != nil {
		return 0, err
	}
	defer tx.Unlock()
	w.now = w.Pipeline.now()
	for i, entry := range tx.Entries {
		if entry.State.isExpired(w.now) {
			tx.Reset(entry)
		}
		w.id, w.entry, w.trace = entry.ID, entry, entry.State
		w.trace.isGrowing = w.trace.isGrowing && w.now < w.trace.Summary().Due
		w.trace.isSettling = w.trace.isSettling && w.now < w.trace.settledAt()
		hadEnded := w.trace.hasEnded()
		_, _, hadOpener := w.trace.opener()
		if w.advance(v, offset+i) {
			after.again = append(after.again, entry.ID)
		}
		after.noteHandoff(w)
		w.noteTrace(hadEnded)
		w.noteProvisionalRun(hadOpener)
	}
	w.entry, w.trace = nil, nil
	w.keepCostly(ctx)
	w.publish() // first, so that no span is seen delivered before it is seen queued
	w.tracesEnd = w.commit(tx, w.outgoing.Take(), w.outgoingPolicy)
	w.writeAccount(w.tracesEnd)
	return len(tx.Entries), nil
}

// commit gives the output records that have been through the content policy with the given id.
func (w *worker) commit(tx committer, records []otlp.Record, policy uint64) (end uint64) {
	for i := range records {
		records[i].Policy = policy
	}
	return w.options.Output.commit(tx, records, w.stages.Load())
}

// publish adds what the worker has counted to the pipeline's figures.
func (w *worker) publish() {
	w.countsMu.Lock()
	w.counts.add(&w.delta)
	w.countsMu.Unlock()
	w.delta.reset()
}
