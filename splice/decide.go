package splice

import (
	"cmp"
	"slices"

	"tracefixd/span"
	"tracefixd/splice/usage"
)

// decision is what one pass works out for a waiting span: for those that go, and for their waiting ancestors.
type decision struct {
	// anchor is the nearest ancestor that is, or may yet be, sent; or else a root that is removed.
	anchor ref
	rule   uint16 // the rule that would remove the span, or 0
	prune  uint16 // the rule that prunes below it, or 0
	fate   Fate
	kept   span.Kept
	// decided and going are true only during a pass.
	decided, going bool
	// children counts, for a root that a rule would remove, the spans that are sent under it.
	children int32
	// share is nil if the span counts no tokens of its own.
	share *usage.Share
	// refund is what it counts for spans that left with too little, or nil.
	refund *span.Usage
	// repeated is what it would count, had a span in another trace not left with that, or nil. It is in the totals all the same.
	repeated *span.Usage
	// sum is for a span that goes, and all below it. It goes on to above, the nearest ancestor that is
	// yet to be decided, once no more is to come from the unsummed spans that go under it.
	sum        *sum
	above      ref
	unsummed   int32
	hasAIBelow bool
	// onlyWraps says that it is a model call which only sums the calls below it, or has the tokens that they lack.
	onlyWraps bool
	// isFirstRound says that it is a model call of its own, although later ones are below it.
	isFirstRound bool
	// hasTwinBelow says that it is a tool whose call a span directly below it has too.
	hasTwinBelow bool
	// isCountedBeside says that it is a tool or an MCP call, and that the other of the two is not above or below it.
	isCountedBeside bool
	// wrapsAnswer says that it is a tool whose MCP call has answered a request.
	wrapsAnswer bool
	// isCutOffRequest is for the Outcome.
	isCutOffRequest bool
}

// decidePass gives the spans in s.going their fates. The order of the steps matters.
func (s *Splicer) decidePass(t *Trace) {
	t.isInPieces = true
	for _, w := range s.going {
		w.going = true
	}
	for _, w := range s.going {
		if t.nodes[w.node].state == missing {
			s.placeStart(t, w)
		}
	}
	t.relinkLoops()
	t.demoteCalls()
	s.settleToolTwins(t)
	s.demoteAgentTwins(t)
	t.noteExecutions()
	s.demoteRequests(t)
	t.separateBatches()
	s.findFirstRounds(t)
	s.CorrectCalls(t)
	s.countTokens(t)
	s.settleTwins(t)
	s.yieldToOtherTraces(t)
	s.decided = s.decided[:0]
	for _, w := range s.going {
		s.decideFromAbove(t, w)
	}
	for _, w := range s.going {
		t.handUp(w)
	}
	s.addUp(t)
	othersWait := len(t.waiting) > len(s.going)
	for _, w := range s.going {
		w.decideRoot(othersWait)
	}
	// Only now do nodes change state: until here, an ancestor that goes in this pass still had to look waiting.
	for _, w := range s.going {
		s.finish(t, w)
	}
	t.removeWaiting(func(w *waitingSpan) bool { return w.going })
	for _, w := range s.decided {
		w.decision = decision{}
	}
	clear(s.decided)
}

// relinkLoops puts the spans that were cut from a loop under the root, rather than make them second roots.
func (t *Trace) relinkLoops() {
	for _, w := range t.waiting {
		if w.isCutFromLoop() && t.nodes[w.node].parent == none && t.root != w.node {
			t.link(w.node, t.root)
			t.mark(w.node, &w.Outline)
		}
	}
}

// countTokens gives each going span with usage its share of the trace's tokens.
func (s *Splicer) countTokens(t *Trace) {
	s.enterClaims(t)
	s.positions = s.positions[:0]
	for _, w := range s.going {
		if w.isEntered {
			s.positions = append(s.positions, int(w.position))
		}
	}
	slices.Sort(s.positions)
	s.shares = t.ledger.Count(&t.tree, s.positions, s.shares[:0])
	for i, position := range s.positions {
		t.nodes[t.ledger.NodeAt(position)].waiting.share = &s.shares[i]
	}
	// The spans that were wrongly cut short have left. A pinned span is sure to be sent, and can count for them.
	at := slices.IndexFunc(s.going, func(w *waitingSpan) bool { return t.nodes[w.node].pinned })
	if at < 0 {
		return
	}
	refund := t.ledger.Refund(&t.tree)
	if refund.Reported != 0 {
		s.going[at].refund = new(refund)
		s.going[at].inherit(&refund)
	}
}

