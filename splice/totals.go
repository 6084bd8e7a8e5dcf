package splice

import (
	"slices"

	"tracefixd/span"
)

// A span's figures go up the tree when it is decided, whatever its fate. They wait
// at the nearest ancestor that is yet to be decided, and so take each step only once.

// sum is the figures of some spans.
type sum struct {
	span.Totals
	flags sumFlags
	// toolCalls counts the calls by their hash. It is not stored, and is kept only in a trace that has repeats.
	toolCalls map[uint32]int32
}

// sumFlags say what is among the spans of a sum. They are stored on disk.
type sumFlags uint8

const (
	// hasFirstPass stands for an AI span that has not been through tracefixd before.
	hasFirstPass sumFlags = 1 << iota
	// hasModelCall and hasMCPCall stand for a call that a span above may only record again. They do not pass a tool.
	hasModelCall
	hasMCPCall
	// hasReply and hasFailedCall stand for the outcomes of the model calls. A call for embeddings has no reply.
	hasReply
	hasFailedCall
	// hasBareReply stands for a tentative call without counts, which a call above it may have.
	hasBareReply

	modelCallFlags = hasModelCall | hasReply | hasFailedCall | hasBareReply
)

// take adds other, which must not be used again.
func (s *sum) take(other *sum) {
	s.AddAll(&other.Totals)
	s.flags |= other.flags
	fewer := other.toolCalls
	if len(fewer) > len(s.toolCalls) {
		s.toolCalls, fewer = fewer, s.toolCalls
	}
	for hash, count := range fewer {
		s.addToolCalls(hash, count)
	}
}

func (s *sum) addToolCalls(hash uint32, count int32) {
	if s.toolCalls == nil {
		s.toolCalls = map[uint32]int32{}
	}
	s.toolCalls[hash] += count
	s.Add(span.TotalRepeats, int64(s.toolCalls[hash]))
}

func (s *sum) takeBackToolCall() { s.Add(span.TotalToolCalls, -min(s.Get(span.TotalToolCalls), 1)) }

// addUp gives each going span its sum.
func (s *Splicer) addUp(t *Trace) {
	t.trackRepeats()
	clear(s.sums)
	s.sums = slices.Grow(s.sums[:0], len(s.going))[:len(s.going)]
	for i, w := range s.going {
		w.sum, w.above = &s.sums[i], t.undecidedAbove(w.node)
		if below := t.below[w.node]; below != nil {
			w.sum.take(below)
			delete(t.below, w.node)
		}
		if above := t.goingAt(w.above); above != nil {
			above.unsummed++
		}
	}
	for _, w := range s.going {
		for w != nil && w.unsummed == 0 {
			w.unsummed--
			w = t.passUp(w)
		}
	}
}

// passUp completes the sum of w, and adds it to the one above. It returns the span that has that, if it goes too.
func (t *Trace) passUp(w *waitingSpan) *waitingSpan {
	t.addOwn(w)
	above := t.goingAt(w.above)
	switch {
	case above != nil:
		above.sum.take(w.sum)
		above.unsummed--
	case w.above != none && (!w.sum.IsEmpty() || w.sum.flags != 0):
		t.needBelow(w.above).take(w.sum)
		t.change(w.above)
	}
	return above
}

// addOwn adds w itself to the sum of what is below it.
func (t *Trace) addOwn(w *waitingSpan) {
	s := w.sum
	if w.share != nil {
		s.AddUsage(&w.share.Counted)
	}
	if w.repeated != nil {
		s.AddUsage(w.repeated)
	}
	if w.refund != nil {
		s.AddUsage(w.refund)
	}
	w.hasAIBelow = s.flags&hasFirstPass != 0
	if w.Inherits {
		s.flags |= hasFirstPass
	}
	isBesideThoseBelow := w.isFirstRound || w.Role == span.RoleSingle && s.flags&hasBareReply == 0
	if w.IsLLM && !w.isDemoted {
		s.addOutcome(w)
	}
	if w.Failed {
		s.Add(span.TotalFailures, 1)
	}
	if w.IsLLM && !w.isDemoted && !w.isTwin() && (s.flags&hasModelCall == 0 || isBesideThoseBelow) {
		t.addCall(w, span.TotalModelCalls)
		s.flags |= hasModelCall
	}
	switch isCounted := s.flags&hasMCPCall != 0; {
	case isCounted && (w.isAnswer() || w.isCountedBeside && !w.IsTool): // by its request too, or by the tool beside it
		s.takeBackToolCall()
	case w.CallsTool && !w.isAnswer() && !isCounted && !w.isCountedBeside:
		t.addCall(w, span.TotalToolCalls)
	case w.IsTool && isCounted:
		w.wrapsAnswer = s.Get(span.TotalToolCalls) == 0
	}
	switch {
	case w.IsTool || w.isAnswer() && w.isDemoted:
		s.flags &^= modelCallFlags | hasMCPCall
	case w.CallsTool:
		s.flags = s.flags&^modelCallFlags | hasMCPCall
	case w.IsAgent:
		s.flags &^= hasMCPCall
	}
	switch hash := t.nodes[w.node].toolHash; {
	case hash == 0:
	case t.tracksRepeats:
		s.addToolCalls(hash, 1)
	default:
		s.Add(span.TotalRepeats, 1)
	}
}

