package assemble

import "tracefixd/span"

// Awaited stands for the Mender of the memos that Await makes. It is stored on disk.
const Awaited = "awaited"

// Await returns a memo which tells a trace that one of its spans is being made elsewhere.
// The trace's top then waits for that span, so that its totals include it.
func Await(trace span.TraceID, id span.ID, wait span.Wait) *span.Memo {
	return &span.Memo{TraceID: trace, Mender: Awaited, Group: id, Wait: wait, Provisional: true, Kind: Awaited}
}

// ExpectsMore reports whether a span with a parent still waits for its Mender, or an awaited span has yet to come.
func (r *Run) ExpectsMore(hasCome func(span.ID) bool) bool {
	for ; r.children == 0 && len(r.awaited) > 0; r.awaited = r.awaited[1:] {
		g := r.awaited[0]
		if len(g.items) == 0 {
			continue // its wait has run out
		}
		if !hasCome(g.id) {
			return true
		}
		for _, it := range g.items {
			r.drop(g, it)
		}
		r.sweep(g)
	}
	return r.children > 0
}
