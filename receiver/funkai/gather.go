package funkai

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"tracefixd/span"
)

// A hook's time is mostly within a moment of the time that the trace gives the same event, and always within slack.
const (
	moment = uint64(2 * time.Millisecond)
	slack  = uint64(time.Second)
)

// gatherer sorts records into runs: those of one request, or those that wait in one group.
type gatherer struct {
	// runs start with those that have been sent, which late records may still join.
	runs  []*run
	named map[string]*run
	// seen has the digests of hooks and of timed results. Times make those unique, so a second one is a repeat.
	seen map[span.ID]bool
	// steps, calls and usage are the hook lines and the usage records that name no run.
	steps, calls, usage []*record
	unowned             *run
}

// gather finds the runs of the records, without repeats. Some may be among sent.
func gather(records []*record, sent []*run) []*run {
	g := &gatherer{runs: sent, named: map[string]*run{}, seen: map[span.ID]bool{}}
	for _, r := range sent {
		g.named[r.runID] = r
		for _, h := range r.hooks {
			g.seen[h.digest] = true
		}
		if r.result.isTimed() {
			g.seen[r.result.digest] = true
		}
	}
	for _, rec := range records {
		g.add(rec)
	}
	// A run that has hooks by now has them from its sender, who has left none out.
	open := slices.DeleteFunc(slices.Clone(g.runs), func(r *run) bool { return r.sent == nil && len(r.hooks) > 0 })
	firstNew := len(g.runs)
	joinLateResults(open)
	open = slices.DeleteFunc(open, func(r *run) bool { return r.isGone })
	if len(g.steps) > 0 {
		g.joinSteps(open)
	}
	if len(g.calls) > 0 {
		g.joinCalls(slices.Concat(open, g.runs[firstNew:]))
	}
	g.joinUntimed(open, slices.DeleteFunc(slices.Clone(g.runs[firstNew:]), func(r *run) bool { return r.isAmbiguous }))
	g.runs = slices.DeleteFunc(g.runs, func(r *run) bool { return r.isGone })
	if len(g.usage) > 0 {
		g.joinUsage()
	}
	return g.runs
}

func (g *gatherer) add(rec *record) {
	switch {
	case rec.runID != "":
		if g.named[rec.runID] == nil {
			g.named[rec.runID] = g.newRun()
		}
		g.named[rec.runID].add(rec)
	case rec.kind == usageRecord:
		g.usage = append(g.usage, rec)
	case rec.kind != hookRecord:
		if !rec.result.isTimed() || g.isNew(rec.result.digest) {
			g.newRun().add(rec)
		}
	case !g.isNew(rec.hooks[0].digest):
	case rec.hooks[0].call == nil:
		g.steps = append(g.steps, rec)
	default:
		g.calls = append(g.calls, rec)
	}
}

func (g *gatherer) newRun() *run {
	r := &run{}
	g.runs = append(g.runs, r)
	return r
}

func (g *gatherer) isNew(digest span.ID) bool {
	isNew := !g.seen[digest]
	g.seen[digest] = true
	return isNew
}

// absorb moves the records of other into r.
func (r *run) absorb(other *run) {
	r.add(other.records...)
	r.isInDoubt, other.isGone = r.isInDoubt || other.isInDoubt, true
}

// joinUntimed gives the results of flows that threw their hooks, which have formed runs of their own.
func (g *gatherer) joinUntimed(open, hookRuns []*run) {
	untimed := slices.DeleteFunc(open, func(r *run) bool { return r.result == nil || r.result.isTimed() || len(r.hooks) > 0 })
	if len(untimed) == 0 {
		return
	}
	slices.SortFunc(hookRuns, func(a, b *run) int { return cmp.Compare(a.lastHookAt, b.lastHookAt) })
	var previous *run
	for i, r := range pairByOrder(hookRuns, untimed) {
		if r == nil || r.endedBefore(hookRuns[i].records[0]) {
			continue
		}
		r.absorb(hookRuns[i])
		if previous != nil && r.threwTogetherWith(previous) {
			previous.isAmbiguous, r.isAmbiguous = true, true
		}
		previous = r
	}
	// A result that found no hooks repeats an equal one that did.
	withHooks := map[span.ID]bool{}
	for _, r := range g.runs {
		if r.result != nil && len(r.hooks)+len(r.usage) > 0 {
			withHooks[r.result.digest] = true
		}
	}
	for _, r := range untimed {
		r.isGone = r.sent == nil && r.runID == "" && len(r.hooks)+len(r.usage) == 0 && withHooks[r.result.digest]
	}
}

