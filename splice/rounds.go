package splice

import "tracefixd/span"

// A span with other model calls below it may have a call of its own too: one of a batch, the first of a tool loop, or the last.

// separateBatches finds the calls of one batch, which LangChain's tracers put each below the one before.
// They start together and end in turn, whereas a sum ends after its parts.
func (t *Trace) separateBatches() {
	if !t.nestsCalls {
		return
	}
	for _, w := range t.waiting {
		above := t.waitingAt(t.nodes[w.node].parent)
		if above == nil || above.Role != span.RoleCall || above.isEntered || !w.Role.IsCall() {
			continue
		}
		isNext := w.Start > above.Start && w.Start-above.Start <= apart && w.End > above.End
		if isNext && above.packed.Tokens().Source == w.packed.Tokens().Source {
			above.Role = span.RoleSingle
		}
	}
}

// findFirstRounds finds each model call that goes and has a tool below it before any other call.
// A reply of its own has asked for that tool, so it does not only wrap the calls that follow.
func (s *Splicer) findFirstRounds(t *Trace) {
	if !t.nestsCalls {
		return
	}
	first := map[ref]*waitingSpan{}
	for _, w := range t.waiting {
		parent := t.nodes[w.node].parent
		leadsToCall := w.IsLLM || w.isDemoted || t.nodes[w.node].marks&callBelow != 0
		earliest := first[parent]
		if (w.IsTool || leadsToCall) && (earliest == nil || w.Start < earliest.Start) {
			first[parent] = w
		}
	}
	for _, w := range s.going {
		below := first[w.node]
		w.isFirstRound = w.IsLLM && below != nil && below.IsTool && !below.Tentative && t.below[w.node] == nil
	}
}

func (t *Trace) lastCallsByParent() map[ref]*waitingSpan {
	calls := map[ref]*waitingSpan{}
	for _, w := range t.waiting {
		parent := t.nodes[w.node].parent
		last := calls[parent]
		if w.IsLLM && (last == nil || w.End > last.End) {
			calls[parent] = w
		}
	}
	return calls
}

// roleAbove returns that of a span onto which the last call below it was written. That call, which may be nil, has no counts if it streamed.
func roleAbove(last *waitingSpan) span.Role {
	if last != nil && last.Role == span.RoleUnknown && !last.Failed {
		return span.RoleFinal
	}
	return span.RoleWrapper
}
