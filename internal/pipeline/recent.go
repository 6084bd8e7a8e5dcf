package pipeline

import (
	"context"
	"slices"

	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/store"
)

// keepRecentCalls makes the latest model calls of all traces outlast a restart, if there can be one.
func (p *Pipeline) keepRecentCalls(traces *store.Journal) error {
	const mostSaved = 4 << 20
	disk := p.options.Store
	if disk.IsTemporary() {
		return nil
	}
	p.recentCalls.IsSaved = true
	return traces.KeepNotes(&p.recentCalls, disk.OpenRing("calls", min(mostSaved, disk.MaxSize()/64)))
}

// noteCall is usage.Recent.Note, for any completed span. It tells the metrics too.
func (p *Pipeline) noteCall(s *span.Span, service string) (toCorrect span.TraceID) {
	if semconv.MayGainFromClient(s) {
		p.recentCalls.Try(s, service)
	}
	if p.options.Usage != nil {
		p.options.Usage.Expect(s, service)
	}
	return p.recentCalls.Note(s, service)
}

// ageRecentCalls keeps a call for as long as its twin can be a batch behind it, and then wait.
func (p *Pipeline) ageRecentCalls() {
	p.recentCalls.Age(p.now(), 2*span.BatchWait(p.splice.Hold))
	if p.options.Usage != nil {
		p.options.Usage.Age(p.now(), p.splice.Hold)
	}
}

// correctCalls gives the model calls that wait in some traces the figures of clients' spans, before those are decided.
func (w *worker) correctCalls(ctx context.Context, ids []span.TraceID) error {
	if len(ids) == 0 {
		return nil
	}
	return w.visitTraces(ctx, slices.Compact(ids), visit{arrive: func(int) (isComplete bool) {
		for _, b := range [...]*branchWorker{w.sampled, w.unsampled} {
			if state := *b.state(); state != nil {
				b.splicer.CorrectCalls(&state.tree)
			}
		}
		return false // the request may have spans of the trace too
	}})
}
