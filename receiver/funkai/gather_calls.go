package funkai

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
)

// An agent's hook line names neither its run nor its step. As within a run, a step
// takes the calls that add up to its usage, and the other calls are placed by time.

// running is the end of a step whose finish has not come.
const running = math.MaxUint64 - 2*slack

// period is a time in which calls may be a run's.
type period struct {
	run        *run
	start, end uint64
	// agent is the name that those calls must have, or empty.
	agent string
}

// wanted returns a period for each agent that has run in the step, and whose calls its usage does not show.
func (p period) wanted(step *node, hasOwnCalls bool) (all []period) {
	if !hasOwnCalls {
		all = append(all, p)
	}
	for _, tool := range step.tools {
		if agent, ok := strings.CutPrefix(tool.name, subAgentPrefix); ok {
			all = append(all, period{p.run, p.start, p.end, agent})
		}
	}
	return all
}

// callOwners has the run of each call, once that is known.
type callOwners map[*call]*run

func (o callOwners) give(r *run, calls ...*call) {
	for _, c := range calls {
		o[c], c.claimed = cmp.Or(o[c], r), true
	}
}

// joinCalls gives the lines to open runs. Those that fit none form one of their own.
func (g *gatherer) joinCalls(open []*run) {
	owners := callOwners{}
	var calls []*call
	var steps []*node
	stepRuns, hasStepHooks := map[*node]*run{}, map[*run]bool{}
	var whole, withHooks []period
	for _, r := range open {
		for _, h := range r.hooks {
			if h.call == nil {
				hasStepHooks[r] = true
			} else { // or a sent run's step would look for its calls among the others'
				calls, owners[h.call] = append(calls, h.call), r
			}
		}
		for _, step := range r.agentSteps() {
			steps, stepRuns[step] = append(steps, step), r
		}
		start, end := r.times()
		whole = append(whole, period{run: r, start: start, end: end})
		if r.sent == nil && len(r.hooks) > 0 {
			withHooks = append(withHooks, period{run: r, start: start, end: running})
		}
	}
	for _, line := range g.calls {
		calls = append(calls, line.hooks[0].call)
	}
	slices.SortStableFunc(calls, func(a, b *call) int { return cmp.Compare(a.at, b.at) })
	slices.SortStableFunc(steps, func(a, b *node) int { return cmp.Compare(a.end, b.end) })

	var unfinished, finished, wanting []period
	for _, step := range steps {
		during := period{run: stepRuns[step], start: step.start, end: step.end}
		own := callsAddingUpTo(step, calls, slices.All)
		owners.give(during.run, own...)
		switch {
		case step.end != running:
			finished, wanting = append(finished, during), append(wanting, during.wanted(step, len(own) > 0)...)
		case during.run.sent == nil:
			unfinished = append(unfinished, during)
		default: // it may never finish, and must not take the calls of all later runs
			whole = append(whole, during)
		}
	}
	for _, periods := range [...][]period{unfinished, finished, whole, withHooks} {
		slices.SortStableFunc(periods, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	}
	owners.giveChains(slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return c.claimed }), wanting, unfinished)

	var rest *run
	if len(withHooks) > 0 {
		rest = withHooks[0].run
	}
	for _, line := range g.calls {
		c := line.hooks[0].call
		r := cmp.Or(owners[c], runAt(unfinished, c.at))
		if r == nil {
			r = cmp.Or(runAt(finished, c.at), runAt(whole, c.at), runAt(withHooks, c.at), rest)
			if r == nil {
				rest = g.newRun()
				r = rest
			}
			// Without the hooks of steps, nothing shows another run that is going on.
			r.isInDoubt = r.isInDoubt || r.result != nil && !hasStepHooks[r]
		}
		r.add(line)
	}
	for _, c := range calls {
		c.claimed = false
	}
}

// giveChains gives each period the first of the agents' runs that lie within it: that of a failed step, or a sub-agent's.
func (o callOwners) giveChains(calls []*call, wanting, unfinished []period) {
	all := chains(calls)
	slices.SortStableFunc(all, func(a, b []*call) int { return cmp.Compare(a[0].at, b[0].at) })
	for _, named := range [...]bool{true, false} {
		for _, p := range wanting {
			if named != (p.agent != "") {
				continue
			}
			from := sort.Search(len(all), func(i int) bool { return all[i][0].at >= p.start })
			at := slices.IndexFunc(all[from:min(from+lookback, len(all))], func(chain []*call) bool {
				return !chain[0].claimed && chain[len(chain)-1].at <= p.end+moment && (!named || chain[0].agent == p.agent)
			})
			if at < 0 {
				continue
			}
			chain := all[from+at]
			o.give(p.run, chain...)
			rival := runAt(unfinished, chain[0].at) // whose step may yet need the calls for its usage
			p.run.isInDoubt = p.run.isInDoubt || !named && rival != nil && rival != p.run
		}
	}
}

// runAt returns the run of the last period to start of those around a time, or nil.
func runAt(periods []period, at uint64) *run {
	end := sort.Search(len(periods), func(i int) bool { return periods[i].start > at })
	for _, p := range slices.Backward(periods[max(end-lookback, 0):end]) {
		if at <= p.end+moment {
			return p.run
		}
	}
	return nil
}

// agentSteps returns those of the result, or else those of the hooks.
func (r *run) agentSteps() []*node {
	steps := &run{}
	if r.result.isTimed() {
		steps.nodes = slices.Clone(r.result.steps)
	} else {
		steps.hooks = slices.Clone(r.hooks)
		steps.sortHooks()
		steps.stepsFromHooks()
		for _, step := range steps.nodes {
			step.end = cmp.Or(step.end, running)
		}
	}
	return slices.DeleteFunc(steps.nodes, func(n *node) bool { return n.kind != agentNode })
}

// times returns the first and the last time in the run's result and hooks, or zeros.
func (r *run) times() (first, last uint64) {
	var all interval
	if r.result != nil {
		for _, step := range r.result.steps {
			all.include(step.start)
			all.include(step.end)
		}
	}
	for _, h := range r.hooks {
		all.include(h.start())
		all.include(h.at)
	}
	return all.first, all.last
}
