package funkai

import (
	"cmp"
	"iter"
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
	// isTaken says that it has its calls.
	isTaken bool
}

// wanted returns a period for each agent that has run in the step, and whose calls its usage does not show.
// A sub-agent runs between two of the step's own calls.
func (p period) wanted(step *node, own []*call) (all []period) {
	if len(own) == 0 {
		all = append(all, p)
	}
	for _, tool := range step.tools {
		agent, ok := strings.CutPrefix(tool.name, subAgentPrefix)
		if !ok {
			continue
		}
		during := period{run: p.run, start: p.start, end: p.end, agent: agent}
		if turn := int(tool.turn); turn >= 0 && turn < len(own) {
			during.end = own[turn].at
			if turn > 0 {
				during.start = own[turn-1].at
			}
		}
		all = append(all, during)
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
			finished, wanting = append(finished, during), append(wanting, during.wanted(step, own)...)
		case during.run.sent == nil:
			unfinished = append(unfinished, during)
		default: // it may never finish, and must not take the calls of all later runs
			whole = append(whole, during)
		}
	}
	for _, periods := range [...][]period{unfinished, finished, whole, withHooks} {
		slices.SortStableFunc(periods, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	}
	unclaimed := slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return c.claimed })
	for _, chain := range owners.giveChains(unclaimed, wanting, unfinished) {
		owners.give(g.unownedRun(), chain...)
	}

	var rest *run
	if len(withHooks) > 0 {
		rest = withHooks[0].run
	}
	for _, line := range g.calls {
		c := line.hooks[0].call
		r := cmp.Or(owners[c], runAt(unfinished, c.at))
		if r == nil && (areSeveralAt(finished, c.at) || runAt(finished, c.at) == nil && areSeveralAt(whole, c.at)) {
			r = g.unownedRun()
		}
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

// unownedRun returns the run for calls that fit several others. They are better in no run's figures than in the wrong one's.
func (g *gatherer) unownedRun() *run {
	if g.unowned == nil {
		g.unowned = g.newRun()
		g.unowned.isAmbiguous = true
	}
	return g.unowned
}

// giveChains gives the runs of agents to the periods that want one: those of failed steps, and of sub-agents.
// It returns those that fit periods of several flows' runs, where the choice would change a figure.
func (o callOwners) giveChains(calls []*call, wanting, unfinished []period) (ambiguous [][]*call) {
	all := chains(calls)
	slices.SortStableFunc(all, func(a, b []*call) int { return cmp.Compare(a[0].at, b[0].at) })
	slices.SortStableFunc(wanting, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	// What a chain takes can settle the choice for another.
	const rounds = 3
	for round := range rounds + 1 {
		for i, chain := range all {
			if chain[0].claimed {
				continue
			}
			fitting := periodsFor(chain, wanting)
			if len(fitting) == 0 {
				continue
			}
			p := fitting[0]
			isSure := !slices.ContainsFunc(fitting, func(other *period) bool { return other.run != p.run })
			if !isSure && round < rounds {
				continue
			}
			if !isSure && countAlike(all[i:min(i+lookback, len(all))], fitting) < len(fitting) {
				ambiguous = append(ambiguous, chain)
				continue
			}
			p.isTaken = true
			o.give(p.run, chain...)
			rival := runAt(unfinished, chain[0].at) // whose step may yet need the calls for its usage
			p.run.isInDoubt = p.run.isInDoubt || p.agent == "" && rival != nil && rival != p.run
		}
	}
	return ambiguous
}

// periodsFor returns the free periods that fit a chain best, in order of their starts.
// One that names its agent is better than one that does not, and best if it also ends with the chain.
func periodsFor(chain []*call, periods []period) (fitting []*period) {
	last, best := chain[len(chain)-1], 0
	end := sort.Search(len(periods), func(i int) bool { return periods[i].start > chain[0].at })
	for i := max(end-lookback, 0); i < end; i++ {
		p, rank := &periods[i], 0
		switch {
		case p.isTaken || last.at > p.end+moment || p.agent != "" && p.agent != last.agent:
			continue
		case p.agent != "" && p.end <= last.at+moment:
			rank = 2
		case p.agent != "":
			rank = 1
		}
		if rank > best {
			fitting, best = fitting[:0], rank
		}
		if rank == best {
			fitting = append(fitting, p)
		}
	}
	return fitting
}

// countAlike counts the free chains, from the first, that have its figures and begin within one of the periods.
func countAlike(all [][]*call, periods []*period) (count int) {
	end := slices.MaxFunc(periods, func(a, b *period) int { return cmp.Compare(a.end, b.end) }).end
	isSame := func(a, b *call) bool { return a.agent == b.agent && a.usage == b.usage }
	for _, chain := range all {
		if !chain[0].claimed && chain[0].at <= end+moment && slices.EqualFunc(chain, all[0], isSame) {
			count++
		}
	}
	return count
}

// runsAt yields the runs of the periods around a time, from the last to start.
func runsAt(periods []period, at uint64) iter.Seq[*run] {
	return func(yield func(*run) bool) {
		end := sort.Search(len(periods), func(i int) bool { return periods[i].start > at })
		for _, p := range slices.Backward(periods[max(end-lookback, 0):end]) {
			if at <= p.end+moment && !yield(p.run) {
				return
			}
		}
	}
}

// runAt returns the first that runsAt yields, or nil.
func runAt(periods []period, at uint64) *run {
	for r := range runsAt(periods, at) {
		return r
	}
	return nil
}

func areSeveralAt(periods []period, at uint64) bool {
	last := runAt(periods, at)
	for r := range runsAt(periods, at) {
		if r != last {
			return true
		}
	}
	return false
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
