package splice

import (
	"cmp"
	"slices"
	"time"
)

// Two tracers of one framework each have a span for every tool call and agent, often in subtrees of their own.

// apart is how far the two may be from each other at either end.
const apart = uint64(10 * time.Millisecond)

// demoteToolTwins demotes the later of two spans that different scopes have for one tool, at the same time.
func (t *Trace) demoteToolTwins() {
	const neighbours = 64
	tools := t.toolsOfSeveralScopes()
	slices.SortFunc(tools, func(a, b *waitingSpan) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(a.scope(), b.scope()))
	})
	for i, first := range tools {
		var scopes []uint32 // of its twins: each tracer has one
		for _, later := range tools[i+1 : min(i+1+neighbours, len(tools))] {
			if !first.IsTool || later.Start-first.Start > apart {
				break
			}
			if later.IsTool && later.coincides(first) && later.isTwinOf(first) && !slices.Contains(scopes, later.scope()) {
				scopes = append(scopes, later.scope())
				t.demote(later, later.Role)
			}
		}
	}
}

// toolsOfSeveralScopes returns the waiting spans that are sure to run a tool, unless one scope has them all.
func (t *Trace) toolsOfSeveralScopes() (tools []*waitingSpan) {
	isOther := func(w *waitingSpan) bool { return !w.IsTool || w.Tentative || t.nodes[w.node].state == missing }
	var first uint32
	for _, w := range t.waiting {
		if isOther(w) {
			continue
		}
		scope := w.scope()
		first = cmp.Or(first, scope)
		if scope != first {
			return slices.DeleteFunc(slices.Clone(t.waiting), isOther)
		}
	}
	return nil
}

// repeatsAgent reports whether w is an agent directly below one that the metrics cannot tell from it, at the same time.
func (t *Trace) repeatsAgent(w *waitingSpan) bool {
	if !w.IsAgent {
		return false
	}
	above := t.waitingAt(t.nodes[w.node].parent)
	return above != nil && above.labels == w.labels && w.coincides(above)
}

func (w *waitingSpan) coincides(other *waitingSpan) bool {
	isNear := func(a, b uint64) bool { return max(a, b)-min(a, b) <= apart }
	return isNear(w.Start, other.Start) && isNear(w.End, other.End) && w.Start < other.End
}

func (w *waitingSpan) isTwinOf(first *waitingSpan) bool {
	return w.scope() != first.scope() && w.toolName() == first.toolName()
}

// scope hashes that of a tool's span.
func (w *waitingSpan) scope() uint32 { return w.packed.Tokens().Source }
