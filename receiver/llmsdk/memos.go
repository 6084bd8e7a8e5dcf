package llmsdk

import (
	"cmp"
	"maps"
	"slices"

	"tracefixd/span"
)

// maxMemos bounds the running agents, and the ended ones, that a trace remembers.
const maxMemos = 64

// home is the span id of an agent that is still running. The agent's own span
// comes last, so on a long run its children must tell each other.
type home struct {
	agent key
	span  span.ID
	// since is the start of the first child that named this parent.
	since uint64
	// confirmed says that a tool has this agent id, so it is not just a conversation id that agents share.
	confirmed bool
	memo      *member
}

func (g *group) findHomes() {
	for _, memo := range g.homeMemos {
		if h := g.noteHome(memo.agent, memo.ID, memo.Start); h != nil {
			h.memo, h.confirmed = memo, memo.Part.Hints.Get(hintConfirmed) != nil
		}
	}
	for _, m := range g.spans {
		if m.parentType == span.TypeAgent && (m.Type == span.TypeLLM || m.Type == span.TypeTool) {
			g.noteHome(m.agent, m.Parent, m.Start)
		}
	}
	for _, m := range g.spans {
		if h := g.homes[m.agent]; h != nil && m.Type == span.TypeTool {
			h.confirmed = true
		}
		if m.Type == span.TypeHTTP && m.parentType == span.TypeAgent {
			g.noteHome(0, m.Parent, m.Start)
		}
	}
	for _, message := range g.messages {
		if message.parentType == span.TypeAgent {
			g.noteHome(0, message.Parent, message.Start)
		}
	}
}

// noteHome takes the earliest evidence, since later children may be misplaced
// under agents that started meanwhile. It returns the home if this evidence counts.
func (g *group) noteHome(agent key, id span.ID, since uint64) *home {
	if g.byID[id] != nil {
		return nil // the run has ended
	}
	h := &home{agent: agent, span: id, since: since}
	if g.running == nil || since < g.running.since {
		g.running = h
	}
	if old := g.homes[agent]; agent == 0 || old != nil && old.since <= since {
		return nil
	}
	if g.homes == nil {
		g.homes = map[key]*home{}
	}
	g.homes[agent] = h
	return h
}

// appendMemos appends what later spans need to know of the spans that leave.
// Memos that still hold are returned as they are.
func (g *group) appendMemos(waiting []*span.Span, closed bool) []*span.Span {
	var agents []*member
	var request *member
	for _, m := range slices.Concat(g.sent, g.spans) {
		switch {
		case !m.leaving && !m.Part.Memo:
		case m.Type == span.TypeAgent:
			agents = append(agents, m)
		case m.Type != span.TypeHTTP || closed:
		case m == g.rootRequest:
			waiting = append(waiting, m.asMemo())
		case request == nil || m.End > request.End:
			request = m // a streamed call may end long after it
		}
	}
	if request != nil {
		waiting = append(waiting, request.asMemo())
	}
	slices.SortStableFunc(agents, func(a, b *member) int { return cmp.Or(cmp.Compare(b.End, a.End), slices.Compare(a.ID[:], b.ID[:])) })
	agents = slices.CompactFunc(agents, func(a, b *member) bool { return a.ID == b.ID })
	for _, agent := range agents[:min(len(agents), maxMemos)] {
		waiting = append(waiting, agent.asMemo())
	}
	homes := slices.SortedFunc(maps.Values(g.homes), func(a, b *home) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.agent, b.agent))
	})
	for _, h := range homes[:min(len(homes), maxMemos)] {
		waiting = append(waiting, h.asMemo(g))
	}
	return waiting
}

func newMemo(like *span.Span, hints span.Attrs) *span.Span {
	return &span.Span{
		Origin: like.Origin, TraceID: like.TraceID, TraceText: like.TraceText,
		Part: &span.Part{Mender: formatName, Wait: span.WaitRemember, Memo: true, Hints: hints},
	}
}

func (m *member) asMemo() *span.Span {
	if m.Part.Memo {
		return m.Span
	}
	memo := newMemo(m.Span, m.appendHints(nil))
	memo.ID, memo.Parent, memo.ParentElsewhere = m.ID, m.place.parent, m.place.elsewhere
	memo.Type, memo.Start, memo.End = m.Type, m.Start, m.End
	return memo
}

func (h *home) asMemo(g *group) *span.Span {
	if h.memo != nil && h.confirmed == (h.memo.Part.Hints.Get(hintConfirmed) != nil) {
		return h.memo.Span
	}
	hints := span.Attrs{{Key: hintAgent, Value: span.Int(int64(h.agent))}}
	if h.confirmed {
		hints.Add(hintConfirmed, span.Bool(true))
	}
	memo := newMemo(g.spans[0].Span, hints) // a home is new, or newly confirmed, only by a span
	memo.ID, memo.Start, memo.End = h.span, h.since, h.since
	return memo
}
