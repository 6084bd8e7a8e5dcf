package splice

import (
	"tracefixd/span"
	"tracefixd/splice/usage"
)

// A provider's client may start a trace of its own for a call that a framework's trace has too: see usage.Recent.
// Either span may come first, since the two can be in different batches or go through different exporters.

// isClientsOwn reports whether w is a call in a client's own trace, with counts or a failure to know its twin by.
func (w *waitingSpan) isClientsOwn() bool {
	return w.Parent.IsZero() && (w.Role != span.RoleUnknown || w.Failed) && w.isClients()
}

func (w *waitingSpan) isClients() bool { return w.Tentative && w.packed.Tokens().IsExact }

// mayHaveClient reports whether w is a framework's model call that can still take a client's figures.
func (s *Splicer) mayHaveClient(w *waitingSpan) bool {
	return w.IsLLM && w.Inherits && !w.isRepeat && !w.isEntered && s.Recent.MayHaveClient()
}

// awaitsOtherTrace reports whether w is a model call whose twin in another trace is yet to come.
func (s *Splicer) awaitsOtherTrace(w *waitingSpan) bool {
	if s.Recent != nil && w.isClientsOwn() {
		return s.Recent.AwaitsTwin(w.packed)
	}
	isWrappingRoot := w.IsLLM && w.Parent.IsZero() && s.Recent.HasClient() && w.packed.Tokens().WrapsClient
	return isWrappingRoot && s.Recent.AwaitsFramework(w.packed) || s.awaitsClient(w)
}

func (s *Splicer) awaitsClient(w *waitingSpan) bool {
	return s.mayHaveClient(w) && !w.packed.Tokens().IsExact && s.Recent.AwaitsClient(w.packed)
}

// lacksClientInside reports whether w is a root that has ended before the client's span inside it, which has not come.
func (t *tree) lacksClientInside(w *waitingSpan) bool {
	return w.IsLLM && w.Parent.IsZero() && t.nodes[w.node].marks&callBelow == 0 && w.packed.Tokens().IsEarly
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
	var atRoot []*waitingSpan
	for _, w := range s.going {
		if w.isRepeat && w.share != nil {
			w.repeated, w.share.Counted = new(w.share.Counted), span.Usage{}
		}
		switch {
		case s.Recent == nil:
		case w.isClientsOwn():
			if rest, hasTwin := s.Recent.Yield(w.packed); hasTwin {
				t.yield(w, rest)
			}
		case (w.IsLLM || w.isDemoted) && t.isAtRootCall(w.node):
			atRoot = append(atRoot, w)
		case w.counts() && t.lacksParent(w.node) && w.isClients(): // its parent may be such a root
			s.yieldWrapped(t, w)
		}
	}
	s.yieldWrapped(t, atRoot...)
}

// isAtRootCall reports whether n is a root that is a model call, or is directly below one.
func (t *tree) isAtRootCall(n ref) bool {
	return t.hasRoot && t.nodes[t.root].marks&isCall != 0 && (n == t.root || t.nodes[n].parent == t.root)
}

func (t *tree) lacksParent(n ref) bool {
	parent := t.nodes[n].parent
	return parent != none && t.nodes[parent].state == missing
}

// yieldWrapped takes the spans of one call that an instrumentation of the client may have started a trace for.
func (s *Splicer) yieldWrapped(t *Trace, spans ...*waitingSpan) {
	var counted span.Usage
	var record *waitingSpan
	for _, w := range spans {
		if w.share != nil {
			counted.AddAll(&w.share.Counted)
		}
		tokens := w.packed.Tokens()
		isKnown := w.Inherits && (tokens.Has(span.Input) || w.Failed && w.Parent.IsZero()) // a second pass pairs nothing
		if isKnown && (tokens.WrapsClient || tokens.IsExact) && (record == nil || w.Parent.IsZero()) {
			record = w
		}
	}
	if record == nil || record.isRepeat || !counted.Has(span.Input) && !record.Failed {
		return
	}
	rest, hasTwin := s.Recent.YieldWrapped(record.packed, &counted)
	if !hasTwin {
		return
	}
	for _, w := range spans {
		t.yield(w, span.Usage{})
	}
	record.share.Counted = rest
}

// yield leaves a span only what its twin in another trace lacks. The client's own becomes a step.
func (t *Trace) yield(w *waitingSpan, rest span.Usage) {
	w.share = &usage.Share{Counted: rest, Twin: true}
	if w.isClients() {
		t.demote(w, span.RoleCall)
	}
}
