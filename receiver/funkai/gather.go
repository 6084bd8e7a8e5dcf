package funkai

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"tracefixd/span"
)

// slack is how far a hook's time may be from the time that the trace gives the same moment.
const slack = uint64(time.Second)

// gatherer sorts records into runs: those of one request, or those that wait in one group.
type gatherer struct {
	// runs start with those that have been sent, which late records may still join.
	runs, sent []*run
	named      map[string]*run
	seen       map[span.ID]bool
	// series are the hook lines without a run id, a run each. events has the steps' events in the last.
	series [][]*record
	events map[stepEvent]bool
	// usage has the usage records that name no run.
	usage []*record
}

type stepEvent struct {
	index  int64
	finish bool
}

// gather finds the runs of the records and of sent, without repeats. Usage records that name no run are left to joinUsage.
func gather(records []*record, sent []*sentRun) *gatherer {
	g := &gatherer{named: map[string]*run{}, seen: map[span.ID]bool{}}
	for _, s := range sent {
		g.resume(s)
	}
	for _, rec := range records {
		switch {
		case rec.runID != "":
			g.runNamed(rec.runID).add(rec)
		case rec.kind == hookRecord:
			g.addHookLine(rec)
		case rec.kind == usageRecord:
			g.usage = append(g.usage, rec)
		case rec.result == nil || !rec.result.isTimed():
			g.newRun().add(rec)
		case g.isNew(rec.result.digest): // times make a result unique, and a repeat must not compete for its hooks
			g.newRun().add(rec)
		}
	}
	g.joinHookLines()
	return g
}

func (g *gatherer) newRun() *run {
	r := &run{}
	g.runs = append(g.runs, r)
	return r
}

// runNamed returns a new run for the empty id.
func (g *gatherer) runNamed(id string) *run {
	if id == "" {
		return g.newRun()
	}
	if g.named[id] == nil {
		g.named[id] = g.newRun()
	}
	return g.named[id]
}

// resume adds the run that takes what comes late for s.
func (g *gatherer) resume(s *sentRun) {
	r := g.runNamed(s.runID)
	r.sent, r.envelope, r.result = s, s.envelope, s.result
	g.sent = append(g.sent, r)
}

// sentWith returns the last sent run that has the digest, or nil.
func (g *gatherer) sentWith(digest span.ID) *run {
	for _, r := range slices.Backward(g.sent) {
		if r.sent.has(digest) {
			return r
		}
	}
	return nil
}

// isNew reports whether the digest of a bare hook line or a timed result comes for the first time.
func (g *gatherer) isNew(digest span.ID) bool {
	isNew := !g.seen[digest] && g.sentWith(digest) == nil
	g.seen[digest] = true
	return isNew
}

// addHookLine adds a line to the latest series. A step's index is unique in a run, so a second use starts the next.
func (g *gatherer) addHookLine(line *record) {
	h := line.hooks[0]
	if !g.isNew(h.digest) {
		return
	}
	event := stepEvent{h.index, h.finish}
	if len(g.series) == 0 || h.call == nil && g.events[event] {
		g.series = append(g.series, nil)
		g.events = map[stepEvent]bool{}
	}
	if h.call == nil {
		g.events[event] = true
	}
	last := &g.series[len(g.series)-1]
	*last = append(*last, line)
}

// joinHookLines gives each series to its result's run, or makes it a run of its own.
func (g *gatherer) joinHookLines() {
	timed, untimed := g.runsOpenToHooks()
	var unmatched [][]*record
	for _, series := range g.series {
		if !slices.ContainsFunc(series, func(line *record) bool { return line.hooks[0].call == nil }) {
			series = slices.DeleteFunc(series, timed.takeCall)
		} else if r := timed.matching(series); r != nil {
			r.add(series...)
			continue
		}
		if len(series) > 0 {
			unmatched = append(unmatched, series)
		}
	}
	for i, r := range pairByOrder(unmatched, untimed) {
		if r == nil || r.endedBefore(unmatched[i][0]) {
			r = g.newRun()
		}
		r.add(unmatched[i]...)
	}
	// A result that found no hooks repeats an equal one that did.
	withHooks := map[span.ID]bool{}
	for _, r := range g.runs {
		if r.result != nil && len(r.hooks) > 0 {
			withHooks[r.result.digest] = true
		}
	}
	repeats := map[*run]bool{}
	for _, r := range untimed {
		isLone := r.sent == nil && r.runID == "" && len(r.hooks) == 0
		repeats[r] = isLone && (withHooks[r.result.digest] || g.sentWith(r.result.digest) != nil)
	}
	g.runs = slices.DeleteFunc(g.runs, func(r *run) bool { return repeats[r] })
}

