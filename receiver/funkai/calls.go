package funkai

import (
	"cmp"
	"iter"
	"slices"

	"tracefixd/span"
)

// An agent's hook names the agent but not the step, and is also called for
// sub-agents and failed runs, whose tokens no step reports. So a step gets the
// calls that add up to its usage, and the other calls are placed by time.

// placeCalls puts the hooks' model calls, which are in order of time, into the tree.
func (r *run) placeCalls(calls []*call) {
	if len(calls) == 0 {
		return
	}
	agents := slices.DeleteFunc(slices.Clone(r.nodes[:r.steps]), func(n *node) bool { return n.kind != agentNode })
	slices.SortStableFunc(agents, func(a, b *node) int { return cmp.Compare(a.end, b.end) })
	agents = slices.DeleteFunc(agents, func(step *node) bool {
		own := callsAddingUpTo(step, calls, slices.Backward)
		r.attach(step, own)
		return len(own) > 0
	})
	others := slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return c.claimed })
	if len(others) == 0 {
		return
	}
	var doubtful pool
	for _, step := range agents {
		if mayHaveLostCalls(step, calls) {
			doubtful.steps = append(doubtful.steps, step)
		}
	}
	p := newPlacer(r, agents)
	// An agent's last call follows those of its sub-agents, so going backwards finds the delegating tools first.
	for _, chain := range slices.Backward(chains(others)) {
		p.place(chain)
	}
	doubtful.deduct(surplus(others, agents))
}

// mayHaveLostCalls reports whether a hook ends the step although no calls add up to it, while
// another step has a call of its time. The other's sum may then be a coincidence.
func mayHaveLostCalls(step *node, calls []*call) bool {
	during := calls[firstAfter(calls, step.start):firstAfter(calls, max(step.start, step.end)+moment)]
	during = during[max(len(during)-4*lookback, 0):]
	endsWithHook := len(during) > 0 && during[len(during)-1].at+moment >= step.end
	return endsWithHook && slices.ContainsFunc(during, func(c *call) bool { return c.claimed })
}

// surplus is what calls count beyond the steps' usage.
func surplus(calls []*call, steps []*node) *span.Usage {
	var sum span.Usage
	for _, c := range calls {
		sum.AddAll(&c.usage)
	}
	for _, step := range steps {
		uncounted := step.usage.Beyond(&step.counted)
		counted := step.usage.Beyond(&uncounted)
		sum = sum.Beyond(&counted)
	}
	return &sum
}

func firstAfter(calls []*call, at uint64) int {
	i, _ := slices.BinarySearchFunc(calls, at+1, func(c *call, at uint64) int { return cmp.Compare(c.at, at) })
	return i
}

// callsAddingUpTo finds one agent's calls 0 to n, within the step's time, whose sum is the step's usage.
// order says whether it prefers early or late calls for all but the last.
func callsAddingUpTo(step *node, calls []*call, order func([]*call) iter.Seq2[int, *call]) []*call {
	if step.usage.Reported == 0 {
		return nil
	}
	s := search{calls: calls, earliest: step.start, order: order, budget: 4 * lookback}
	end := firstAfter(calls, step.end)
	// The last call ends with the step, so the nearest is tried first.
	for before, after := end-1, end; s.budget > 0; s.budget-- {
		hasBefore := before >= 0 && calls[before].at >= s.earliest
		hasAfter := after < len(calls) && calls[after].at <= step.end+slack
		last := before
		switch {
		case hasAfter && (!hasBefore || calls[after].at-step.end < step.end-calls[before].at):
			last = after
			after++
		case hasBefore:
			before--
		default:
			return nil
		}
		if own := s.endingWith(last, sizeOf(&step.usage)); own != nil {
			return own
		}
	}
	return nil
}

type search struct {
	calls    []*call
	earliest uint64
	order    func([]*call) iter.Seq2[int, *call]
	budget   int
}

func (s *search) endingWith(last int, total size) []*call {
	c := s.calls[last]
	if c.claimed || !sizeOf(&c.usage).fits(total) {
		return nil
	}
	rest := total.minus(sizeOf(&c.usage))
	if c.turn == 0 && rest == (size{}) {
		return []*call{c}
	}
	if c.turn <= 0 {
		return nil
	}
	from := max(min(firstAfter(s.calls, s.earliest-1), last), last-max(s.budget, 0))
	for i, earlier := range s.order(s.calls[from:last]) {
		s.budget--
		if s.budget < 0 {
			break
		}
		if earlier.turn == c.turn-1 && earlier.agent == c.agent {
			if own := s.endingWith(from+i, rest); own != nil {
				return append(own, c)
			}
		}
	}
	return nil
}

// chains groups calls into agent runs by their numbers, in order of the last call.
func chains(calls []*call) (all [][]*call) {
	type next struct {
		agent string
		turn  int64
	}
	expected := map[next][]int{}
	for _, c := range calls {
		at, key := len(all), next{c.agent, c.turn}
		if waiting := expected[key]; len(waiting) > 0 {
			at = waiting[len(waiting)-1]
			expected[key] = waiting[:len(waiting)-1]
		} else {
			all = append(all, nil)
		}
		all[at] = append(all[at], c)
		key.turn++
		expected[key] = append(expected[key], at)
	}
	slices.SortFunc(all, func(a, b []*call) int { return cmp.Compare(a[len(a)-1].hook, b[len(b)-1].hook) })
	return all
}

// attach makes calls the agent's own. A hook comes when a call and its tools
// have ended, so a call's span covers both, and the tools have no length.
func (r *run) attach(agent *node, calls []*call) {
	from, inMessages := agent.start, agent.tools
	for _, c := range calls {
		from = min(from, c.at)
		n := r.addCall(agent, c)
		n.start, n.end = from, c.at
		if len(c.tools) > 0 {
			n.repairs |= span.RepairTime
		}
		for len(inMessages) > 0 && inMessages[0].turn < c.turn {
			inMessages = inMessages[1:]
		}
		for _, name := range c.tools {
			var tool *node
			if len(inMessages) > 0 && inMessages[0].name == *name {
				tool, inMessages = inMessages[0], inMessages[1:]
			} else {
				tool = r.addNode(toolNode, agent, *name)
			}
			tool.start, tool.end, tool.repairs = c.at, c.at, span.RepairTime
			tool.from, tool.to = from, c.at
		}
		from = c.at
	}
}

func (r *run) addCall(agent *node, c *call) *node {
	n := r.addNode(callNode, agent, c.model)
	n.usage, c.claimed = c.usage, true
	agent.counted.AddAll(&c.usage)
	agent.agentName, agent.hasCalls = cmp.Or(agent.agentName, c.agent), true
	return n
}
