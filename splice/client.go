package splice

import (
	"time"

	"tracefixd/span"
	"tracefixd/splice/usage"
)

// A provider's client may start a trace of its own for a call that a framework's trace has too: see usage.Recent.
// The client's span ends first, so the framework's can be in the sender's next batch.

// clientRoot returns the root of a whole trace if it is a client's span that waits, and otherwise nil.
func (t *Trace) clientRoot() *waitingSpan {
	if !t.hasRoot || !t.IsWhole() {
		return nil
	}
	root := t.waitingAt(t.root)
	if root == nil || !root.isClientsOwn() {
		return nil
	}
	return root
}

// isClientsOwn reports whether w is a call in a client's own trace, with counts or a failure to know its twin by.
func (w *waitingSpan) isClientsOwn() bool {
	return w.Tentative && w.Parent.IsZero() && (w.Role != span.RoleUnknown || w.Failed) && w.packed.Tokens().IsExact
}

// twinDue returns when a client's root has waited long enough for its twin.
func (c *Config) twinDue(root *waitingSpan) time.Duration {
	return root.arrived + span.BatchWait(c.Hold)
}

// awaitsTwin reports whether t is a client's own trace that waits for a framework's span of its call.
func (s *Splicer) awaitsTwin(t *Trace) bool {
	root := t.clientRoot()
	return root != nil && s.Recent != nil && s.Recent.AwaitsTwin(root.packed)
}

// correctCalls is correctCall for clients' spans that have come later than the framework's.
func (s *Splicer) correctCalls(t *Trace) {
	if s.Recent.HasClient() {
		for _, w := range t.waiting {
			s.correctCall(t, w)
		}
	}
}

// correctCall gives a framework's model call what a client's own trace knows of it.
func (s *Splicer) correctCall(t *Trace, w *waitingSpan) {
	if !w.IsLLM || !w.Inherits || w.isRepeat || w.isEntered || !s.Recent.HasClient() {
		return
	}
	stated := w.packed.Tokens()
	if stated.IsExact {
		return
	}
	tokens := stated
	isRepeat := s.Recent.Correct(w.packed, &tokens)
	if !isRepeat && tokens == stated {
		return
	}
	corrected := *w
	corrected.isRepeat = isRepeat
	if isRepeat {
		tokens.Usage = span.Usage{}
	} else {
		corrected.packed = w.packed.WithTokens(&tokens)
	}
	t.replaceWaiting(w, &corrected)
	t.change(w.node)
	t.progress.expectInstead(w, &tokens.Usage)
}

// yieldToOtherTraces takes from each span that goes what a span of the same call in another trace counts.
func (s *Splicer) yieldToOtherTraces(t *Trace) {
	for _, w := range s.going {
		var rest span.Usage
		yields := w.isRepeat
		if s.Recent != nil && w.isClientsOwn() {
			rest, yields = s.Recent.Yield(w.packed)
		}
		if yields && w.share != nil {
			*w.share = usage.Share{Counted: rest, Twin: true}
		}
		if yields && !w.isRepeat {
			t.demote(w, span.RoleCall)
		}
	}
}