// enterClaims tells the ledger of every span that has come, also of those that stay: they bear on what others count.
// A claim cannot change, so it leaves out one that stays and awaits a client's figures.
func (s *Splicer) enterClaims(t *Trace) {
	var room [16]*waitingSpan
	claimants := room[:0]
	for _, w := range t.waiting {
		if !w.isEntered && t.ledger.MayCount(&t.tree, w.node, roleOf(&w.Outline)) && (w.going || !s.awaitsClient(w)) {
			claimants = append(claimants, w)
		}
	}
	slices.SortStableFunc(claimants, t.compareClaimants)
	s.claims = slices.Grow(s.claims[:0], len(claimants))[:len(claimants)]
	for i, w := range claimants {
		w.isEntered, w.position = true, int32(t.ledger.Len()+i)
		claim := &s.claims[i]
		claim.Node, claim.Start, claim.End = w.node, w.Start, w.End
		claim.Tokens = w.packed.Tokens()
		claim.Role = roleOf(&w.Outline)
		parent := t.nodes[w.node].parent
		if parent != none && t.nodes[parent].holdsLoop && claim.Role.IsCall() {
			claim.Role = span.RoleLoopRound
		}
	}
	t.ledger.Enter(&t.tree, s.claims)
}

// compareClaimants goes by start. A demoted span follows the call around it, which is to count their tokens.
func (t *Trace) compareClaimants(a, b *waitingSpan) int {
	turn := func(w *waitingSpan) uint64 {
		if !w.isDemoted {
			return w.Start
		}
		if around := t.waitingAt(t.nodes[w.node].parent); around != nil {
			return max(w.Start, around.Start+1)
		}
		return w.Start
	}
	return cmp.Compare(turn(a), turn(b))
}

// decideFromAbove decides w, after those of its waiting ancestors that this pass has not yet decided.
func (s *Splicer) decideFromAbove(t *Trace, w *waitingSpan) {
	start := len(s.decided)
	for w != nil && !w.decided {
		w.decided = true
		s.decided = append(s.decided, w)
		above, _ := t.survivor(t.nodes[w.node].parent)
		w = t.waitingAt(above)
	}
	for _, w := range slices.Backward(s.decided[start:]) {
		t.applyRules(w)
		if w.fate != Sent {
			w.kept = s.reasonToKeep(t, w)
		}
		if w.kept != span.NotKept {
			w.fate = Sent
		}
	}
}

// waitingAt returns the span at n if it waits, and otherwise nil.
func (t *tree) waitingAt(n ref) *waitingSpan {
	if n == none || t.nodes[n].state == missing {
		return nil
	}
	return t.nodes[n].waiting
}

// applyRules finds the anchor of w, and the fate that its own rule or a prune from above gives it.
func (t *Trace) applyRules(w *waitingSpan) {
	nd := &t.nodes[w.node]
	var pruneAbove uint16
	w.anchor, pruneAbove = t.survivor(nd.parent)
	if w.anchor != none {
		pruneAbove = cmp.Or(pruneAbove, t.nodes[w.anchor].prune)
	}
	if above := t.waitingAt(w.anchor); above != nil {
		pruneAbove = cmp.Or(pruneAbove, above.prune)
		if above.fate != Sent && above.anchor != none {
			w.anchor = above.anchor
		}
	}
	w.prune = cmp.Or(nd.prune, pruneAbove)

	switch action := w.verdict.Action; {
	case action == Keep || action == NoAction && pruneAbove == 0:
		w.fate = Sent
	case action == Prune || pruneAbove == 0:
		w.fate, w.rule = removal(action), w.verdict.Rule
	default:
		w.fate, w.rule = Pruned, pruneAbove
	}
}

// reasonToKeep returns why a span that a rule removes must be sent all the same.
func (s *Splicer) reasonToKeep(t *Trace, w *waitingSpan) span.Kept {
	switch {
	case s.isLongLived(&w.Outline):
		return span.KeptLongLived
	case t.nodes[w.node].pinned && w.inherited != nil:
		return span.KeptUsage
	case t.nodes[w.node].pinned:
		return span.KeptPinned
	case w.counts() && t.wouldLoseUsage(w):
		return span.KeptUsage
	case w.going && w.fate == Spliced && w.hasFailures() && t.waitingAt(w.anchor) == nil:
		return span.KeptFailure
	}
	return span.NotKept
}

func (w *waitingSpan) counts() bool { return w.share != nil && w.share.Counted.Reported != 0 }

func (w *waitingSpan) isTwin() bool { return w.share != nil && w.share.Twin }

func (w *waitingSpan) hasFailures() bool {
	return w.HasFailure || w.adopted != nil && w.adopted.Failures > 0
}

// wouldLoseUsage reports whether no ancestor can take over the counts of w.
// A trace that is pruned from its top leaves no total to keep true.
func (t *Trace) wouldLoseUsage(w *waitingSpan) bool {
	if w.anchor == none {
		return w.fate == Spliced
	}
	anchor := &t.nodes[w.anchor]
	isReplacedRoot := anchor.state == removed && anchor.shortcut != none
	return anchor.state != waiting && (w.fate == Spliced || anchor.state == sent || anchor.awaited || isReplacedRoot)
}

