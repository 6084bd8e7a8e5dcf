package splice

import (
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
)

// Some tracers have a span for a model's request for a tool, and another for its execution. They are one tool call.

// settleAsked takes a span that has come, and so tells what the tools' spans that have left below it were.
// One whose other record has counted the call too is taken off the totals.
func (s *Splicer) settleAsked(t *Trace, n ref, o *span.Outline) {
	if t.tools.askedCount == 0 {
		return
	}
	wereRequests := t.nodes[n].marks&isCall != 0
	for _, name := range t.tools.takeAsked(n) {
		known := t.tools.byName[name]
		switch {
		case wereRequests && known.ranUntil > o.Start:
			s.takeBackToolCall(t, n, name)
		case wereRequests:
			known.requests++
		case known.requests > 0:
			known.requests--
			s.takeBackToolCall(t, n, name)
		}
		if !wereRequests && s.OnExecution != nil {
			s.OnExecution(name)
		}
		t.tools.set(name, known)
	}
}

func (s *Splicer) takeBackToolCall(t *Trace, above ref, name uint64) {
	t.needBelow(above).takeBackToolCall()
	if s.OnOneCall != nil {
		s.OnOneCall(name)
	}
}

// noteExecutions remembers the tools that have run, and pairs each execution with a request that has left as the call.
func (t *Trace) noteExecutions() {
	for _, w := range t.waiting {
		if w.isAnswer() || !t.isExecution(w) {
			continue
		}
		name := w.toolName()
		known := t.tools.byName[name]
		if known.requests > 0 && !t.isAnsweredByAnother(w) {
			known.requests--
			t.answer(w, name)
		}
		known.ranUntil = max(known.ranUntil, w.End)
		t.tools.set(name, known)
	}
}

// isAnsweredByAnother reports whether a tool and its MCP call are one execution, which the other span stands for.
func (t *Trace) isAnsweredByAnother(w *waitingSpan) bool {
	if !w.IsTool {
		return t.isInsideTool(w.node)
	}
	below := t.below[w.node]
	return below != nil && below.flags&hasMCPCall != 0 && below.Get(span.TotalToolCalls) == 0
}

// answer makes an execution no second call. An MCP call keeps its type.
func (t *Trace) answer(w *waitingSpan, name uint64) {
	if w.IsTool {
		t.demote(w, w.Role)
	}
	w.answers, w.isReplaced = name, true
	t.change(w.node)
}

// demoteRequests demotes each request that goes if its tool has run, and remembers the others. It must follow noteExecutions.
func (s *Splicer) demoteRequests(t *Trace) {
	for _, w := range s.going {
		isSure := t.isRequest(w)
		if !isSure && !t.mayBeRequest(w) {
			continue
		}
		name := w.toolName()
		known := t.tools.byName[name]
		switch {
		case isSure && known.hasRun():
			t.demote(w, w.Role)
			continue
		case isSure:
			known.requests++
		default:
			parent := t.nodes[w.node].parent
			t.tools.addAsked(parent, name)
			t.change(parent)
		}
		w.isCutOffRequest = s.isCuttingOff
		t.tools.set(name, known)
	}
}

// lacksExecution reports whether a request waits for a tool that has not run.
func (t *Trace) lacksExecution() bool {
	if !slices.ContainsFunc(t.waiting, t.isRequest) {
		return false
	}
	t.noteExecutions()
	return slices.ContainsFunc(t.waiting, func(w *waitingSpan) bool {
		return t.isRequest(w) && !t.tools.byName[w.toolName()].hasRun()
	})
}

// prolongRequests lets each overdue request for a tool that has not run wait as long as a start: the tool may be slow.
func (s *Splicer) prolongRequests(t *Trace, arrivedBy time.Duration) {
	isOverdue := func(w *waitingSpan) bool { return w.arrived <= arrivedBy && !w.isProlonged && t.isRequest(w) }
	if !slices.ContainsFunc(t.waiting, isOverdue) {
		return
	}
	t.noteExecutions()
	for _, w := range t.waiting {
		if !isOverdue(w) || t.tools.byName[w.toolName()].hasRun() {
			continue
		}
		prolonged := *w
		prolonged.arrived = s.config.putOff(w.arrived)
		prolonged.isProlonged = true
		t.replaceWaiting(w, &prolonged)
		t.change(w.node)
	}
}

// hurryRequests adds to the spans that go each prolonged request from within the time of one that may get totals.
func (s *Splicer) hurryRequests(t *Trace, arrivedBy time.Duration) {
	if len(s.going) == len(t.waiting) {
		return
	}
	from, to := uint64(math.MaxUint64), uint64(0)
	for _, w := range s.going {
		parent := t.nodes[w.node].parent
		mayBeTop := parent == none || t.nodes[parent].state == missing
		if w.IsAgent || mayBeTop && !w.IsLLM && !w.CallsTool {
			from, to = min(from, w.Start), max(to, w.End)
		}
	}
	for _, w := range t.waiting {
		if w.isProlonged && w.arrived > arrivedBy && from <= w.Start && w.End <= to {
			s.going = append(s.going, w)
		}
	}
}

func (t *tree) isRequest(w *waitingSpan) bool {
	return w.Tentative && w.IsTool && t.isInsideCall(w.node)
}

// mayBeRequest reports whether w is a request if its missing parent is a model call. One with a call below it is taken for none.
func (t *tree) mayBeRequest(w *waitingSpan) bool {
	parent := t.nodes[w.node].parent
	return w.Tentative && w.IsTool && parent != none && t.nodes[parent].state == missing && t.nodes[parent].marks&callBelow == 0
}

func (t *tree) isExecution(w *waitingSpan) bool {
	return w.CallsTool && !t.mayBeRequest(w) && !t.isInsideCall(w.node)
}

// isInsideTool reports whether a span above records the call again. It looks only as far as a call's plumbing may reach.
func (t *tree) isInsideTool(n ref) bool {
	const plumbing = 8
	for range plumbing {
		n = t.nodes[n].parent
		if n == none {
			break
		}
		if w := t.waitingAt(n); t.IsTool(n) || w != nil && w.CallsTool {
			return true
		}
	}
	return false
}

func (t *tree) isInsideCall(n ref) bool {
	parent := t.nodes[n].parent
	return parent != none && t.nodes[parent].marks&isCall != 0
}

func (w *waitingSpan) toolName() uint64 {
	_, details := w.packed.OutlineAndDetails()
	return xxhash.Sum64String(details.Tool)
}
