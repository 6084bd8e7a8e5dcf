package pipeline

import (
	"cmp"
	"context"
	"errors"

	"tracefixd/span"
)

// Tick sends what is overdue, recalls kept runs, and gives back disk. Call it a few times a second, from one goroutine.
func (p *Pipeline) Tick(ctx context.Context) error {
	p.ageRecentCalls()
	for more := true; more; {
		err := p.ticker.do(ctx, func(w *worker) (err error) {
			more, err = w.visitDue(ctx)
			return errors.Join(err, w.tendParked(ctx), w.shedParked(ctx))
		})
		notParked := p.options.Store.MaxSize() - p.parkedShare()
		err = errors.Join(err, p.parked.Maintain(ctx, notParked), p.traces.Maintain(ctx, p.parked.DiskSize()))
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) visitDue(ctx context.Context) (more bool, err error) {
	// While nothing can be written, more commits would only fill memory.
	if err := w.traces.Sync(ctx, w.traces.End()); err != nil {
		return false, err
	}
	ids, more, err := w.traces.Due()
	if err != nil {
		return false, err
	}
	return more, w.visitTraces(ctx, ids, visit{})
}

func (w *worker) visitOpen(ctx context.Context, v visit) error {
	ids, err := w.traces.OpenIDs()
	if err != nil {
		return err
	}
	return w.visitTraces(ctx, ids, v)
}

// Flush sends every span that waits, and returns once that is durable. Parked spans and fragments stay
// for the next start, which also counts the usage. No Tick may run beside it.
func (p *Pipeline) Flush(ctx context.Context) error {
	return p.carryingUsage(func() error { return p.flush(ctx, nil, false) })
}

// Finish is Flush at the end of all input.
func (p *Pipeline) Finish(ctx context.Context) error {
	// Groups that talk to each other by memos get the time for that.
	return p.flush(ctx, []span.Wait{span.WaitMoment, span.WaitHold}, true)
}

func (p *Pipeline) flush(ctx context.Context, waits []span.Wait, isFinal bool) error {
	err := p.work(ctx, func(w *worker) error {
		for _, wait := range waits {
			if err := w.visitOpen(ctx, visit{hurry: []span.Wait{wait}}); err != nil {
				return err
			}
		}
		return cmp.Or(w.flushKept(ctx, isFinal), w.flushSampled(ctx, isFinal))
	})
	return cmp.Or(err, p.Checkpoint(ctx))
}

// Checkpoint records how far delivery has got, so that a restart repeats none of it.
func (p *Pipeline) Checkpoint(ctx context.Context) error { return p.traces.Checkpoint(ctx) }

// flushKept recalls the runs that are kept, also those whose reason is in spans that still wait.
func (w *worker) flushKept(ctx context.Context, isFinal bool) error {
	if keep := &w.Sampler().Keep; keep.Any() {
		v := visit{flushParts: sampled, isFinal: isFinal} // a Mender may make spans that are parked
		if keep.NeedsUsage() {
			v.flush = metered
		}
		if err := w.visitOpen(ctx, v); err != nil {
			return err
		}
	}
	return w.tendParked(ctx)
}

// flushSampled flushes the parts until no Mender hands anything to other traces, and only then the trees.
func (w *worker) flushSampled(ctx context.Context, isFinal bool) error {
	for before := int64(-1); before != w.handoffs; {
		before = w.handoffs
		if err := w.visitOpen(ctx, visit{flushParts: sampled, isFinal: isFinal}); err != nil {
			return err
		}
	}
	return w.visitOpen(ctx, visit{flush: sampled, isFinal: isFinal})
}
