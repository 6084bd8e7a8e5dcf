package pipeline

import (
	"cmp"
	"context"
	"errors"

	"tracefixd/internal/status/metrics"
	"tracefixd/sampler/park"
	"tracefixd/setting"
	"tracefixd/span"
	"tracefixd/store"
)

// parkedRun is a park.Run as a store.State.
//
// Parked runs have a journal of their own, so that they can be given up while the queue cannot. A goroutine
// may lock them while it holds traces, but never the other way round.
type parkedRun struct {
	park.Run
	pipeline *Pipeline
}

// Summary says when the run is to be recalled or to expire, and how large it is.
func (r *parkedRun) Summary() store.Summary {
	stored, memory := r.Size()
	due := r.Due(&r.pipeline.Sampler().Keep)
	return store.Summary{Due: due, Stored: stored, Memory: memory, Waiting: store.Counts{int64(r.Spans())}}
}

// parkedShare is the most that parked runs take of the store.
func (p *Pipeline) parkedShare() int64 { return p.options.Store.MaxSize() / 4 }

// parkedChange works on the parked run at a position in a list of ids.
type parkedChange func(position int, entry *store.Entry[*parkedRun])

// visitParked changes each of some parked runs, and commits the result.
func (w *worker) visitParked(ctx context.Context, ids []span.TraceID, change parkedChange) error {
	for done := 0; done < len(ids); {
		count, err := w.transactParked(ctx, ids[done:], func(i int, entry *store.Entry[*parkedRun]) { change(done+i, entry) })
		if err != nil {
			return err
		}
		done += count
	}
	return nil
}

// transactParked changes the first few runs in one commit, and returns how many.
func (w *worker) transactParked(ctx context.Context, ids []span.TraceID, change parkedChange) (int, error) {
	tx, err := w.parked.Lock(ctx, ids)
	if err != nil {
		return 0, err
	}
	defer tx.Unlock()
	for i, entry := range tx.Entries {
		change(i, entry)
	}
	w.publish()
	w.parkedEnd = w.commit(tx, nil, 0)
	return len(tx.Entries), nil
}

// park parks the items that w.batch has grouped.
func (w *worker) park(ctx context.Context, r *Request) error {
	now := w.Pipeline.now()
	return w.visitParked(ctx, w.batch.ids, func(position int, entry *store.Entry[*parkedRun]) {
		for it := range w.batch.itemsOf(position) {
			if it.isSpan {
				w.receive(r, it, metrics.Parked)
			}
			entry.State.Add(&r.sampler.Keep, r.borrow(it), it.failed, now)
		}
		if spans := entry.State.Limit(); spans > 0 {
			w.delta.drop(metrics.Parked, metrics.SampledOut, int64(spans))
			w.shedLog.Warn().Stringer("limit", setting.Size(park.MaxBytes)).
				Msg("a parked run is too large, and gives up its oldest spans before sampler.keep.window is over")
		}
	})
}

// keepCostly gives their reason to the runs whose tokens or cost have passed the limit.
// That is durable before the commit that counted them, which a restart would not repeat.
func (w *worker) keepCostly(ctx context.Context) {
	if len(w.costly) == 0 {
		return
	}
	ctx = context.WithoutCancel(ctx)
	err := w.visitParked(ctx, w.costly, func(i int, entry *store.Entry[*parkedRun]) { entry.State.KeepFor(w.costlyFor[i]) })
	err = cmp.Or(err, w.parked.Sync(ctx, w.parkedEnd))
	if err != nil {
		w.noisyLog.Error().Err(err).Msg("a run over sampler.keep.tokens_over or cost_over may not be kept")
	}
	w.costly, w.costlyFor = w.costly[:0], w.costlyFor[:0]
}

// tendParked expires the parked runs that are due, and recalls those that are kept.
func (w *worker) tendParked(ctx context.Context) error {
	const atOnce = 256
	// While nothing can be written, more commits would only fill memory.
	err := cmp.Or(w.parked.Sync(ctx, w.parked.End()), w.traces.Sync(ctx, w.traces.End()))
	for more := true; more && err == nil; {
		var ids []span.TraceID
		ids, more, err = w.parked.Due()
		for len(ids) > 0 && err == nil {
			var count int
			count, err = w.recall(ctx, ids[:min(len(ids), atOnce)])
			ids, err = ids[count:], cmp.Or(err, ctx.Err())
		}
	}
	return err
}

// recall tends the first few runs, so that a burst of failures is not read into memory as a whole, and returns how many.
// It takes the spans out of a parked run only once they are durable in their trace.
// A crash on the way repeats it, and the trace then drops them as duplicates.
func (w *worker) recall(ctx context.Context, ids []span.TraceID) (count int, err error) {
	request := w.newRequest("")
	request.isRecall = true
	windowStart := w.Pipeline.now() - request.sampler.Keep.Window
	var recalled []span.TraceID
	var counts []int
	count, err = w.transactParked(ctx, ids, func(_ int, entry *store.Entry[*parkedRun]) {
		run := entry.State
		w.delta.drop(metrics.Parked, metrics.SampledOut, int64(run.Expire(windowStart)))
		if records := run.Recallable(); len(records) > 0 {
			request.addRecalled(entry.ID, records, run.Reason, run.Partial)
			recalled, counts = append(recalled, entry.ID), append(counts, len(records))
		}
	})
	request.finish()
	if err == nil {
		err = cmp.Or(w.admit(ctx, request), w.sync(ctx))
	}
	if err == nil {
		err = w.visitParked(context.WithoutCancel(ctx), recalled, func(position int, entry *store.Entry[*parkedRun]) {
			w.recalled -= int64(entry.State.Remove(counts[position]))
		})
	}
	// After an error those are in both places, as after a crash.
	w.delta.waiting[metrics.Parked] += w.recalled
	w.delta.recovered += w.recalled
	w.recalled = 0
	w.publish()
	return count, err
}

// shedParked gives up the oldest parked runs, while they take more than their share, or room that sampled spans need.
func (w *worker) shedParked(ctx context.Context) error {
	if err := w.parked.Log.Failure(); err != nil && !errors.Is(err, store.ErrDiskFull) {
		return nil // tendParked reports it
	}
	room := min(w.parkedShare(), w.options.Store.MaxSize()-w.traces.Used())
	if w.traces.Log.CheckRoom(0) != nil {
		room = 0
	}
	for before := w.parked.Size() + 1; w.parked.DiskSize() > room && w.parked.Size() < before; {
		before = w.parked.Size()
		ids, err := w.parked.Oldest()
		if err != nil {
			return err
		}
		err = w.visitParked(ctx, ids, func(_ int, entry *store.Entry[*parkedRun]) {
			w.delta.drop(metrics.Parked, metrics.SampledOut, int64(entry.State.Shed()))
			entry.Rewrite()
		})
		err = cmp.Or(err, w.parked.Checkpoint(ctx))
		if err != nil {
			return err
		}
		if len(ids) > 0 {
			w.shedLog.Warn().Msg("parked runs are given up before sampler.keep.window is over; raise store.max_size")
		}
	}
	return nil
}
