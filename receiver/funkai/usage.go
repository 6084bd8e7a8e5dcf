package funkai

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// readUsageRecord reads a TokenUsageRecord: a model call without a time or an id.
func readUsageRecord(value decode.Record, f *fields, copies copyCounter) *call {
	var source struct{ WorkflowID, StepID, AgentID decode.Record }
	decode.Fields(f.Source, &source)
	return &call{
		digest: copies.number(decode.HashID(value.Raw)), model: f.ModelID.Str, usage: readUsage(value),
		workflow: source.WorkflowID.String(), step: source.StepID.String(), agent: source.AgentID.String(),
	}
}

// enrich gives the hooks' calls the model and the counters of the records that repeat them, and returns the other records.
func enrich(calls, records []*call) []*call {
	if len(calls) == 0 || len(records) == 0 {
		return records
	}
	bySize := map[size][]*call{}
	for _, c := range calls {
		bySize[sizeOf(&c.usage)] = append(bySize[sizeOf(&c.usage)], c)
	}
	return slices.DeleteFunc(records, func(record *call) bool {
		key := sizeOf(&record.usage)
		same := bySize[key]
		if len(same) == 0 {
			return false
		}
		same[0].model, same[0].usage = record.model, record.usage
		bySize[key] = same[1:]
		return true
	})
}

// recordPlacer finds the step that each record belongs to.
type recordPlacer struct {
	run *run
	// all, byName and bySize have the agent steps without calls from hooks.
	all    pool
	byName map[string]*pool
	bySize map[stepSize][]*node
	// steps has the first step of each name, and delegations the first tool that a step ran an agent with.
	steps       map[string]*node
	delegations map[source]*node
	agents      map[source]*node
}

type source struct{ step, agent string }

// stepSize finds a step by its usage, and by its name unless that is empty.
type stepSize struct {
	step string
	size size
}

// placeRecords puts usage records into the tree, so that what a step's usage includes is not counted again.
func (r *run) placeRecords(records []*call) {
	if len(records) == 0 {
		return
	}
	p := recordPlacer{
		run: r, byName: map[string]*pool{}, bySize: map[stepSize][]*node{},
		steps: map[string]*node{}, delegations: map[source]*node{}, agents: map[source]*node{},
	}
	for _, n := range r.nodes {
		p.index(n)
	}
	// Whole steps go first, or the calls of a longer step could fill them.
	for _, c := range slices.DeleteFunc(records, p.placeWhole) {
		p.place(c)
	}
}

func (p *recordPlacer) index(n *node) {
	if agent, ok := strings.CutPrefix(n.name, subAgentPrefix); ok && n.kind == toolNode {
		for _, key := range [...]source{{n.parent.name, agent}, {"", agent}} {
			p.delegations[key] = cmp.Or(p.delegations[key], n)
		}
	}
	if n.stepType != "" {
		p.steps[n.name] = cmp.Or(p.steps[n.name], n)
	}
	if n.kind != agentNode || n.hasCalls || n.usage.Reported == 0 {
		return
	}
	if p.byName[n.name] == nil {
		p.byName[n.name] = &pool{}
	}
	p.all.steps = append(p.all.steps, n)
	p.byName[n.name].steps = append(p.byName[n.name].steps, n)
	for _, key := range [...]stepSize{{n.name, n.uncounted()}, {"", n.uncounted()}} {
		p.bySize[key] = append(p.bySize[key], n)
	}
}

// placeWhole places a record that is all of a step's usage.
func (p *recordPlacer) placeWhole(c *call) bool {
	key := stepSize{c.step, sizeOf(&c.usage)}
	for len(p.bySize[key]) > 0 {
		step := p.bySize[key][0]
		p.bySize[key] = p.bySize[key][1:]
		if !step.hasCalls {
			p.addCall(step, c)
			return true
		}
	}
	return false
}

func (p *recordPlacer) place(c *call) {
	key, named := source{c.step, c.agent}, p.steps[c.step]
	if tool := p.delegations[key]; tool != nil {
		p.addCall(p.agent(key, tool), c)
		return
	}
	candidates := p.byName[c.step]
	if candidates == nil && named == nil {
		candidates = &p.all
	}
	if candidates == nil { // no usage of that step can include the call
		if named.kind != agentNode || named.usage.Reported != 0 {
			named = p.agent(key, named)
		}
		p.addCall(named, c)
		return
	}
	if step := candidates.onlyRoomFor(c); step != nil {
		p.addCall(step, c)
		return
	}
	parent := &p.run.root
	if named != nil {
		parent = named.parent
	}
	if key != (source{}) {
		parent = p.agent(key, parent)
	}
	p.addCall(parent, c)
	candidates.deduct(&c.usage)
}

// onlyRoomFor returns the step with enough uncounted usage for c, unless there are several.
func (p *pool) onlyRoomFor(c *call) (only *node) {
	if len(p.steps) > lookback {
		return nil
	}
	for _, step := range p.steps {
		if sizeOf(&c.usage).fits(step.uncounted()) {
			if only != nil {
				return nil
			}
			only = step
		}
	}
	return only
}

// agent returns the node for an agent that only records tell of.
func (p *recordPlacer) agent(key source, parent *node) *node {
	n := p.agents[key]
	if n == nil {
		name := cmp.Or(key.agent, key.step)
		if p.run.steps == 0 {
			name = cmp.Or(key.step, key.agent) // as the step would be named
		}
		n = p.run.addNode(agentNode, parent, name)
		n.start, n.end, n.repairs = parent.end, parent.end, span.RepairTime
		p.agents[key] = n
	}
	return n
}

func (p *recordPlacer) addCall(parent *node, c *call) {
	n := p.run.addCall(parent, c)
	n.start, n.end, n.repairs = parent.end, parent.end, span.RepairTime
}
