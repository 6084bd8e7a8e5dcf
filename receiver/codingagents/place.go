package codingagents

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// placer gives the nodes of a session their runs and parents, in order of their starts.
type placer struct {
	turns []*node
	// coming are the turns that have not begun.
	coming []*node
	// named has the latest turn with each id, or else the first to come.
	named map[span.ID]*node
	// runs has the runs so far of each agent. Those of the main agent are turns.
	runs map[string][]*node
	// speakers are the starts and ends of the model calls, for tools that do not name their agent.
	speakers []speaker
}

type speaker struct {
	time uint64
	call *node
}

// place returns the turns of a session.
func place(nodes []*node) []*node {
	stretchRuns(nodes)
	slices.SortFunc(nodes, func(a, b *node) int { return compareEvents(&a.event, &b.event) })
	nodes = unwrap(dropGuesses(nodes))
	p := placer{named: map[span.ID]*node{}, runs: map[string][]*node{}}
	for _, n := range slices.Backward(nodes) {
		switch {
		case n.kind == kindRun && n.agent == "":
			p.named[n.turn], p.coming = n, append(p.coming, n)
		case n.kind == kindModel && !n.is(isUtility):
			p.speakers = append(p.speakers, speaker{n.start, n}, speaker{n.end, n})
		}
	}
	slices.Reverse(p.coming)
	slices.SortStableFunc(p.speakers, func(a, b speaker) int { return cmp.Compare(a.time, b.time) })
	for _, n := range nodes {
		turn := p.named[n.turn]
		if turn != nil && !n.turn.IsZero() && n.is(keepsIDs) && turn.trace.IsZero() && !n.is(isAside) {
			turn.trace = n.trace
		}
	}
	var asides []*node
	for _, n := range nodes {
		switch {
		case n.kind == kindRun:
			p.begin(n)
		case n.is(isAside), n.kind == kindModel && !n.is(isComplete) && n.agent == "" && len(p.turns) == 0: // a warm-up's start
			asides = append(asides, n)
		default:
			p.findAgent(n)
			n.join(p.runOf(n))
		}
	}
	for _, n := range asides {
		n.join(p.runNear(n))
	}
	for _, turn := range p.turns {
		for _, n := range slices.Backward(turn.nodes) {
			n.run.start, n.run.end = min(n.run.start, n.start), max(n.run.end, n.end)
		}
	}
	return p.turns
}

// stretchRuns has the first run of each subagent begin with the first of its calls.
func stretchRuns(nodes []*node) {
	first := map[string]*node{}
	for _, n := range nodes {
		if n.kind == kindRun && n.agent != "" && !n.is(isAnonymous) && (first[n.agent] == nil || n.start < first[n.agent].start) {
			first[n.agent] = n
		}
	}
	for _, n := range nodes {
		if run := first[n.agent]; run != nil {
			run.start = min(run.start, n.start)
		}
	}
}

// dropGuesses leaves a guess only where no other event tells of a tool at that time.
func dropGuesses(nodes []*node) []*node {
	var toolsEnd uint64
	return slices.DeleteFunc(nodes, func(n *node) bool {
		if n.kind == kindTool && !n.is(isGuess) {
			toolsEnd = max(toolsEnd, n.end)
		}
		return n.is(isGuess) && n.start <= toolsEnd
	})
}

// unwrap puts tools under the tool that ran them. One that ran a single tool is that tool.
func unwrap(nodes []*node) []*node {
	latest, wrapped := map[string]*node{}, map[*node]int{}
	for _, n := range nodes {
		wrapper := latest[n.agent]
		if n.is(wraps) {
			latest[n.agent] = n
		} else if n.is(isWrapped) && wrapper != nil && n.start <= wrapper.end {
			n.parent = wrapper
			wrapped[wrapper]++
		}
	}
	return slices.DeleteFunc(nodes, func(n *node) bool {
		wrapper := n.parent
		if wrapped[wrapper] != 1 {
			return false
		}
		wrapper.sending = cmp.Or(wrapper.sending, n.sending)
		wrapper.traits |= n.traits &^ (isWrapped | isComplete)
		wrapper.related = cmp.Or(wrapper.related, n.related)
		wrapper.events, wrapper.members = append(n.events, wrapper.events...), append(n.members, wrapper.members...)
		return true
	})
}

// findAgent takes a tool for that of the agent whose model last spoke.
func (p *placer) findAgent(n *node) {
	after, _ := slices.BinarySearchFunc(p.speakers, n.start, func(s speaker, start uint64) int { return cmp.Compare(s.time, start) })
	if n.is(lacksAgent) && !n.is(spawns) && after > 0 {
		call := p.speakers[after-1].call
		n.agent, n.traits = call.agent, n.traits|call.traits&isAnonymous
	}
}

