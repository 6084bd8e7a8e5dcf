package codingagents

import (
	"math"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// sentTurn is what is remembered of one release of a turn. Its lists are read only if an event may need them.
type sentTurn struct {
	turn       span.ID
	start, end uint64
	// frame has the root, and the nodes that later events may go below or complete.
	// calls has the others, which end by callsEnd.
	frame, calls []*node
	callsEnd     uint64
}

func (t *sentTurn) headFacts(f *decode.Facts) {
	f.ID("turn", &t.turn)
	decode.Int(f, "start", &t.start)
	decode.Int(f, "end", &t.end)
	decode.Int(f, "calls_end", &t.callsEnd)
}

func (t *sentTurn) frameFacts(f *decode.Facts) { decode.List(f, "frame", &t.frame, (*node).facts) }
func (t *sentTurn) callsFacts(f *decode.Facts) { decode.List(f, "calls", &t.calls, (*node).facts) }

func (s *session) remember(root *node, sent []*node) {
	t := sentTurn{turn: root.turn, start: root.start, end: root.end}
	if !root.isLone || root.sources != 0 { // a warm-up's stand-in is no turn
		t.frame = []*node{root}
	}
	for _, n := range sent {
		n.product, n.session, n.trace = "", "", span.TraceID{} // recall restores what is needed
		if n.kind == kindRun || n.is(spawns|isAmended) || !n.is(isComplete) {
			t.frame = append(t.frame, n)
		} else {
			t.calls, t.callsEnd = append(t.calls, n), max(t.callsEnd, n.end)
		}
	}
	s.Memos = append(s.Memos, decode.NewMemo(memoSent, span.WaitLong, func(f *decode.Facts) {
		t.headFacts(f)
		t.frameFacts(f)
		t.callsFacts(f)
	}))
}

// keepSent has the memos stay. The latest outlives its time while events wait, since they may be of its turn.
func (s *session) keepSent() {
	if last := len(s.sent) - 1; last >= 0 && s.sent[last].Due && len(s.events) > 0 {
		renewed := *s.sent[last]
		s.sent[last] = &renewed
	}
	s.Memos = slices.Concat(s.sent, s.Memos)
}

// recall returns the remembered nodes with which an event may have to do. The events must be sorted.
func (s *session) recall() (nodes []*node) {
	named, firstCall := map[span.ID]bool{}, uint64(math.MaxUint64)
	for _, e := range s.events {
		named[e.turn] = !e.turn.IsZero()
		if e.kind != kindRun {
			firstCall = min(firstCall, e.start)
		}
	}
	turns := make([]sentTurn, len(s.sent))
	var firstTurn uint64 // the start of the turn in which the first event falls
	for i, m := range s.sent {
		decode.ReadFacts(m.Facts, turns[i].headFacts)
		if turns[i].start <= s.events[0].start {
			firstTurn = max(firstTurn, turns[i].start)
		}
	}
	known := map[span.ID]bool{}
	for i, t := range slices.Backward(turns) { // the latest memo that has a node knows it best
		if t.end+slack < firstTurn && !named[t.turn] {
			continue
		}
		decode.ReadFacts(s.sent[i].Facts, t.frameFacts)
		if t.callsEnd+slack >= firstCall {
			decode.ReadFacts(s.sent[i].Facts, t.callsFacts)
		}
		for _, n := range append(t.frame, t.calls...) {
			if !known[n.stamp] {
				n.product, n.session = s.events[0].product, s.events[0].session
				nodes, known[n.stamp] = append(nodes, n), true
			}
		}
	}
	return nodes
}
