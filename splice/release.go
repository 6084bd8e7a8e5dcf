package splice

import (
	"math"
	"slices"

	"tracefixd/span"
)

// decision is what one pass worked out for a waiting span: for those that go, and for their waiting ancestors.
type decision struct {
	pass uint64 // the pass that the fields below belong to
	// anchor is the nearest ancestor that is, or may yet be, sent; or a root that is removed.
	anchor ref
	rule   uint16 // the rule that would remove the span, or 0
	prune  uint16 // the rule that prunes below it, or 0
	fate   Fate
	kept   span.Kept
	going  bool
	twin   bool
	// children counts, for a root that a rule would remove, the spans that are sent under it.
	children int32
	counted  *span.Usage
}

// pass is the scratch space of one release.
type pass struct {
	number uint64
	going  []*held
	path   []*held
	counts []span.Usage
}

// release settles the waiting spans of t that goes selects.
func (s *Splicer) release(t *trace, goes func(position int, h *held) bool) {
	p := &s.pass
	p.number++
	p.going = p.going[:0]
	staying, oldest := t.waiting[:0], int64(math.MaxInt64)
	for i, h := range t.waiting {
		if h.isCut() && t.nodes[h.node].parent == none && t.root != none && t.root != h.node {
			t.link(h.node, t.root) // rather than make a second root
		}
		if h.going = goes(i, h); h.going {
			p.going = append(p.going, h)
		} else {
			staying, oldest = append(staying, h), min(oldest, h.arrived)
		}
	}
	clear(t.waiting[len(staying):])
	if t.waiting = staying; len(staying) == 0 {
		s.timers.stop(t)
	} else {
		s.timers.set(t, oldest)
	}

	t.countTokens(p)
	for _, h := range p.going {
		t.decideFromAbove(p, h)
	}
	for _, h := range p.going {
		s.handUp(&t.tree, h)
	}
	for _, h := range p.going {
		t.decideRoot(h)
	}
	// Only now do nodes change state: until here, an ancestor that goes in this pass still had to look waiting.
	for _, h := range p.going {
		s.settleHeld(&t.tree, h)
		*h = held{}
		s.spareHeld.give(h)
	}
	clear(p.going)
}

// decideFromAbove decides h, after those of its waiting ancestors that this pass has not yet decided.
func (t *tree) decideFromAbove(p *pass, h *held) {
	p.path = p.path[:0]
	for h != nil && h.pass != p.number {
		h.pass = p.number
		p.path = append(p.path, h)
		above, _ := t.survivor(t.nodes[h.node].parent)
		if h = nil; above != none {
			h = t.nodes[above].held
		}
	}
	for _, h := range slices.Backward(p.path) {
		t.decide(h)
	}
	clear(p.path)
}

func (t *tree) decide(h *held) {
	nd := &t.nodes[h.node]
	var inherited uint16
	h.anchor, inherited = t.survivor(nd.parent)
	if h.anchor != none {
		inherited = first(inherited, t.nodes[h.anchor].prune)
		if above := t.nodes[h.anchor].held; above != nil {
			inherited = first(inherited, above.prune)
			if above.fate != Sent && above.anchor != none {
				h.anchor = above.anchor
			}
		}
	}
	h.prune, h.children, h.kept = first(nd.prune, inherited), 0, span.NotKept

	switch action := h.Verdict.Action; {
	case action == Keep || action == NoAction && inherited == 0:
		h.fate, h.rule = Sent, 0
		return
	case action == Prune || inherited == 0:
		h.fate, h.rule = removal(action), h.Verdict.Rule
	default:
		h.fate, h.rule = Pruned, inherited
	}
	switch {
	case h.protected != span.NotKept:
		h.fate, h.kept = Sent, h.protected
	case nd.pinned:
		h.fate, h.kept = Sent, span.KeptPinned
	case h.counts() && t.wouldLoseUsage(h):
		h.fate, h.kept = Sent, span.KeptUsage
	}
}

func (h *held) counts() bool { return h.counted != nil && h.counted.Reported != 0 }

// wouldLoseUsage reports whether no ancestor can take over the counts of h. A
// trace that is pruned from its top leaves no total to keep true.
func (t *tree) wouldLoseUsage(h *held) bool {
	if h.anchor == none {
		return h.fate == Spliced
	}
	anchor := &t.nodes[h.anchor]
	hasHeir := anchor.state == removed && anchor.up != none
	return anchor.state != waiting && (h.fate == Spliced || anchor.state == sent || anchor.awaited || hasHeir)
}

// handUp gives a waiting anchor what h leaves behind, or tells it of a child.
func (s *Splicer) handUp(t *tree, h *held) {
	if h.anchor == none || t.nodes[h.anchor].held == nil {
		return
	}
	anchor := t.nodes[h.anchor].held
	if h.fate == Sent {
		anchor.children++
		return
	}
	if h.fate == Spliced && h.HasMessages {
		anchor.adopted = append(anchor.adopted, h.Packed.Body)
		s.memory.waiting += len(h.Packed.Body)
		t.change(h.anchor)
	}
	if h.counts() {
		if anchor.inherited == nil {
			anchor.inherited = &span.Usage{}
		}
		anchor.inherited.AddAll(h.counted)
		if nd := t.change(h.anchor); !anchor.going && anchor.fate != Pruned {
			nd.pinned = true // it must not take the counts with it later
		}
	}
}

// decideRoot keeps a root that a rule would remove, if the trace needs it.
func (t *tree) decideRoot(h *held) {
	switch {
	case h.fate == Sent || h.anchor != none:
	case h.children > 1 || h.children == 1 && len(t.waiting) > 0:
		h.fate, h.kept = Sent, span.KeptRoot
	case h.inherited != nil && h.fate == Spliced:
		h.fate, h.kept = Sent, span.KeptUsage
	}
}

func (s *Splicer) settleHeld(t *tree, h *held) {
	outcome := s.report(&h.Arrival, h.fate, h.rule)
	outcome.Twin = h.twin
	edit := &outcome.Edit
	edit.ID, edit.Kept, edit.Repairs, edit.Adopted = t.nodes[h.node].id, h.kept, h.repairs, h.adopted
	if h.counted != nil {
		edit.Counted = *h.counted
	}
	if h.inherited != nil {
		edit.Inherited = *h.inherited
	}
	if h.fate == Sent {
		edit.Parent = t.sendUnder(h)
	}
	nd := t.change(h.node)
	nd.held, nd.prune, nd.state = nil, h.prune, sent
	if h.fate != Sent {
		nd.state = removed
		t.removed++
	}
	s.memory.release(h)
	s.settle(outcome)
}

// sendUnder returns the parent id to send h with, and binds the trace to it.
func (t *tree) sendUnder(h *held) span.ID {
	if h.anchor == none {
		return span.ID{}
	}
	anchor := &t.nodes[h.anchor]
	if anchor.state == removed || anchor.held != nil && anchor.held.going && anchor.held.fate != Sent {
		// The anchor is a removed root. The first span to reach it is its heir.
		if anchor.up == none || anchor.up == h.node {
			t.change(h.anchor).up = h.node
			return span.ID{}
		}
		return t.nodes[anchor.up].id
	}
	if !anchor.pinned && (anchor.state == missing || anchor.held != nil && !anchor.held.going) {
		t.change(h.anchor).pinned = true
	}
	return anchor.id
}
