package llmsdk

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// parentRef is a parent, and whether it is known to be in another process.
type parentRef struct {
	id        span.ID
	elsewhere bool
}

func under(n *node) parentRef { return parentRef{id: n.ID} }

func (p parentRef) isTop() bool { return p.id.IsZero() || p.elsewhere }

// member is a part of the trace being mended. Its span stays as it came until it leaves.
type member struct {
	node
	// found is the parent that mending has found, and at first the given one.
	found parentRef
	// copies are replays of the span. They leave after it, to be counted as duplicates.
	copies []*span.Span
	// chainStart is, for a tool, the first of the parallel tools that the SDK chained it under.
	chainStart *member
	leaving    bool
	// memo is set if the span has left already.
	memo *span.Memo
}

func (m *member) given() parentRef { return parentRef{m.Parent, m.ParentElsewhere} }

func (m *member) stays() bool { return !m.leaving }

// group is the waiting parts of one trace.
type group struct {
	// spans are in the order they end. sent have left, and are known from memos.
	spans, sent, messages []*member
	remembered            []*runningAgent
	// timers came with spans from other traces.
	timers []*span.Memo

	byID               map[span.ID]*member
	runningByID        map[key]*runningAgent
	agents, agentsByID timeline[*member]
	calls, requests    timeline[*member]
	tools              timeline[*node]
	// earliestRunning is the first agent known to have started and not to have ended.
	earliestRunning *runningAgent
	// rootRequest is an http span that is the trace's root for want of its model call.
	rootRequest *member
}

func mendRun(parts []*span.Span, memos []*span.Memo) span.Mended {
	g := gather(parts)
	g.recall(memos)
	g.findParents()
	closed, triggered := g.chooseLeaving()
	waiting := g.deliverMessages()
	var kept []*span.Memo
	// A run that came whole needs no memos.
	whole := triggered && len(memos) == 0 && !slices.ContainsFunc(g.spans, (*member).stays)
	if !slices.ContainsFunc(g.spans, func(m *member) bool { return m.leaving }) {
		kept = slices.DeleteFunc(memos, func(m *span.Memo) bool { return m.Kind == kindCandidate })
	} else if !whole {
		kept = append(g.memos(closed), g.timers...)
	}
	ready := make([]*span.Span, 0, len(g.spans))
	for _, m := range g.spans {
		if m.stays() {
			waiting = append(append(waiting, m.Span), m.copies...)
			continue
		}
		m.markIfAmbiguous()
		ready = append(ready, m.found.applyTo(m.Span))
		for _, replay := range m.copies {
			ready = append(ready, m.found.applyTo(replay))
		}
	}
	return span.Mended{Ready: ready, Waiting: waiting, Memos: kept}
}

func (p parentRef) applyTo(s *span.Span) *span.Span {
	if p.id != s.Parent {
		if !s.Parent.IsZero() {
			s.Attrs.Set(span.KeyOriginalParent, span.Str(s.Parent.String()))
		}
		s.Parent, s.ParentElsewhere = p.id, p.elsewhere
		s.Repairs |= span.RepairParent
	}
	return s
}

func gather(parts []*span.Span) *group {
	type identity struct {
		id         span.ID
		start, end uint64
		t          span.Type
	}
	g := &group{spans: make([]*member, 0, len(parts)), byID: make(map[span.ID]*member, len(parts))}
	members := make([]member, len(parts))
	seen := make(map[identity]*member, len(parts))
	for i, s := range parts {
		m := &members[i]
		m.Span, m.order = s, i
		m.found = m.given()
		decode.ReadFacts(s.Part.Hints, m.evidence)
		id := identity{s.ID, s.Start, s.End, s.Type}
		first := seen[id]
		switch {
		case first == nil && s.Part.Fragment:
			seen[id] = m
			g.messages = append(g.messages, m)
		case first == nil:
			seen[id] = m
			g.spans = append(g.spans, m)
		case !s.Part.Fragment:
			first.addCopy(m)
		}
	}
	// Of streamed calls that share an id, the first to end keeps it, in whatever order they came.
	slices.SortStableFunc(g.spans, func(a, b *member) int { return cmp.Compare(a.End, b.End) })
	return g
}

// addCopy keeps the copy with more counts in front: a snapshot knows more than an event.
func (m *member) addCopy(other *member) {
	if bits.OnesCount16(uint16(other.Tokens.Reported)) > bits.OnesCount16(uint16(m.Tokens.Reported)) {
		m.Span, other.Span = other.Span, m.Span
	}
	m.copies = append(m.copies, other.Span)
}

// state reports whether the span or a copy of it is due, and whether one is a trigger.
func (m *member) state() (due, trigger bool) {
	due, trigger = m.Part.Due, m.Part.Trigger
	for _, replay := range m.copies {
		due, trigger = due || replay.Part.Due, trigger || replay.Part.Trigger
	}
	return due, trigger
}

// chooseLeaving lets go what is due, and all that ended before a top or before
// a span that has waited in full. It reports whether a top leaves, and whether by its trigger.
func (g *group) chooseLeaving() (closed, triggered bool) {
	var horizon uint64
	if slices.ContainsFunc(g.timers, func(timer *span.Memo) bool { return timer.Due }) {
		for _, m := range g.sent {
			if m.Type == span.TypeAgent && m.isTop() {
				horizon = max(horizon, m.End)
			}
		}
	}
	for _, m := range g.spans {
		due, trigger := m.state()
		m.leaving = due
		closes := m.found.isTop() && (due || trigger && !m.awaitsAgent())
		if closes || due && m.Part.Wait != span.WaitMoment {
			horizon = max(horizon, m.End)
		}
		closed = closed || closes && m.Type != span.TypeHTTP
		triggered = triggered || closes && trigger
	}
	for _, m := range g.spans {
		m.leaving = m.leaving || m.End <= horizon && !m.awaitsAgent()
	}
	return closed, triggered
}

func (m *member) awaitsAgent() bool { return m.Part.Wait == span.WaitRemember && m.found.isTop() }

// deliverMessages makes each message an event of its owner, if that is leaving, and returns the others.
func (g *group) deliverMessages() (waiting []*span.Span) {
	if len(g.messages) == 0 {
		return nil
	}
	owners := make(map[span.ID][]*member, len(g.messages))
	for _, message := range g.messages {
		owners[message.Parent] = nil
	}
	for _, m := range g.spans {
		if sameID, wanted := owners[m.ID]; wanted {
			owners[m.ID] = append(sameID, m)
		}
	}
	slices.SortStableFunc(g.messages, func(a, b *member) int { return cmp.Compare(a.Start, b.Start) })
	for _, message := range g.messages {
		if owner := ownerAt(owners[message.Parent], message.Start); owner != nil && owner.leaving {
			owner.Events = append(owner.Events, message.Events...)
		} else {
			waiting = append(waiting, message.Span)
		}
	}
	return waiting
}

// ownerAt picks, among spans with one id, the one that a message of that time
// belongs to. A reply is emitted as its model call ends.
func ownerAt(sameID []*member, time uint64) *member {
	if len(sameID) == 0 {
		return nil
	}
	if sameID[0].Type != span.TypeLLM {
		return sameID[0]
	}
	after := sort.Search(len(sameID), func(i int) bool { return sameID[i].End > time })
	if after == 0 || time-sameID[after-1].End > hookLag && sameID[after-1].Parent.IsZero() {
		return nil
	}
	if after > 1 && sameID[after-2].End == sameID[after-1].End && len(sameID[after-2].Events) == 0 {
		return sameID[after-2]
	}
	return sameID[after-1]
}
