package splice

import (
	"cmp"
	"slices"
	"time"
)

// Two tracers of one framework each have a span for every tool call and agent, often in subtrees and batches of their own.

// apart is how far the two may be from each other at either end.
const apart = uint64(10 * time.Millisecond)

// settleToolTwins finds each tool call that goes, if another span of it has left or goes before it.
// Of two tools' spans the second is demoted. A tool and an MCP call beside it keep their types, and are one call in the totals.
func (s *Splicer) settleToolTwins(t *Trace) {
	for _, w := range s.going {
		if w.CallsTool && !w.Tentative && (w.IsTool || !t.isInsideTool(w.node)) {
			s.tools = append(s.tools, w)
		}
	}
	slices.SortFunc(s.tools, func(a, b *waitingSpan) int {
		if a.rank() != b.rank() || a.Start != b.Start || a.End != b.End {
			return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
		}
		return cmp.Compare(a.packed.Tokens().Scope, b.packed.Tokens().Scope)
	})
	for _, w := range s.tools {
		switch first, isTwin := t.tools.left.add(executionOf(w)); {
		case !isTwin:
		case w.IsTool && !first.isMCP:
			t.demote(w, w.Role)
		default:
			w.isCountedBeside = true
		}
	}
	clear(s.tools)
	s.tools = s.tools[:0]
}

// rank puts a tool's failed span first, since a tracer outside the framework's handler sees no failure.
func (w *waitingSpan) rank() int {
	switch {
	case !w.IsTool:
		return 2
	case !w.Failed:
		return 1
	}
	return 0
}

// repeatsAgent reports whether w is an agent directly below one that the metrics cannot tell from it, at the same time.
func (t *Trace) repeatsAgent(w *waitingSpan) bool {
	if !w.IsAgent {
		return false
	}
	above := t.waitingAt(t.nodes[w.node].parent)
	if above == nil || above.labels != w.labels {
		return false
	}
	fillsIt := w.End-w.Start > (above.End-above.Start)/10*9
	return fillsIt || coincide(w.Start, w.End, above.Start, above.End)
}

func coincide(start, end, otherStart, otherEnd uint64) bool {
	isNear := func(a, b uint64) bool { return max(a, b)-min(a, b) <= apart }
	return isNear(start, otherStart) && isNear(end, otherEnd) && start < otherEnd && otherStart < end
}
