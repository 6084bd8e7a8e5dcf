package llmsdk

import (
	"cmp"
	"maps"
	"slices"

	"tracefixd/span"
)

// The kinds of memo. They are stored on disk.
const (
	kindSent       = "sent"
	kindRunning    = "running"
	kindWithdrawal = "withdrawal"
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
	// stored is the memo that says all this, if there is one.
	stored *span.Memo
}

func (g *group) findHomes() {
	for _, known := range g.remembered {
		if h := g.noteHome(known.agent, known.span, known.since); h != nil {
			*h = *known
		}
	}
	for _, m := range g.spans {
		if m.parentType == span.TypeAgent && (m.Type == span.TypeLLM || m.Type == span.TypeTool) {
			g.noteHome(m.agent, m.Parent, m.Start)
		}
	}
	for _, m := range g.spans {
		if h := g.homes[m.agent]; h != nil && !h.confirmed && m.Type == span.TypeTool {
			h.confirmed, h.stored = true, nil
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

// memos returns what later spans need to know of the spans that leave.
// Memos that still hold are returned as they are.
func (g *group) memos(closed bool) (kept []*span.Memo) {
	var agents []*member
	var request *member
	for _, m := range slices.Concat(g.sent, g.spans) {
		switch {
		case !m.leaving && m.memo == nil:
		case m.Type == span.TypeAgent:
			agents = append(agents, m)
		case m.Type != span.TypeHTTP || closed:
		case m == g.rootRequest:
			kept = append(kept, m.asMemo())
		case request == nil || m.End > request.End:
			request = m // a streamed call may end long after it
		}
	}
	if request != nil {
		kept = append(kept, request.asMemo())
	}
	slices.SortStableFunc(agents, func(a, b *member) int { return cmp.Or(cmp.Compare(b.End, a.End), slices.Compare(a.ID[:], b.ID[:])) })
	agents = slices.CompactFunc(agents, func(a, b *member) bool { return a.ID == b.ID })
	for _, agent := range agents[:min(len(agents), maxMemos)] {
		kept = append(kept, agent.asMemo())
	}
	homes := slices.SortedFunc(maps.Values(g.homes), func(a, b *home) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.agent, b.agent))
	})
	for _, h := range homes[:min(len(homes), maxMemos)] {
		kept = append(kept, h.asMemo())
	}
	return kept
}

// recall reads the memos that an earlier mending left.
func (g *group) recall(memos []*span.Memo) {
	for _, memo := range memos {
		switch memo.Kind {
		case kindSent:
			g.sent = append(g.sent, readSent(memo))
		case kindRunning:
			g.remembered = append(g.remembered, readRunning(memo))
		}
	}
}

// asMemo remembers a span that leaves, under the parent that it was given.
func (m *member) asMemo() *span.Memo {
	if m.memo != nil {
		return m.memo
	}
	facts := m.appendHints(nil)
	facts.Add("id", span.Bytes(string(m.ID[:])))
	facts.Add("parent_id", span.Bytes(string(m.place.parent[:])))
	facts.Add("elsewhere", span.Bool(m.place.elsewhere))
	facts.Add("type", span.Int(int64(m.Type)))
	facts.Add("start", span.Int(int64(m.Start)))
	facts.Add("end", span.Int(int64(m.End)))
	return &span.Memo{Kind: kindSent, Wait: span.WaitRemember, Facts: facts}
}

func readSent(memo *span.Memo) *member {
	facts := memo.Facts
	m := &member{memo: memo}
	m.order = memo.After - 1
	m.Span = &span.Span{
		ID: facts.ID("id"), Parent: facts.ID("parent_id"), ParentElsewhere: facts.Bool("elsewhere"),
		Type: span.Type(facts.Int("type")), Start: uint64(facts.Int("start")), End: uint64(facts.Int("end")),
	}
	m.place = m.given()
	m.readHints(facts)
	return m
}

func (h *home) asMemo() *span.Memo {
	if h.stored != nil {
		return h.stored
	}
	m := &span.Memo{Kind: kindRunning, Wait: span.WaitRemember}
	m.Facts.Add(hintAgent, span.Int(int64(h.agent)))
	m.Facts.Add("id", span.Bytes(string(h.span[:])))
	m.Facts.Add("since", span.Int(int64(h.since)))
	m.Facts.Add("confirmed", span.Bool(h.confirmed))
	return m
}

func readRunning(m *span.Memo) *home {
	return &home{
		agent: key(m.Facts.Int(hintAgent)), span: m.Facts.ID("id"), since: uint64(m.Facts.Int("since")),
		confirmed: m.Facts.Bool("confirmed"), stored: m,
	}
}