// handUp gives a waiting anchor what w leaves behind, or tells it of a child.
func (t *Trace) handUp(w *waitingSpan) {
	anchor := t.waitingAt(w.anchor)
	if anchor == nil {
		return
	}
	if w.fate == Sent {
		anchor.children++
		return
	}
	if w.fate == Spliced && (w.HasMessages || w.HasFailure || w.adopted != nil) {
		anchor.adopt(w)
		t.change(w.anchor)
	}
	if w.counts() {
		anchor.inherit(&w.share.Counted)
		nd := t.change(w.anchor)
		if !anchor.going && anchor.fate != Pruned {
			nd.pinned = true // it must not take the counts with it later
		}
	}
}

func (w *waitingSpan) inherit(counts *span.Usage) {
	if w.inherited == nil {
		w.inherited = &span.Usage{}
	}
	w.inherited.AddAll(counts)
}

func (w *waitingSpan) adopt(spliced *waitingSpan) {
	if w.adopted == nil {
		w.adopted = &span.Adopted{}
	}
	if spliced.adopted != nil {
		w.adopted.Add(spliced.adopted)
	}
	w.adopted.AdoptFrom(spliced.packed)
}

// decideRoot keeps a root that a rule would remove, if the trace needs it.
func (w *waitingSpan) decideRoot(othersWait bool) {
	switch {
	case w.fate == Sent || w.anchor != none:
	case w.children > 1 || w.children == 1 && othersWait:
		w.fate, w.kept = Sent, span.KeptRoot
	case w.fate == Spliced && w.inherited != nil:
		w.fate, w.kept = Sent, span.KeptUsage
	case w.fate == Spliced && w.hasFailures():
		w.fate, w.kept = Sent, span.KeptFailure
	}
}

// finish writes the fate of w into the skeleton, and reports it.
func (s *Splicer) finish(t *Trace, w *waitingSpan) {
	o := s.startOutcome(&w.Outline, w.packed, w.fate)
	o.Labels, o.Rule, o.IsDemoted, o.Refund = w.labels, w.rule, w.isDemoted, w.refund
	s.describeMeasure(t, w, o)
	edit := &o.Edit
	edit.ID, edit.Kept, edit.Repairs = t.nodes[w.node].id, w.kept, w.treeRepairs
	if w.share != nil {
		edit.Counted = w.share.Counted
	}
	o.Spent = cmp.Or(w.repeated, &edit.Counted)
	t.progress.settle(w, o.Spent)
	if w.Inherits {
		s.context, o.Agent = t.inherit(w, s.context[:0])
		edit.Context = s.context
	}
	if w.inherited != nil {
		edit.Inherited = *w.inherited
	}
	if w.adopted != nil {
		edit.Adopted = *w.adopted
	}
	state := removed
	if w.fate == Sent {
		edit.Parent, state = t.sendUnder(w), sent
		edit.Totals = t.totalsOf(w, edit.Parent)
	}
	nd := t.change(w.node)
	nd.waiting, nd.prune, nd.state = nil, w.prune, state
	s.report(o)
}

// sendUnder returns the parent id to send w with, and binds the trace to it.
func (t *Trace) sendUnder(w *waitingSpan) span.ID {
	if w.anchor == none {
		return span.ID{}
	}
	anchor := &t.nodes[w.anchor]
	goesNow := anchor.waiting != nil && anchor.waiting.going
	if anchor.state == removed || goesNow && anchor.waiting.fate != Sent {
		// The anchor is a removed root. The first span to reach it becomes the root, and the others go under that.
		if anchor.shortcut == none {
			t.change(w.anchor).shortcut = w.node
			return span.ID{}
		}
		return t.nodes[anchor.shortcut].id
	}
	if !anchor.pinned && anchor.state != sent && !goesNow {
		t.change(w.anchor).pinned = true
	}
	return anchor.id
}

// Bypass sends every waiting span under its nearest ancestor that is not removed, with its tokens as reported.
// It is for a trace in which a bug has interrupted the Splicer, and so relies on as little as it can.
func (s *Splicer) Bypass(t *Trace) {
	for n := range ref(len(t.nodes)) {
		w := t.nodes[n].waiting
		if w == nil {
			continue
		}
		if t.nodes[n].state == missing {
			s.placeStart(t, w)
		}
		w.decision = decision{anchor: t.nodes[n].parent}
		for steps := 0; steps < len(t.nodes) && t.isRemovedChild(w.anchor); steps++ {
			w.anchor = t.nodes[w.anchor].parent
		}
		if w.Role.IsSource() {
			w.share = &usage.Share{Counted: w.packed.Tokens().Usage}
		}
		s.finish(t, w)
	}
	t.removeWaiting(func(*waitingSpan) bool { return true })
}

func (t *tree) isRemovedChild(n ref) bool {
	return n != none && t.nodes[n].state == removed && t.nodes[n].parent != none
}
