package codingagents

import (
	"cmp"
	"math"
	"slices"

	"tracefixd/span"
)

// sentTurn is what is remembered of one release of a turn. Its lists are read only if an event may need them.
//
// Calls are remembered as their events, and matched anew with those that come late. So events that were taken for
// one call, while others were missing, part again, and what was sent stays with the event that led it.
type sentTurn struct {
	turn       span.ID
	trace      span.TraceID // of the events that have no sentTrace
	start, end uint64
	// runs has the root too. frame is the events of calls that later ones may go below or complete.
	// calls is the others, which end by callsEnd.
	runs         []*node
	frame, calls []*event
	callsEnd     uint64
}

func (t *sentTurn) headFields(c *codec) {
	c.id(1, t.turn[:])
	c.id(2, t.trace[:])
	number(c, 3, &t.start)
	number(c, 4, &t.end)
	number(c, 5, &t.callsEnd)
}

func (t *sentTurn) frameFields(c *codec) {
	list(c, 6, &t.runs, (*node).fields)
	list(c, 7, &t.frame, (*event).fields)
}

func (t *sentTurn) callsFields(c *codec) { list(c, 8, &t.calls, (*event).fields) }

func (s *session) remember(root *node, nodes []*node) {
	t := sentTurn{turn: root.turn, trace: root.sentTrace, start: root.start, end: root.end}
	if root.sources != 0 || !root.isLone && !root.sentID.IsZero() { // others were only made up to place a call
		t.runs = []*node{root}
	}
	for _, n := range nodes {
		if n.kind == kindRun {
			t.runs = append(t.runs, n)
			continue
		}
		lead := n.lead()
		lead.sending = n.sending
		if lead.sentTrace == t.trace {
			lead.sentTrace = span.TraceID{}
		}
		for _, e := range n.events {
			e.product, e.session, e.trace = "", "", span.TraceID{} // recall restores what is needed
		}
		if n.is(spawns) || !n.is(isComplete) {
			t.frame = append(t.frame, n.events...)
		} else {
			t.calls, t.callsEnd = append(t.calls, n.events...), max(t.callsEnd, n.end)
		}
	}
	s.Memos = append(s.Memos, &span.Memo{Kind: memoSent, Wait: span.WaitLong, Facts: encode(func(c *codec) {
		t.headFields(c)
		t.frameFields(c)
		t.callsFields(c)
	})})
}

// lead returns the event that says most of a call: the one that has led before, or has its tokens, its failure or its end.
func (n *node) lead() *event {
	rank := func(e *event) int {
		isNew := e.part != nil
		hasTokens := isNew && e.part.Tokens.Reported != 0
		return slices.Index([]bool{
			e.isSent(), hasTokens && e.is(isLogged), hasTokens, isNew && e.is(fails), isNew && e.is(isComplete), isNew, true,
		}, true)
	}
	return slices.MinFunc(n.events, func(a, b *event) int { return cmp.Compare(rank(a), rank(b)) })
}

// renewLatest has the latest memo outlive its time while events wait, since they may be of its turn.
func (s *session) renewLatest() {
	if last := len(s.sent) - 1; last >= 0 && s.sent[last].Due && len(s.events) > 0 {
		renewed := *s.sent[last]
		renewed.Due = false
		s.sent[last] = &renewed
	}
}

// recall returns the remembered runs and events with which an event may have to do. The events must be sorted.
func (s *session) recall() (runs []*node, events []*event) {
	first, named := s.events[0], map[span.ID]bool{}
	for _, e := range s.events {
		named[e.turn] = !e.turn.IsZero()
	}
	turns := make([]sentTurn, len(s.sent))
	var firstTurn uint64 // the start of the turn in which the first event falls
	keptFrom := uint64(math.MaxUint64)
	for i, m := range s.sent {
		read(m.Facts, turns[i].headFields)
		if turns[i].start <= first.start {
			firstTurn = max(firstTurn, turns[i].start)
		}
		if !m.Due {
			keptFrom = min(keptFrom, turns[i].start)
		}
	}
	if len(s.sent) > 0 && s.sent[0].Due {
		s.keptFrom = keptFrom
	}
	known := map[span.ID]bool{}
	for i, t := range slices.Backward(turns) { // the latest memo that has a run or an event knows it best
		if t.end+slack < firstTurn && !named[t.turn] {
			continue
		}
		read(s.sent[i].Facts, t.frameFields)
		if t.callsEnd+slack >= first.start {
			read(s.sent[i].Facts, t.callsFields)
		}
		for _, run := range t.runs {
			if !known[run.stamp] {
				runs, known[run.stamp] = append(runs, run), true
			}
		}
		for _, e := range append(t.frame, t.calls...) {
			e.product, e.session = first.product, first.session
			if e.isSent() {
				e.sentTrace = cmp.Or(e.sentTrace, t.trace)
			}
			events = append(events, e)
		}
	}
	return runs, events
}
