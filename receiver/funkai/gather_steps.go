package funkai

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A step's hook line does not name its run, and runs may overlap. A result has its steps' times, and takes
// the lines that fit them. The other lines form runs by their indexes, which count up within a run.

// sighting is the start or the finish of a step: as a hook has it, or as a result has it and so expects a hook.
type sighting struct {
	step string
	// phase is 0 for the start, and 1 for the finish.
	phase int
	// at is when it happened, and start when the step began.
	at, start uint64
	// run is nil while a line has none.
	run  *run
	hook *hook
}

func (h *hook) start() uint64 { return h.at - min(h.duration, h.at-1) }

func (h *hook) sighting(r *run) *sighting {
	s := &sighting{step: h.step, at: h.at, start: h.start(), run: r, hook: h}
	if h.finish {
		s.phase = 1
	}
	return s
}

func distance(a, b uint64) uint64 { return max(a, b) - min(a, b) }

// joinSteps gives the lines to open runs, or to new ones.
func (g *gatherer) joinSteps(open []*run) {
	var lines, sent, expected []*sighting
	for _, line := range g.steps {
		lines = append(lines, line.hooks[0].sighting(nil))
	}
	for _, r := range open {
		sent, expected = append(sent, r.hookSightings()...), append(expected, r.expectedSightings()...)
	}
	at, start := func(s *sighting) uint64 { return s.at }, func(s *sighting) uint64 { return s.start }
	free := func() []*sighting {
		return slices.DeleteFunc(slices.Clone(lines), func(line *sighting) bool { return line.run != nil })
	}
	take := func(step, line *sighting) { line.run = step.run }
	expected = match(expected, free(), at, 0, take)
	expected = match(expected, free(), at, moment, take)
	// Runs side by side can have equal lines, of which all but one have been dropped as repeats.
	expected = match(expected, slices.Concat(lines, sent), at, moment, func(step, line *sighting) {
		if line.run != step.run {
			step.run.borrowed = append(step.run.borrowed, line.hook)
		}
	})
	match(expected, free(), start, slack, take)
	if len(free()) > 0 {
		g.formRuns(append(sent, lines...))
	}
	for i, line := range lines {
		line.run.add(g.steps[i])
	}
}

// joinLateResults gives a result to the run that has left with the hooks of its steps.
func joinLateResults(open []*run) {
	var lines, expected []*sighting
	for _, r := range open {
		if r.sent != nil && r.result == nil {
			lines = append(lines, r.hookSightings()...)
		} else if r.sent == nil && len(lines) > 0 {
			expected = append(expected, r.expectedSightings()...)
		}
	}
	match(expected, lines, func(s *sighting) uint64 { return s.at }, moment, func(step, line *sighting) {
		if line.run.result == nil && !step.run.isGone {
			line.run.absorb(step.run)
		}
	})
}

func (r *run) hookSightings() (all []*sighting) {
	for _, h := range r.hooks {
		if h.call == nil {
			all = append(all, h.sighting(r))
		}
	}
	return all
}

// expectedSightings returns those of the result's steps, unless the run has all their hooks.
func (r *run) expectedSightings() (all []*sighting) {
	n := r.countHooks()
	if !r.result.isTimed() || n.starts+n.finishes > 0 && !r.lacksSteps(n) {
		return nil
	}
	for _, step := range r.result.steps {
		all = append(all,
			&sighting{step: step.name, at: step.start, start: step.start, run: r},
			&sighting{step: step.name, phase: 1, at: step.end, start: step.start, run: r})
	}
	return all
}

// match pairs the sightings of one event whose times are within tolerance, and returns the steps that got no line.
func match(
	steps, lines []*sighting, time func(*sighting) uint64, tolerance uint64, pair func(step, line *sighting),
) (rest []*sighting) {
	byEvent := func(a, b *sighting) int {
		return cmp.Or(strings.Compare(a.step, b.step), cmp.Compare(a.phase, b.phase))
	}
	byTime := func(a, b *sighting) int { return cmp.Or(byEvent(a, b), cmp.Compare(time(a), time(b))) }
	slices.SortStableFunc(steps, byTime)
	slices.SortStableFunc(lines, byTime)
	for _, step := range steps {
		fits := func() bool { return byEvent(step, lines[0]) == 0 && distance(time(step), time(lines[0])) <= tolerance }
		for len(lines) > 0 && !fits() && byTime(lines[0], step) < 0 {
			lines = lines[1:]
		}
		if len(lines) == 0 || !fits() {
			rest = append(rest, step)
			continue
		}
		pair(step, lines[0])
		lines = lines[1:]
	}
	return rest
}

type stepEvent struct {
	index  int64
	finish bool
}

// series is the step events of a run so far.
type series struct {
	run    *run
	events map[stepEvent]bool
	last   uint64
}

// expectation says that a series awaits an event. start is that of the event's step, if it is known.
type expectation struct {
	*series
	start uint64
}

type expectations map[stepEvent][]expectation

func (e expectations) add(event stepEvent, s *series, start uint64) {
	if !s.events[event] {
		e[event] = append(e[event], expectation{s, start})
	}
}

// take returns the series that awaits the line's event, or nil. For a line without a run, that is the nearest in time.
func (e expectations) take(event stepEvent, line *sighting) (nearest *series) {
	all, least, at := e[event], uint64(math.MaxUint64), 0
	for i := len(all) - 1; i >= max(len(all)-lookback, 0) && least > 0; i-- {
		gap := distance(line.start, cmp.Or(all[i].start, all[i].last))
		if gap < least && (line.run == nil || line.run == all[i].run) {
			nearest, least, at = all[i].series, gap, i
		}
	}
	if nearest != nil {
		e[event] = slices.Delete(all, at, at+1)
	}
	return nearest
}

// formRuns gives each line without a run to the one that has just had the event before it, or to a new one.
func (g *gatherer) formRuns(lines []*sighting) {
	slices.SortStableFunc(lines, func(a, b *sighting) int { return cmp.Compare(a.at, b.at) })
	byRun, expected := map[*run]*series{}, expectations{}
	var latest *series
	for _, line := range lines {
		event := stepEvent{line.hook.index, line.hook.finish}
		s := cmp.Or(expected.take(event, line), byRun[line.run])
		// Without the event before it, as when that was lost, a line continues the latest run if it can.
		if s == nil && line.run == nil && latest != nil && !latest.events[event] && event != (stepEvent{}) {
			s = latest
		}
		if s == nil {
			s = &series{run: line.run, events: map[stepEvent]bool{}}
			if s.run == nil {
				s.run, latest = g.newRun(), s
			}
			byRun[s.run] = s
		}
		line.run, s.events[event], s.last = s.run, true, line.at
		if !event.finish {
			expected.add(stepEvent{event.index, true}, s, line.at)
		}
		if !event.finish || !s.events[stepEvent{index: event.index}] { // some senders leave the starts out
			expected.add(stepEvent{event.index + 1, event.finish}, s, 0)
		}
	}
}
