package pipeline

import (
	"cmp"
	"context"

	"tracefixd/receiver/assemble"
	"tracefixd/span"
)

// followUps is the work that transactions leave for afterwards.
type followUps struct {
	// again lists the traces that have more spans to release.
	again    []span.TraceID
	ids      []span.TraceID
	handoffs []assemble.Handoff
	finished int
}

// noteHandoff claims the handoff of the trace at hand, unless another goroutine is passing one on, and so will find it.
func (f *followUps) noteHandoff(w *worker) {
	if w.trace.sampled == nil || !w.trace.sampled.parts.HasHandoff() {
		return
	}
	if _, isTaken := w.handingOff.LoadOrStore(w.id, true); !isTaken {
		f.ids, f.handoffs = append(f.ids, w.id), append(f.handoffs, w.trace.sampled.parts.Handoff())
	}
}

// handOff gives the handoffs to their traces, and only then takes them out of the traces that made them.
func (f *followUps) handOff(ctx context.Context, w *worker, v visit) error {
	if len(f.ids) == 0 {
		return nil
	}
	w.handoffs++
	var requests []*Request
	for _, handoff := range f.handoffs {
		if last := len(requests) - 1; last < 0 || requests[last].format != handoff.Mender {
			requests = append(requests, w.newRequest(handoff.Mender))
		}
		requests[len(requests)-1].addMade(handoff.Items)
	}
	for _, request := range requests {
		request.finish()
	}
	// Another worker has scratch space of its own. Parked spans are in another journal, and must be durable first.
	inner := w.workers.Get()
	inner.parkedEnd = 0
	err := inner.admit(ctx, requests...)
	err = cmp.Or(err, w.parked.Sync(ctx, inner.parkedEnd))
	w.workers.Put(inner)
	if err != nil {
		return err
	}
	v.hurry = nil
	v.arrive = func(position int) bool {
		w.trace.ensure(&w.trace.sampled).parts.Finish(&f.handoffs[position])
		w.handingOff.Delete(w.id)
		f.finished++
		return true
	}
	return w.visitTraces(ctx, f.ids, v)
}

// abandon leaves unfinished handoffs to the next Tick.
func (f *followUps) abandon(w *worker) {
	for _, id := range f.ids[f.finished:] {
		w.handingOff.Delete(id)
	}
}
