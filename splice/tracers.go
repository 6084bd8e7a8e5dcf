package splice

import (
	"cmp"
	"slices"
	"time"

	"tracefixd/span"
)

// Two tracers of one framework each have a span for every tool call and agent, often in subtrees and batches of their own.

// apart is how far the two may be from each other at either end.
const apart = uint64(10 * time.Millisecond)

// settleToolTwins finds each tool call that goes, if another span of it has left or goes before it.
// Of two tools' spans the second is demoted. A tool and an MCP call beside it keep their types, and are one call in the totals.
func (s *Splicer) settleToolTwins(t *Trace) {
	for _, w := range s.going {
		t.settleNestedTool(w)
	}
	for _, w := range s.going {
		if w.CallsTool && !w.Tentative && (w.IsTool || !t.isInsideTool(w.node)) {
			s.tools = append(s.tools, w)
		}
	}
	slices.SortFunc(s.tools, func(a, b *waitingSpan) int {
		if a.precedence() != b.precedence() || a.Start != b.Start || a.End != b.End {
			return cmp.Or(cmp.Compare(a.precedence(), b.precedence()), cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
		}
		return cmp.Compare(a.packed.Tokens().Scope, b.packed.Tokens().Scope)
	})
	for _, w := range s.tools {
		switch first, isTwin := t.tools.left.add(executionOf(w)); {
		case !isTwin, !w.IsTool && first.isMCP:
		case w.IsTool && !first.isMCP:
			t.demote(w, w.Role)
		default:
			w.isCountedBeside = true
		}
	}
	clear(s.tools)
	s.tools = s.tools[:0]
}

// settleNestedTool takes a tool's span that is directly below another scope's for that tool, as an MCP client's may be.
// It demotes the inner, unless only that has failed.
func (t *Trace) settleNestedTool(w *waitingSpan) {
	above := t.waitingAt(t.nodes[w.node].parent)
	if !w.IsTool || w.Tentative || above == nil || !above.IsTool || above.Tentative || above.hasTwinBelow {
		return
	}
	call, twin := executionOf(above), executionOf(w)
	if !twin.hasToolOf(call) || twin.hasSourceOf(call) {
		return
	}
	above.hasTwinBelow = true
	if w.Failed && !above.Failed {
		call, twin, w = twin, call, above
	}
	t.tools.left.addTwin(twin, call)
	t.demote(w, w.Role)
}

// precedence puts a tool's failed span first, since a tracer outside the framework's handler sees no failure.
func (w *waitingSpan) precedence() int {
	switch {
	case !w.IsTool:
		return 2
	case !w.Failed:
		return 1
	}
	return 0
}

// demoteAgentTwins makes a step of each agent that goes, if the span directly above it waits and is the same run.
func (s *Splicer) demoteAgentTwins(t *Trace) {
	var twins []*waitingSpan
	for _, w := range s.going {
		above := t.waitingAt(t.nodes[w.node].parent)
		if w.IsAgent && w.Inherits && above != nil && w.isRunOf(above) {
			twins = append(twins, w)
		}
	}
	for _, w := range twins { // only now, since one may be below another
		w.Tentative, w.Otherwise = true, span.TypeStep
		t.demote(w, w.Role)
	}
}

func (w *waitingSpan) isRunOf(above *waitingSpan) bool {
	isAlike := above.IsAgent && w.Failed == above.Failed && w.packed.Origin.Resource == above.packed.Origin.Resource
	return isAlike && coincide(w.Start, w.End, above.Start, above.End) && w.title() == above.title()
}

// title returns the operation and name of an agent. An unsampled one has only its labels.
func (w *waitingSpan) title() string {
	var s span.Span
	s.Decode(w.packed.Record)
	return cmp.Or(s.Name, w.labels)
}

func coincide(start, end, otherStart, otherEnd uint64) bool {
	return span.Gap(start, otherStart) <= apart && span.Gap(end, otherEnd) <= apart && start < otherEnd && otherStart < end
}
