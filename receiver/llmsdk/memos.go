package llmsdk

import (
	"cmp"
	"maps"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// The kinds of memo. They are stored on disk.
const (
	kindSent       = "sent"
	kindRunning    = "running"
	kindWithdrawal = "withdrawal"
	kindSighting   = "sighting"
	kindCandidate  = "candidate" // a move that is made unless another tool fits too
	kindMoved      = "moved"
)

// maxMemos bounds the running agents, and the ended ones, that a trace remembers.
const maxMemos = 64

// runningAgent is an agent that has not ended, and its span id. The agent's own span
// comes last, so on a long run its children must tell each other.
type runningAgent struct {
	agent key
	span  span.ID
	// since is the start of the first child that named this parent.
	since uint64
	// confirmed says that a tool has this agent id, so it is not just a conversation id that agents share.
	confirmed bool
	// stored is the memo that says all this, if there is one.
	stored *span.Memo
}

func (g *group) findRunning() {
	for _, known := range g.remembered {
		if run := g.noteRunning(known.agent, known.span, known.since); run != nil {
			*run = *known
		}
	}
	for _, m := range g.spans {
		if m.parentType == span.TypeAgent && (m.Type == span.TypeLLM || m.Type == span.TypeTool) {
			g.noteRunning(m.agent, m.Parent, m.Start)
		}
	}
	for _, m := range g.spans {
		if run := g.runningByID[m.agent]; run != nil && !run.confirmed && m.Type == span.TypeTool {
			run.confirmed, run.stored = true, nil
		}
		if m.Type == span.TypeHTTP && m.parentType == span.TypeAgent {
			g.noteRunning(0, m.Parent, m.Start)
		}
	}
	for _, message := range g.messages {
		if message.parentType == span.TypeAgent {
			g.noteRunning(0, message.Parent, message.Start)
		}
	}
}

// noteRunning takes the earliest evidence, since later children may have been given
// agents that started meanwhile. It returns the agent if this evidence counts.
func (g *group) noteRunning(agent key, id span.ID, since uint64) *runningAgent {
	if g.byID[id] != nil {
		return nil // the run has ended
	}
	run := &runningAgent{agent: agent, span: id, since: since}
	if g.earliestRunning == nil || since < g.earliestRunning.since {
		g.earliestRunning = run
	}
	if old := g.runningByID[agent]; agent == 0 || old != nil && old.since <= since {
		return nil
	}
	if g.runningByID == nil {
		g.runningByID = map[key]*runningAgent{}
	}
	g.runningByID[agent] = run
	return run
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
	slices.SortStableFunc(agents, func(a, b *member) int {
		return cmp.Or(cmp.Compare(b.End, a.End), slices.Compare(a.ID[:], b.ID[:]))
	})
	agents = slices.CompactFunc(agents, func(a, b *member) bool { return a.ID == b.ID })
	for _, agent := range agents[:min(len(agents), maxMemos)] {
		kept = append(kept, agent.asMemo())
	}
	running := slices.SortedFunc(maps.Values(g.runningByID), func(a, b *runningAgent) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.agent, b.agent))
	})
	for _, run := range running[:min(len(running), maxMemos)] {
		kept = append(kept, run.asMemo())
	}
	return kept
}

// recall reads the memos that an earlier mending left.
func (g *group) recall(memos []*span.Memo) {
	for _, memo := range memos {
		switch memo.Kind {
		case kindSent:
			m := &member{node: node{Span: &span.Span{}, order: memo.After - 1}, memo: memo}
			decode.ReadFacts(memo.Facts, m.sentFacts)
			m.Parent, m.ParentElsewhere = m.found.id, m.found.elsewhere
			g.sent = append(g.sent, m)
		case decode.KindTimer:
			g.timers = append(g.timers, memo)
		case kindRunning:
			run := &runningAgent{stored: memo}
			decode.ReadFacts(memo.Facts, run.facts)
			g.remembered = append(g.remembered, run)
		}
	}
}

// sentFacts lists what is remembered of a span that has left, with the parent that was found for it.
func (m *member) sentFacts(f *decode.Facts) {
	m.evidence(f)
	f.ID("id", &m.ID)
	f.ID("parent_id", &m.found.id)
	f.Bool("elsewhere", &m.found.elsewhere)
	decode.Int(f, "type", &m.Type)
	decode.Int(f, "start", &m.Start)
	decode.Int(f, "end", &m.End)
}

func (m *member) asMemo() *span.Memo {
	if m.memo != nil {
		return m.memo
	}
	return decode.NewMemo(kindSent, span.WaitRemember, m.sentFacts)
}

func (run *runningAgent) facts(f *decode.Facts) {
	decode.Int(f, "agent", &run.agent)
	f.ID("id", &run.span)
	decode.Int(f, "since", &run.since)
	f.Bool("confirmed", &run.confirmed)
}

func (run *runningAgent) asMemo() *span.Memo {
	if run.stored != nil {
		return run.stored
	}
	return decode.NewMemo(kindRunning, span.WaitRemember, run.facts)
}
