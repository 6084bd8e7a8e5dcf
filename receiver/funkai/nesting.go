package funkai

import (
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// nesting works out the steps' parents, which hooks do not name. A step goes
// under the first step to finish of those that were running all through it.
type nesting struct {
	byIndex map[int64]*hookStep
	started []*hookStep
	// orphans have finished and have no parent yet.
	orphans []*hookStep
}

type hookStep struct {
	*node
	// order is the step's place in nesting.started.
	order int
	// lostAt, for the loser of a race, is how many steps had started when the race ended.
	lostAt              int
	finished, hasParent bool
}

// stepsFromHooks makes the steps of a run without a trace.
func (r *run) stepsFromHooks() {
	n := nesting{byIndex: map[int64]*hookStep{}}
	for _, h := range r.hooks {
		if h.call != nil {
			continue
		}
		step := n.byIndex[h.index]
		if step == nil {
			step = &hookStep{node: newStep(h.step, h.stepType), order: len(n.started)}
			step.parent = &r.root
			r.nodes = append(r.nodes, step.node)
			step.start = h.start()
			n.byIndex[h.index] = step
			n.started = append(n.started, step)
		}
		if h.finish && !step.finished {
			step.end = step.start + h.duration
			h.readValue()
			if got := h.returned; got != nil {
				step.output, step.finishReason, step.usage, step.tools = got.output, got.finishReason, got.usage, got.tools
			} else if step.kind == agentNode || step.stepType == "map" || step.stepType == "all" {
				// Only a missing value tells of a failure, and only these types always have one.
				step.failure = decode.Failure("", "")
			}
			n.finish(step, h.branches)
		}
	}
	for _, step := range slices.Backward(n.started) {
		if !step.finished {
			n.finish(step, nil)
		}
	}
}

func (n *nesting) finish(step *hookStep, branches []*int64) {
	step.finished = true
	if step.kind != agentNode {
		n.adoptOrphans(step)
		n.adoptBranches(step, branches)
	}
	if step.stepType == "race" {
		later := n.started[step.order+1:]
		for _, loser := range later[:min(len(later), lookback)] {
			if !loser.finished && !loser.hasParent {
				loser.parent, loser.hasParent, loser.lostAt = step.node, true, len(n.started)
				loser.repairs |= span.RepairParent
			}
		}
	}
	if !step.hasParent {
		n.orphans = append(n.orphans, step)
	}
}

func (n *nesting) adoptOrphans(step *hookStep) {
	from := len(n.orphans)
	for passed := 0; from > 0 && passed < lookback; from-- {
		orphan := n.orphans[from-1]
		if orphan.end != 0 && orphan.end+slack < step.start {
			break
		}
		// Steps of one name are rounds of a map or a loop. A loser runs beside whatever followed its race.
		sibling := orphan.name == step.name && orphan.stepType == step.stepType
		if orphan.order < step.order || sibling || step.lostAt > 0 && orphan.order >= step.lostAt {
			passed++
			continue
		}
		orphan.parent, orphan.hasParent = step.node, true
		orphan.repairs |= span.RepairParent
	}
	n.orphans = n.orphans[:from+len(slices.DeleteFunc(n.orphans[from:], func(s *hookStep) bool { return s.hasParent }))]
}

// adoptBranches takes the steps that a value names, which time alone can nest in each other.
func (n *nesting) adoptBranches(step *hookStep, branches []*int64) {
	for _, index := range branches {
		if branch := n.byIndex[*index]; branch != nil && branch.order > step.order && branch.hasParent {
			branch.parent = step.node
		}
	}
}