// threwTogetherWith reports that only the order of two different results says whose each is: no hook came between them.
func (r *run) threwTogetherWith(earlier *run) bool {
	isBetween := func(at int) bool { return (at > earlier.resultAt) == (at < r.resultAt) }
	return r.result.digest != earlier.result.digest && !isBetween(r.lastHookAt) && !isBetween(earlier.lastHookAt)
}

// endedBefore reports a line that came, and happened, after the run's result was received. It begins the next run.
func (r *run) endedBefore(line *record) bool {
	return r.result.received != 0 && line.position > r.resultAt && line.hooks[0].at > r.result.received
}

// pairByOrder returns, for each of hookRuns, its run among untimed, or nil. Without a time, only the order can tell:
// if the numbers agree they pair in turn, and else a result takes the hooks that ended last before it, or the first.
func pairByOrder(hookRuns, untimed []*run) []*run {
	waiting := slices.DeleteFunc(slices.Clone(untimed), func(r *run) bool { return r.sent != nil })
	switch len(hookRuns) {
	case len(waiting):
		return waiting
	case len(untimed):
		return untimed
	}
	runs := make([]*run, len(hookRuns))
	for _, r := range waiting {
		after := sort.Search(len(hookRuns), func(i int) bool { return hookRuns[i].lastHookAt > r.position })
		at := max(after-1, 0)
		if at < len(runs) && runs[at] == nil {
			runs[at] = r
		}
	}
	return runs
}

// joinUsage gives each usage record that names no run to the run whose first record came last before it, or else to the
// first, unless only another has a call or a step of its size. Without a run of its workflow, it begins one.
func (g *gatherer) joinUsage() {
	var open []*run
	var lastSent, r *run
	bySize, byWorkflow := map[size][]*run{}, map[string]*run{}
	for _, r := range g.runs {
		for _, used := range r.sizes() {
			bySize[used] = append(bySize[used], r)
		}
		if r.sent == nil {
			open = append(open, r)
		} else {
			lastSent = r
		}
	}
	slices.SortStableFunc(open, func(a, b *run) int { return cmp.Compare(a.position, b.position) })
	if len(open) == 0 && lastSent != nil && lastSent.result != nil && len(lastSent.usage) == 0 {
		open, lastSent.isInDoubt = []*run{lastSent}, true // they may as well be the first records of the next run
	}
	for _, rec := range g.usage {
		c := rec.usage[0]
		var nearest *run
		if len(open) > 0 {
			nearest = open[max(sort.Search(len(open), func(i int) bool { return open[i].position > rec.position })-1, 0)]
		}
		same := bySize[sizeOf(&c.usage)]
		if len(same) > 0 && !slices.Contains(same[max(len(same)-lookback, 0):], nearest) {
			nearest = same[len(same)-1]
		}
		switch {
		case nearest != nil && (c.workflow == "" || cmp.Or(nearest.flow, c.workflow) == c.workflow):
			r = nearest
		case c.workflow == "" && r != nil: // it follows the record before it
		case byWorkflow[c.workflow] != nil:
			r = byWorkflow[c.workflow]
		case r == nil || r.flow != "":
			r = g.newRun()
		}
		r.flow = cmp.Or(r.flow, c.workflow)
		byWorkflow[r.flow] = r
		r.add(rec)
	}
}

// sizes returns those of the run's agent steps and model calls.
func (r *run) sizes() (sizes []size) {
	for _, step := range r.agentSteps() {
		sizes = append(sizes, sizeOf(&step.usage))
	}
	for _, c := range r.usage {
		sizes = append(sizes, sizeOf(&c.usage))
	}
	for _, h := range r.hooks {
		if h.call != nil {
			sizes = append(sizes, sizeOf(&h.call.usage))
		}
	}
	return sizes
}