// addCall counts w as a call, unless its start has been.
func (t *Trace) addCall(w *waitingSpan, calls span.Total) {
	if t.startMarks(w.node, &w.Outline)&isCountedStart == 0 {
		w.sum.Add(calls, 1)
		if w.End == w.Start { // its end may come
			t.addMarks(w.node, isCountedStart)
		}
	}
}

// addOutcome takes a model call, which only wraps those below it if one has its outcome, and it adds no tokens but those that they lack.
func (s *sum) addOutcome(w *waitingSpan) {
	var counted span.Usage
	if w.share != nil {
		counted = w.share.Counted
	}
	outcome := hasReply
	if w.Failed {
		outcome = hasFailedCall
	}
	addsTokens := counted.Has(span.Input) || counted.Has(span.Output)
	w.onlyWraps = s.flags&outcome != 0 && !w.isFirstRound && (!addsTokens || s.flags&hasBareReply != 0)
	switch {
	case addsTokens:
		s.flags &^= hasBareReply
	case w.Tentative && w.Role == span.RoleUnknown && !w.Failed && !w.onlyWraps:
		s.flags |= hasBareReply
	}
	if isEmbedding := counted.Has(span.Input) && counted.Get(span.Output) == 0; !w.isTwin() && (w.Failed || !isEmbedding) {
		s.flags |= outcome
	}
}

// trackRepeats gives the sums their toolCalls, once some tool has been called twice in the same way.
func (t *Trace) trackRepeats() {
	if t.tracksRepeats || t.progress.Repeats < 2 {
		return
	}
	t.tracksRepeats = true
	for n := range ref(len(t.nodes)) {
		if nd := &t.nodes[n]; nd.toolHash != 0 && !nd.isUndecided() {
			if below := t.below[t.undecidedAbove(n)]; below != nil {
				below.addToolCalls(nd.toolHash, 1)
			}
		}
	}
}

func (nd *node) isUndecided() bool { return nd.state <= waiting }

// undecidedAbove returns the nearest ancestor that waits or has not come, or none.
func (t *tree) undecidedAbove(n ref) ref {
	const goal = maxKeys // those below are the keys of the context
	if t.nodes[n].parent == none {
		return none
	}
	n = t.climb(t.nodes[n].parent, goal, (*node).isUndecided)
	if !t.nodes[n].isUndecided() {
		return none
	}
	return n
}

// goingAt returns the span at n if it goes in this pass, and otherwise nil.
func (t *tree) goingAt(n ref) *waitingSpan {
	if w := t.waitingAt(n); w != nil && w.going {
		return w
	}
	return nil
}

func (t *Trace) needBelow(n ref) *sum {
	if t.below == nil {
		t.below = map[ref]*sum{}
	}
	if t.below[n] == nil {
		t.below[n] = &sum{}
	}
	return t.below[n]
}

// totalsOf returns the totals for a span that is sent under a parent, or nil. A top without AI spans has none.
func (t *Trace) totalsOf(w *waitingSpan, parent span.ID) *span.Totals {
	if w.sum == nil || w.sum.flags&hasFirstPass == 0 {
		return nil
	}
	isTop := parent.IsZero() || w.ParentElsewhere
	if !isTop && t.nodes[w.anchor].state == missing {
		isTop = w.hasAIBelow || !t.nodes[w.anchor].awaited // a parent that is awaited may never come
	}
	if isTop || w.IsAgent && w.Inherits {
		return &w.sum.Totals
	}
	return nil
}