// endedBefore reports a line that came, and happened, after the run's result was received. It begins the next run.
func (r *run) endedBefore(line *record) bool {
	return r.result.received != 0 && line.position > r.resultAt && line.hooks[0].at > r.result.received
}

// pairByOrder returns the run of each series, or nil. A flow that throws returns no time, so only the order can tell:
// if the numbers agree they pair in turn, and else a result takes the series that began last before it, or the first.
func pairByOrder(series [][]*record, untimed []*run) []*run {
	waiting := slices.DeleteFunc(slices.Clone(untimed), func(r *run) bool { return r.sent != nil })
	switch len(series) {
	case len(waiting):
		return waiting
	case len(untimed):
		return untimed
	}
	runs := make([]*run, len(series))
	for _, r := range waiting {
		after := sort.Search(len(series), func(i int) bool { return series[i][0].position > r.position })
		if at := max(after-1, 0); at < len(runs) && runs[at] == nil {
			runs[at] = r
		}
	}
	return runs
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

func (g *gatherer) runsOpenToHooks() (timed timedRuns, untimed []*run) {
	for _, r := range g.runs {
		switch {
		case len(r.hooks) > 0:
		case r.result != nil && r.result.isTimed():
			timed = append(timed, newTimedRun(r))
		case r.result != nil:
			untimed = append(untimed, r)
		case r.sent != nil: // it has had hooks, but a model call may be late
			timed = append(timed, timedRun{run: r, start: r.start, end: r.end})
		}
	}
	slices.SortStableFunc(timed, func(a, b timedRun) int { return cmp.Compare(a.start, b.start) })
	return timed, untimed
}

func newTimedRun(r *run) timedRun {
	t := timedRun{run: r, firstSteps: map[string]bool{}}
	for _, step := range r.result.steps {
		if step.start != 0 {
			t.start = min(cmp.Or(t.start, step.start), step.start)
			t.end = max(t.end, step.start, step.end)
		}
	}
	for _, step := range r.result.steps {
		if step.start == t.start {
			t.firstSteps[step.name] = true
		}
	}
	return t
}

// startedBy returns the last runs that had started at a time.
func (runs timedRuns) startedBy(at uint64) timedRuns {
	end, _ := slices.BinarySearchFunc(runs, at+1, func(r timedRun, at uint64) int { return cmp.Compare(r.start, at) })
	return runs[max(end-lookback, 0):end]
}

// matching finds the run without hooks that has the first step of the series at the nearest time.
func (runs timedRuns) matching(series []*record) (nearest *run) {
	var first *hook
	for _, line := range series {
		if h := line.hooks[0]; h.call == nil && (first == nil || h.index < first.index) {
			first = h
		}
	}
	start := first.at - min(first.duration, first.at)
	least := slack
	for _, r := range runs.startedBy(start + slack) {
		distance := max(r.start, start) - min(r.start, start)
		if distance < least && len(r.hooks) == 0 && r.firstSteps[first.step] {
			nearest, least = r.run, distance
		}
	}
	return nearest
}

// takeCall gives an agent's hook line to the run that was going on at its time, and reports whether there was one.
func (runs timedRuns) takeCall(line *record) bool {
	at := line.hooks[0].at
	for _, late := range [...]uint64{0, slack} {
		for _, r := range slices.Backward(runs.startedBy(at - 1)) {
			if at <= r.end+late {
				r.add(line)
				return true
			}
		}
	}
	return false
}

// joinUsage gives each usage record that names no run to the run whose first record came last before it, or else
// to the first run. A record of another workflow than that run's, or without any run, joins its workflow's own.
func (g *gatherer) joinUsage() {
	open := slices.DeleteFunc(slices.Clone(g.runs), func(r *run) bool { return r.sent != nil })
	slices.SortStableFunc(open, func(a, b *run) int { return cmp.Compare(a.position, b.position) })
	byWorkflow := map[string]*run{}
	var r *run
	for _, rec := range g.usage {
		c := rec.usage[0]
		after := sort.Search(len(open), func(i int) bool { return open[i].position > rec.position })
		var nearest *run
		if len(open) > 0 {
			nearest = open[max(after-1, 0)]
		}
		switch sent := g.sentWith(sizeDigest(&c.usage)); {
		case sent != nil && after == 0:
			sent.add(rec)
			continue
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
