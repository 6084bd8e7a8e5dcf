package splice

import (
	"tracefixd/span"
	"tracefixd/splice/usage"
)

// A provider's client may start a trace of its own for a call that a framework's trace has too: see usage.Recent.
// Either span may come first, since the two can be in different batches or go through different exporters.

// isClientsOwn reports whether w is the root of a client's own trace, with counts or a failure to know its twin by.
func (w *waitingSpan) isClientsOwn() bool {
	return w.Parent.IsZero() && (w.Role != span.RoleUnknown || w.Failed) && w.isOfClient()
}

func (w *waitingSpan) isOfClient() bool {
	if !w.IsLLM {
		return false
	}
	tokens := w.packed.Tokens()
	return tokens.IsExact && w.Tentative || tokens.WrapsClient
}

// countsForRoot reports whether w is a client's span that has the counts of a root around it, or of what may yet be one.
func (t *Trace) countsForRoot(w *waitingSpan) bool {
	parent := t.nodes[w.node].parent
	if parent == none || !w.counts() {
		return false
	}
	if t.nodes[parent].state == missing {
		return w.Tentative && w.packed.Tokens().IsExact
	}
	return t.hasRoot && parent == t.root && t.nodes[parent].marks&(isCall|isSureCall) == isCall && w.isOfClient()
}

// mayHaveClient reports whether w is a framework's model call that can still take a client's figures.
func (s *Splicer) mayHaveClient(w *waitingSpan) bool {
	return w.IsLLM && w.Inherits && !w.isRepeat && !w.isEntered && s.Recent.MayHaveClient()
}

// awaitsOtherTrace reports whether w is a model call whose twin in another trace is yet to come.
func (s *Splicer) awaitsOtherTrace(w *waitingSpan) bool {
	if s.Recent != nil && w.isClientsOwn() {
		return s.Recent.AwaitsTwin(w.packed)
	}
	return s.awaitsClient(w)
}

func (s *Splicer) awaitsClient(w *waitingSpan) bool {
	return s.mayHaveClient(w) && !w.packed.Tokens().IsExact && s.Recent.AwaitsClient(w.packed)
}

// CorrectCalls gives the model calls that wait the figures of clients' spans that have come after them.
func (s *Splicer) CorrectCalls(t *Trace) {
	if s.Recent.HasClient() {
		for _, w := range t.waiting {
			s.correctCall(t, w)
		}
	}
}

// correctCall gives a framework's model call what a client's own trace knows of it.
func (s *Splicer) correctCall(t *Trace, w *waitingSpan) {
	if !s.mayHaveClient(w) {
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
	if tokens != stated {
		corrected.packed = w.packed.WithTokens(&tokens)
	}
	t.replaceWaiting(w, &corrected)
	t.change(w.node)
	t.progress.expectInstead(w, &tokens.Usage)
}

// yieldToOtherTraces takes from each span that goes what a span of the same call in another trace counts.
func (s *Splicer) yieldToOtherTraces(t *Trace) {
	for _, w := range s.going {
		if w.isRepeat && w.share != nil {
			w.repeated, w.share.Counted = new(w.share.Counted), span.Usage{}
		}
		if s.Recent == nil || !w.isClientsOwn() && !t.countsForRoot(w) {
			continue
		}
		rest, hasTwin := s.Recent.Yield(w.packed)
		if !hasTwin {
			continue
		}
		w.share = &usage.Share{Counted: rest, Twin: true}
		if w.packed.Tokens().IsExact {
			t.demote(w, span.RoleCall)
		}
		if root := t.goingAt(t.nodes[w.node].parent); root != nil {
			root.share = &usage.Share{Twin: true}
		}
	}
}
