package funkai

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// slack is how far a hook's time may be from the time that the trace gives the same moment.
const slack = uint64(time.Second)

// body sorts the records of one input into runs.
type body struct {
	sink       decode.Sink
	understood bool
	refusal    error // why the body is refused if nothing is understood

	runs    []*run
	named   map[string]*run
	results map[span.ID]bool
	// entries is the run of the trace entries that came without a result.
	entries *run
	// groups are the hook lines without a run id, a run each. seen has the steps' events in the last.
	groups [][]hook
	seen   map[stepEvent]bool
	// records came outside any envelope.
	records []*call
}

type stepEvent struct {
	index  int64
	finish bool
}

func (b *body) newRun(id string, position int) *run {
	r := b.named[id]
	if r == nil {
		r = &run{id: id, position: position}
		b.runs = append(b.runs, r)
	}
	if id != "" {
		b.named[id] = r
	}
	return r
}

// readBareHook adds a line to the run that it names, or else to the latest. A step's index is unique in a run, so a repeat starts the next.
func (b *body) readBareHook(position int, line *fields) {
	h, ok := b.readHook(position, line, &b.records)
	if !ok {
		return
	}
	if line.has(fieldRunID) {
		r := b.newRun(line[fieldRunID].String(), position)
		r.hooks = append(r.hooks, h)
		return
	}
	event := stepEvent{h.index, h.finish}
	if len(b.groups) == 0 || h.call == nil && b.seen[event] {
		b.groups, b.seen = append(b.groups, nil), map[stepEvent]bool{}
	}
	if h.call == nil {
		b.seen[event] = true
	}
	last := &b.groups[len(b.groups)-1]
	*last = append(*last, h)
}

// gather gives the bare hook lines and usage records to their runs, and returns all runs.
func (b *body) gather() []*run {
	timed, untimed := b.runsWithoutHooks()
	var unmatched [][]hook
	for _, group := range distinctGroups(b.groups) {
		if !slices.ContainsFunc(group, func(h hook) bool { return h.call == nil }) {
			group = timed.takeCalls(group)
		} else if r := timed.matching(group); r != nil {
			r.hooks, group = group, nil
		}
		if len(group) > 0 {
			unmatched = append(unmatched, group)
		}
	}
	// A flow that throws returns no time, so only the order can pair it with its hooks.
	for i, group := range unmatched {
		if len(unmatched) == len(untimed) {
			untimed[i].hooks = group
		} else {
			b.newRun("", group[0].position).hooks = group
		}
	}
	b.gatherRecords()
	return b.runs
}

// distinctGroups drops the runs whose lines were sent twice.
func distinctGroups(groups [][]hook) [][]hook {
	if len(groups) < 2 {
		return groups
	}
	seen := map[span.ID]bool{}
	return slices.DeleteFunc(groups, func(group []hook) bool {
		var id span.ID
		for _, h := range group {
			id = decode.HashID(string(id[:]), strconv.FormatUint(h.at, 10), h.step, h.value.Raw)
		}
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

// timedRun is a run whose result has a trace.
type timedRun struct {
	*run
	start, end uint64
	// firstSteps has the steps that started first.
	firstSteps map[string]bool
}

// timedRuns are in order of start.
type timedRuns []timedRun

func (b *body) runsWithoutHooks() (timed timedRuns, untimed []*run) {
	for _, r := range b.runs {
		if len(r.hooks) > 0 {
			continue
		}
		t := timedRun{run: r, firstSteps: map[string]bool{}}
		for _, step := range r.nodes {
			if step.start != 0 {
				t.start, t.end = min(cmp.Or(t.start, step.start), step.start), max(t.end, step.start, step.end)
			}
		}
		for _, step := range r.nodes {
			if step.start == t.start {
				t.firstSteps[step.name] = true
			}
		}
		if t.start != 0 {
			timed = append(timed, t)
		} else if r.hasResult {
			untimed = append(untimed, r)
		}
	}
	slices.SortStableFunc(timed, func(a, b timedRun) int { return cmp.Compare(a.start, b.start) })
	return timed, untimed
}

// startedBy returns the last runs that had started at a time.
func (runs timedRuns) startedBy(at uint64) timedRuns {
	end, _ := slices.BinarySearchFunc(runs, at+1, func(r timedRun, at uint64) int { return cmp.Compare(r.start, at) })
	return runs[max(end-lookback, 0):end]
}

// matching finds the run without hooks that has the group's first step at the nearest time.
func (runs timedRuns) matching(group []hook) (nearest *run) {
	var first *hook
	for i := range group {
		if h := &group[i]; h.call == nil && (first == nil || h.index < first.index) {
			first = h
		}
	}
	start, least := first.at-min(first.duration, first.at), slack
	for _, r := range runs.startedBy(start + slack) {
		distance := max(r.start, start) - min(r.start, start)
		if distance < least && len(r.hooks) == 0 && r.firstSteps[first.step] {
			nearest, least = r.run, distance
		}
	}
	return nearest
}

// takeCalls gives each of an agent's hook lines to the run that was going on at its time, and returns the rest.
func (runs timedRuns) takeCalls(group []hook) []hook {
	return slices.DeleteFunc(group, func(h hook) bool {
		for _, late := range [...]uint64{0, slack} {
			for _, r := range slices.Backward(runs.startedBy(h.at - 1)) {
				if h.at <= r.end+late {
					r.hooks = append(r.hooks, h)
					return true
				}
			}
		}
		return false
	})
}

// gatherRecords gives bare usage records to the body's only run, or makes a run of each workflow's.
func (b *body) gatherRecords() {
	if len(b.records) == 0 {
		return
	}
	runs := b.runs
	byWorkflow := map[string]*run{}
	var r *run
	for _, c := range b.records {
		switch {
		case len(runs) > 1:
			b.sink.Reject(c.position, "the input has several runs, so a usage record must be in its run's envelope")
			continue
		case c.workflow == "" && r != nil: // it follows the record before it
		case byWorkflow[c.workflow] != nil:
			r = byWorkflow[c.workflow]
		case r != nil && r.root.name == "":
		case len(runs) == 1 && (c.workflow == "" || cmp.Or(runs[0].root.name, c.workflow) == c.workflow):
			r = runs[0]
		default:
			r = b.newRun("", c.position)
		}
		r.root.name = cmp.Or(r.root.name, c.workflow)
		byWorkflow[r.root.name], r.records = r, append(r.records, c)
	}
}
