package pipeline

import (
	"cmp"
	"context"

	"tracefixd/internal/status/account"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/span/wire"
	"tracefixd/splice"
)

// describeArrival fills in a span as the account takes it.
func (s *stages) describeArrival(a *account.Arrival, sp *span.Span, service string, verdict splice.Verdict) {
	a.Span, a.Service = sp, service
	if sp.NamesAgent || sp.Part != nil {
		a.Agent = sp.Attrs.Str(semconv.KeyAgentName)
	}
	a.Rules[0], a.Rules[1] = s.encodedRules[verdict.Rule], s.encodedRules[verdict.DemotedRule]
}

// noteRejected leaves a mark on the trace of a span that cannot be repaired.
func (r *Request) noteRejected(s *span.Span, reason error) {
	const most = 1000
	if r.pipeline.options.Account == nil || s.TraceID.IsZero() || len(r.rejected) == most {
		return
	}
	r.mapper.Map(s, &r.mapping) // its name may hold content
	entry := account.Entry{ID: s.TraceID}
	entry.Events.Received(&account.Arrival{Span: s}, account.Rejected, reason.Error())
	r.rejected = append(r.rejected, entry)
}

// notes are what a worker's transaction adds to the account.
type notes struct {
	events  account.Events
	entries []account.Entry
	runs    []account.Run // of the entries
	// What the trace at hand has added starts at first. hasSent says that it has queued spans.
	first   int
	hasSent bool
}

// noteArrival takes the event of an item that has reached the trace at hand.
func (w *worker) noteArrival(it *item) {
	if it.event == "" {
		return
	}
	w.events = append(w.events, it.event...)
	w.trace.offerTitle(it.rank, it.event)
	if it.isRecalled {
		w.trace.heading.IsRecalled = true
	} else {
		w.trace.heading.Received++
	}
}

func (b *branchWorker) noteMended(was *span.Span, a *account.Arrival) {
	start := len(b.events)
	b.events.Mended(account.RefOf(was), a)
	b.trace.offerTitle(a.Rank(), view.String(b.events[start:]))
	if b.route != sampled {
		b.events = b.events[:start]
	}
}

func (t *trace) offerTitle(rank account.Rank, event string) {
	t.hasNewTitle = t.heading.Offer(rank, event) || t.hasNewTitle
}

// noteTrace ends the entry of the trace at hand. hadEnded is from before the transaction.
func (w *worker) noteTrace(hadEnded bool) {
	if w.options.Account != nil && w.trace.heading.Received > 0 && (len(w.events) > w.first || w.trace.active == w.now) {
		entry, run := w.addEntry()
		entry.Events = w.events[w.first:]
		if w.hasSent {
			entry.Position = 1 // until the commit tells
		}
		w.trace.summarize(run, hadEnded)
	}
	w.first, w.hasSent = len(w.events), false
}

// noteProvisionalRun lists the run that waits in the group at hand, or withdraws it.
func (w *worker) noteProvisionalRun(hadOpener bool) {
	fragment, _, isOpen := w.trace.opener()
	if w.options.Account == nil || !isOpen && !hadOpener {
		return
	}
	_, run := w.addEntry()
	run.State = account.Provisional | account.HasAI
	if isOpen {
		var s span.Span
		new(span.Unpacker).Unpack(fragment, &s)
		run.State |= account.Open
		run.Title, run.Service = s.Part.Opens, account.Shortened(s.Origin.Service())
		run.Conversation, run.Start = s.Attrs.Str(span.KeyConversation), s.Start
	}
}

// addEntry returns a new entry for the trace at hand, and its summary. They are valid until the next call.
func (w *worker) addEntry() (*account.Entry, *account.Run) {
	w.entries, w.runs = append(w.entries, account.Entry{}), append(w.runs, account.Run{})
	entry, run := &w.entries[len(w.entries)-1], &w.runs[len(w.runs)-1]
	entry.ID, entry.Handle = w.id, &w.trace.handle
	run.ID, run.Began = w.id, w.trace.began
	return entry, run
}

// writeAccount hands on the notes of a transaction, whose traces are still locked so that their entries stay in order.
func (w *worker) writeAccount(commitEnd uint64) {
	for i := range w.entries {
		w.entries[i].Run = &w.runs[i]
		w.entries[i].Position *= commitEnd
	}
	if len(w.entries) > 0 {
		w.options.Account(w.entries)
	}
	clear(w.entries)
	clear(w.runs)
	w.notes = notes{events: wire.Emptied(w.events), entries: w.entries[:0], runs: w.runs[:0]}
}

// hasEnded reports whether the trace's top has come, and it is no open run.
func (t *trace) hasEnded() bool {
	hasTop := t.sampled != nil && t.sampled.tree.HasEnded() || t.unsampled != nil && t.unsampled.tree.HasEnded()
	return hasTop && !t.sampled.isOpenRun() && !t.unsampled.isOpenRun()
}

// summarize fills in a run's figures from the trees.
func (t *trace) summarize(run *account.Run, hadEnded bool) {
	run.Heading = t.heading
	set := func(fact account.State, holds bool) {
		if holds {
			run.State |= fact
		}
	}
	set(account.Open, !t.hasEnded())
	set(account.Late, hadEnded)
	set(account.HasAI, t.heading.HasAI())
	set(account.HasSampled, t.sampled != nil)
	set(account.HasUnsampled, t.unsampled != nil)
	for _, b := range [...]*branch{t.sampled, t.unsampled} {
		if b == nil {
			continue
		}
		progress := b.tree.Progress()
		set(account.HasWaiting, b.tree.Waiting()+b.parts.Waiting() > 0)
		if run.Conversation == "" {
			run.Conversation = b.tree.Conversation()
		}
		run.Start, run.End = min(cmp.Or(run.Start, progress.Start), cmp.Or(progress.Start, run.Start)), max(run.End, progress.End)
		if t.heading.IsRecalled { // both branches have the same spans
			run.Raise(progress.Sums)
		} else {
			run.Add(progress.Sums)
		}
	}
}

// Held returns what the pipeline has of a trace.
func (p *Pipeline) Held(ctx context.Context, id span.TraceID) (held account.Held, err error) {
	traces, err := p.traces.Lock(ctx, []span.TraceID{id})
	if err != nil {
		return held, err
	}
	defer traces.Unlock()
	parked, err := p.parked.Lock(ctx, []span.TraceID{id})
	if err != nil {
		return held, err
	}
	defer parked.Unlock()
	t := traces.Entries[0].State
	held = account.Held{Received: t.heading.Received, Parked: parked.Entries[0].State.Spans()}
	if t.sampled != nil {
		held.Waiting = t.sampled.tree.Waiting() + t.sampled.parts.Waiting()
	}
	return held, nil
}
