package funkai

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// lookback bounds every search among neighbours in time, so that wide runs take linear time.
const lookback = 1024

// hook is one hook line: a step's start or finish, or a model call.
type hook struct {
	position int
	at       uint64
	call     *call

	finish         bool
	index          int64
	step, stepType string
	duration       uint64
	value          decode.Record
}

// readHook reads a line or a bare event. A model call without a time is no more than a usage record, and goes to records.
func (b *body) readHook(position int, line *fields, records *[]*call) (h hook, ok bool) {
	event := line
	if line.has(fieldEvent) {
		event = &fields{}
		event.read(line[fieldEvent])
	}
	h = hook{position: position, at: decode.Time(line[fieldAt])}
	switch {
	case event.has(fieldStepID):
		h.call = readCall(position, event, h.at)
		if h.at == 0 {
			*records = append(*records, h.call)
		}
		return h, h.at != 0
	case !event[fieldStep].IsObject():
		b.sink.Reject(position, "the hook is none of flow.onStepStart, flow.onStepFinish and agent.onStepFinish")
		return h, false
	case h.at == 0:
		b.sink.Reject(position, `a step's hook event needs its time: {"hook": ..., "at": Date.now(), "event": ...}`)
		return h, false
	}
	names := [...]string{"id", "index", "type"}
	var step [len(names)]decode.Record
	decode.Fields(event[fieldStep], names[:], step[:])
	h.step, h.index, h.stepType = step[0].String(), step[1].Int(), step[2].Str
	h.finish, h.duration, h.value = event.has(fieldDuration), nanos(event[fieldDuration]), event[fieldResult]
	return h, true
}

func readCall(position int, event *fields, at uint64) *call {
	c := &call{position: position, at: at, agent: event[fieldStepID].Str, usage: readUsage(event[fieldUsage])}
	if colon := strings.LastIndexByte(c.agent, ':'); colon >= 0 {
		if turn, err := strconv.ParseInt(c.agent[colon+1:], 10, 64); err == nil {
			c.agent, c.turn = c.agent[:colon], turn
		}
	}
	forEach(event[fieldToolCalls], func(tool decode.Record) { c.tools = append(c.tools, decode.Field(tool, "toolName").Str) })
	return c
}

// sortHooks puts the hooks in order of time, and returns their model calls.
func (r *run) sortHooks() (calls []*call) {
	slices.SortStableFunc(r.hooks, func(a, b hook) int { return cmp.Compare(a.at, b.at) })
	for i := range r.hooks {
		if c := r.hooks[i].call; c != nil {
			c.hook, calls = i+1, append(calls, c)
		}
	}
	return calls
}

// nesting works out the steps' parents, which hooks do not name. A step goes
// under the first step to finish of those that were running all through it.
type nesting struct {
	run     *run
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
	lostAt         int
	finished, held bool
}

// stepsFromHooks makes the steps of a run without a trace.
func (r *run) stepsFromHooks() {
	n := nesting{run: r, byIndex: map[int64]*hookStep{}}
	for i := range r.hooks {
		h := &r.hooks[i]
		if h.call != nil {
			continue
		}
		step := n.byIndex[h.index]
		if step == nil {
			step = &hookStep{node: r.addStep(&r.root, h.step, h.stepType), order: len(n.started)}
			step.start = h.at - min(h.duration, h.at-1)
			n.byIndex[h.index], n.started = step, append(n.started, step)
		}
		if h.finish && !step.finished {
			step.end = step.start + h.duration
			step.readValue(h.value)
			// Only a missing value tells of a failure, and only these types always have one.
			if !h.value.Exists() && (step.kind == agentNode || step.stepType == "map" || step.stepType == "all") {
				step.failure = &failure{}
			}
			n.finish(step, h.value)
		}
	}
	for _, step := range slices.Backward(n.started) {
		if !step.finished {
			n.finish(step, decode.Record{})
		}
	}
}

func (n *nesting) finish(step *hookStep, value decode.Record) {
	step.finished = true
	if step.kind != agentNode {
		n.adoptOrphans(step)
		n.adoptNamed(step, value)
	}
	if step.stepType == "race" {
		later := n.started[step.order+1:]
		for _, loser := range later[:min(len(later), lookback)] {
			if !loser.finished && !loser.held {
				loser.parent, loser.held, loser.lostAt = step.node, true, len(n.started)
				loser.repairs |= span.RepairParent
			}
		}
	}
	if !step.held {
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
		if orphan.order < step.order || orphan.name == step.name && orphan.stepType == step.stepType || step.lostAt > 0 && orphan.order >= step.lostAt {
			passed++
			continue
		}
		orphan.parent, orphan.held = step.node, true
		orphan.repairs |= span.RepairParent
	}
	n.orphans = n.orphans[:from+len(slices.DeleteFunc(n.orphans[from:], func(s *hookStep) bool { return s.held }))]
}

// adoptNamed takes the branches that the value of an all or a race names, which time alone can nest in each other.
func (n *nesting) adoptNamed(step *hookStep, value decode.Record) {
	adopt := func(outcome decode.Record) {
		if index := outcome.Get("step.index"); index.Exists() {
			if branch := n.byIndex[index.Int()]; branch != nil && branch.order > step.order && branch.held {
				branch.parent = step.node
			}
		}
	}
	switch step.stepType {
	case "all", "map":
		forEach(value, adopt)
	case "race":
		adopt(value)
	}
}
