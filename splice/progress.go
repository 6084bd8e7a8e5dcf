package splice

import (
	"math"
	"slices"

	"tracefixd/span"
)

// Progress is what a trace's spans add up to so far, those that wait included.
type Progress struct {
	HasAI bool
	// Cost is what has been counted, and what the model calls that wait are expected to count.
	Cost int64
	// Repeats is the most calls of one tool with the same arguments.
	Repeats int64
}

// Progress returns the trace's figures so far.
func (t *Trace) Progress() Progress { return t.progress }

// HasEnded reports whether the trace is whole, or at least its root has come.
func (t *Trace) HasEnded() bool { return t.hasRoot || t.IsWhole() }

// noteArrival takes the details of a span that has just been placed at n, and returns the cost that is expected of it.
func (t *Trace) noteArrival(n ref, o *span.Outline, d *span.Details) (expectedCost int64) {
	nd, p := &t.nodes[n], &t.progress
	p.HasAI = p.HasAI || o.Inherits || o.IsAgent || o.IsLLM || o.CallsTool
	if d.Context != "" && nd.context == 0 {
		nd.context = t.contexts.add(d.Context)
	}
	if d.ToolHash != 0 && nd.toolHash == 0 {
		p.Repeats = max(p.Repeats, t.countToolCall(d.ToolHash))
		nd.toolHash = d.ToolHash
	}
	if o.Role == span.RoleFinal || roleOf(o) == span.RoleCall && nd.marks&callBelow == 0 {
		expectedCost = min(t.expectedCost(o, d), math.MaxInt64-p.Cost)
		p.Cost += expectedCost
	}
	return expectedCost
}

// countToolCall returns how many calls have a hash, with one that is not yet on its node.
func (t *Trace) countToolCall(hash uint32) int64 {
	if t.index == nil {
		count := int64(1)
		for n := range t.nodes {
			if t.nodes[n].toolHash == hash {
				count++
			}
		}
		return count
	}
	if t.toolCalls == nil {
		t.toolCalls = map[uint32]int32{}
		for n := range t.nodes {
			t.toolCalls[t.nodes[n].toolHash]++
		}
	}
	t.toolCalls[hash]++
	return int64(t.toolCalls[hash])
}

// expectedCost returns the cost of a call, or 0 if it seems to be the twin of one that has just come.
func (t *Trace) expectedCost(o *span.Outline, d *span.Details) int64 {
	const recent = 16
	tokens := d.Tokens()
	for _, w := range slices.Backward(t.waiting[max(len(t.waiting)-recent, 0):]) {
		if w.End <= o.Start || o.Role == span.RoleFinal {
			break // spans come as they end, so those before it are no twins either
		}
		if w.expectedCost == 0 || w.Start >= o.End {
			continue
		}
		other := span.Borrowed(w.packed).Tokens()
		if other.Source != tokens.Source && other.Get(span.Input) == tokens.Get(span.Input) &&
			other.Get(span.Output) == tokens.Get(span.Output) {
			return 0
		}
	}
	return tokens.Get(span.Cost)
}

// settle replaces the cost that was expected of w with the one that it counts.
func (p *Progress) settle(w *waitingSpan, counted *span.Usage) {
	p.Cost = max(p.Cost-w.expectedCost, 0)
	p.Cost += min(counted.Get(span.Cost), math.MaxInt64-p.Cost)
}
