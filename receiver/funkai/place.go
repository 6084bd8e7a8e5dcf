package funkai

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/span"
)

// subAgentPrefix starts the name of a tool that runs an agent.
const subAgentPrefix = "agent:"

// placer finds the parent of calls that add up to no step's usage.
type placer struct {
	run *run
	// steps are in order of start, and so are overlaps.
	steps    []*node
	overlaps []*overlap
	// delegations are the tools that run sub-agents and have none yet. indexed counts the nodes searched for them.
	delegations []*node
	indexed     int
}

// overlap is a set of agent steps without calls that overlap in time.
type overlap struct {
	pool
	start, end uint64
	parent     *node // of all steps, if they have the same
}

func newPlacer(r *run, withoutCalls []*node) *placer {
	byStart := func(a, b *node) int { return cmp.Compare(a.start, b.start) }
	p := &placer{run: r, steps: slices.Clone(r.nodes[:r.steps])}
	slices.SortStableFunc(p.steps, byStart)
	slices.SortStableFunc(withoutCalls, byStart)
	var last *overlap
	for _, step := range withoutCalls {
		if last == nil || step.start >= last.end {
			last = &overlap{start: step.start, parent: step.parent}
			p.overlaps = append(p.overlaps, last)
		}
		last.steps = append(last.steps, step)
		last.end = max(last.end, step.end)
		if step.parent != last.parent {
			last.parent = &r.root
		}
	}
	return p
}

func (p *placer) place(chain []*call) {
	first, last := chain[0], chain[len(chain)-1]
	delegation := p.takeDelegation(first.agent, first.at, last.at)
	overlap := p.overlapAt(first.at)
	switch {
	case delegation != nil:
		overlap = nil
	case overlap == nil:
		// A sub-agent's tool need not bear the agent's own name.
		delegation = p.takeDelegation("", first.at, last.at)
	case len(overlap.steps) == 1 && !overlap.steps[0].hasCalls:
		p.run.attach(overlap.steps[0], chain)
		return
	}
	agent := p.run.addNode(agentNode, delegation, first.agent)
	agent.start, agent.end, agent.repairs = first.at, last.at, span.RepairTime
	if delegation != nil {
		agent.start, delegation.start, delegation.end = delegation.from, delegation.from, delegation.to
	} else {
		agent.parent = p.stepAround(first.at, last.at, overlap)
		agent.repairs |= span.RepairParent
	}
	p.run.attach(agent, chain)
	if overlap != nil { // the calls may be those of any of its steps
		overlap.deduct(&agent.counted)
	}
}

func (p *placer) overlapAt(at uint64) *overlap {
	i, _ := slices.BinarySearchFunc(p.overlaps, at, func(c *overlap, at uint64) int { return cmp.Compare(c.end, at) })
	if i == len(p.overlaps) || at < p.overlaps[i].start {
		return nil
	}
	return p.overlaps[i]
}

// stepAround returns the innermost step that was running from first to last.
func (p *placer) stepAround(first, last uint64, overlap *overlap) *node {
	if overlap != nil && len(overlap.steps) > 1 {
		return overlap.parent
	}
	end, _ := slices.BinarySearchFunc(p.steps, first, func(n *node, at uint64) int { return cmp.Compare(n.start, at) })
	for _, step := range slices.Backward(p.steps[max(end-lookback, 0):end]) {
		if last <= step.end {
			return step
		}
	}
	return &p.run.root
}

// takeDelegation returns a tool that ran the agent, or any agent if name is empty, from first to last.
// Agents are placed from the latest, so the search starts there and forgets the tools that began later.
func (p *placer) takeDelegation(name string, first, last uint64) *node {
	p.indexDelegations()
	for len(p.delegations) > 0 && p.delegations[len(p.delegations)-1].from > last {
		p.delegations = p.delegations[:len(p.delegations)-1]
	}
	for at := len(p.delegations) - 1; at >= max(len(p.delegations)-lookback, 0); at-- {
		tool := p.delegations[at]
		if tool.from <= first && last <= tool.to && (name == "" || name == tool.name[len(subAgentPrefix):]) {
			p.delegations = slices.Delete(p.delegations, at, at+1)
			return tool
		}
	}
	return nil
}

// indexDelegations adds the tools of the agents placed since the last time, which belong near the end.
func (p *placer) indexDelegations() {
	before := len(p.delegations)
	for _, n := range p.run.nodes[p.indexed:] {
		if n.kind == toolNode && strings.HasPrefix(n.name, subAgentPrefix) {
			p.delegations = append(p.delegations, n)
		}
	}
	p.indexed = len(p.run.nodes)
	if len(p.delegations) > before {
		recent := p.delegations[max(before-lookback, 0):]
		slices.SortStableFunc(recent, func(a, b *node) int { return cmp.Compare(a.from, b.from) })
	}
}

// pool is a set of steps whose usage may include a call, when it is not known whose does.
type pool struct {
	steps []*node
	// spent counts the first steps that have nothing left of each counter.
	spent [span.Reasoning + 1]int
}

// deduct takes what a call counts out of what the steps count, as far as that goes.
func (p *pool) deduct(usage *span.Usage) {
	for c, n := range usage.All() {
		for n > 0 && p.spent[c] < len(p.steps) {
			step := p.steps[p.spent[c]]
			share := min(n, step.usage.Get(c)-step.counted.Get(c))
			if share <= 0 {
				p.spent[c]++
				continue
			}
			step.counted.Add(c, share)
			step.inexact = true
			n -= share
		}
	}
}