// begin makes run the current one of its agent.
func (p *placer) begin(run *node) *node {
	if run.agent == "" {
		p.turns = append(p.turns, run)
		p.named[run.turn] = run
		if len(p.coming) > 0 && p.coming[0] == run {
			p.coming = p.coming[1:]
		}
	} else {
		p.putUnderTool(run)
	}
	p.runs[run.agent] = append(p.runs[run.agent], run)
	return run
}

// putUnderTool prefers the tool that names the subagent, and then the last to have begun that names none.
func (p *placer) putUnderTool(run *node) {
	turn := p.turnOf(run)
	at := -1
	for i, tool := range turn.spawners {
		if tool.related != "" && strings.HasSuffix(run.agent, tool.related) {
			at = i
			break
		}
		if tool.related == "" && (at < 0 || tool.end >= run.start) {
			at = i
		}
	}
	if at < 0 {
		run.join(turn)
		return
	}
	run.parent = turn.spawners[at]
	turn.spawners = slices.Delete(turn.spawners, at, at+1)
	run.join(run.parent.run)
}

// implied returns a run for n, of which no event has told.
func implied(n *node, agent string) *node {
	run := &node{event: event{kind: kindRun, product: n.product, session: n.session, agent: agent, turn: n.turn}}
	if n.kind == kindModel || n.is(keepsIDs) {
		run.trace = n.trace
	}
	run.start, run.end, run.opened, run.traits = n.start, n.end, n.start, n.traits&isAnonymous
	run.stamp = decode.HashID("run", agent, string(n.stamp[:]), strconv.FormatUint(n.start, 10))
	return run
}

func (p *placer) current(agent string) *node {
	if runs := p.runs[agent]; len(runs) > 0 {
		return runs[len(runs)-1]
	}
	return nil
}

// turnOf goes by the turn's id, or else by time.
func (p *placer) turnOf(n *node) *node {
	turn := p.named[n.turn]
	if turn == nil || n.turn.IsZero() {
		turn = p.current("")
		switch {
		case turn != nil && turn.mayHold(n):
		case len(p.coming) > 0 && p.coming[0].sources == 0 && p.coming[0].mayHold(n): // it was sent without its prompt
			turn = p.coming[0]
		default:
			turn = p.begin(implied(n, ""))
		}
		turn.turn = cmp.Or(turn.turn, n.turn)
		p.named[turn.turn] = turn
	}
	if n.is(keepsIDs) && turn.trace.IsZero() {
		turn.trace = n.trace
	}
	turn.mark(isTraced, n.kind == kindModel && n.trace == turn.trace && !n.trace.IsZero())
	return turn
}

// mayHold reports whether nothing shows that a call, which names no known turn, is of another turn than this one.
func (n *node) mayHold(call *node) bool {
	isElsewhere := !call.trace.IsZero() && call.trace != n.trace
	switch {
	case !call.turn.IsZero() && (!n.turn.IsZero() || n.sources == 0 && (isElsewhere || call.trace.IsZero())):
		return false
	case call.agent != "":
		return true
	case n.is(endsTurn) && n.closed < call.start:
		return false
	case call.is(isUtility) || !isElsewhere:
		return true
	}
	// A warm-up before the prompt has a trace of its own, and so may a tool that is only logged.
	return !call.is(keepsIDs) && (call.kind != kindModel || !n.is(isTraced) || call.start < n.opened)
}

func (p *placer) runOf(n *node) *node {
	if n.agent == "" {
		return p.turnOf(n)
	}
	run := p.current(n.agent)
	// Subagents of one type are told apart by their tools, unless those return at once.
	if run == nil || run.is(isAnonymous) && run.parent.kind == kindTool && run.end <= run.parent.end && run.parent.end < n.start {
		return p.begin(implied(n, n.agent))
	}
	return run
}

// runNear returns the run that began about when a call was made that serves no prompt, such as a warm-up.
func (p *placer) runNear(n *node) *node {
	const near = uint64(10 * time.Second)
	runs := p.runs[n.agent]
	after, _ := slices.BinarySearchFunc(runs, n.start, func(run *node, start uint64) int { return cmp.Compare(run.start, start) })
	switch {
	case after > 0 && n.start <= runs[after-1].end:
		return runs[after-1]
	case after < len(runs) && runs[after].start <= n.end+near:
		return runs[after]
	}
	lone := implied(n, "")
	lone.isLone = true
	p.turns = append(p.turns, lone)
	return lone
}

// join makes n part of a run.
func (n *node) join(run *node) {
	n.run, n.parent = run, cmp.Or(n.parent, run)
	named := run
	if n.kind == kindRun {
		named = n
	}
	for _, e := range n.members {
		named.name = cmp.Or(named.name, e.part.Attrs.Str(keyAgentName))
	}
	turn := run
	for turn.run != nil {
		turn = turn.run
	}
	turn.nodes = append(turn.nodes, n)
	if n.is(spawns) {
		turn.spawners = append(turn.spawners, n)
	}
}
