package funkai

import (
	"cmp"
	"slices"

	"tracefixd/span"
)

// This file judges whether more records of a run are to be expected.

// hookCount sums up a run's hooks.
type hookCount struct {
	starts, finishes, calls int
	// hasFirst says that an event of the run's first step is there.
	hasFirst bool
}

func (r *run) countHooks() (n hookCount) {
	for _, h := range slices.Concat(r.hooks, r.borrowed) {
		switch {
		case h.call != nil:
			n.calls++
		case h.finish:
			n.finishes++
		default:
			n.starts++
		}
		n.hasFirst = n.hasFirst || h.call == nil && h.index == 0
	}
	return n
}

// firstWait is when the Mender should look at a run of which one request has brought r.
// It does not look after every hook line, or a long run would be read again for each.
func (r *run) firstWait() span.Wait {
	n := r.countHooks()
	if r.result != nil || n.hasFirst && n.starts <= n.finishes && len(r.hooks) > 1 {
		return span.WaitMoment
	}
	return span.WaitHold
}

// wait is how long after its last record the run leaves. forHooks is the wait of a result that has come without any.
func (r *run) wait(forHooks span.Wait) span.Wait {
	switch {
	case r.isAmbiguous && r.result == nil:
		return span.WaitHold
	case r.result == nil && r.end == 0, r.lacksHooks():
		return span.WaitRemember
	case r.result == nil, r.isInDoubt:
		return span.WaitHold
	case r.sent != nil && !r.sent.isElsewhere, !r.lacksCalls():
		return span.WaitMoment
	case len(r.hooks) == 0 && (r.runID == "" || r.end != 0):
		return forHooks
	}
	return span.WaitHold
}

// lacksSteps reports whether the hooks tell of some of the result's steps, but not of all.
func (r *run) lacksSteps(n hookCount) bool {
	if !r.result.isTimed() || n.starts+n.finishes == 0 {
		return false
	}
	finished := 0
	for _, step := range r.result.steps {
		if step.end != 0 {
			finished++
		}
	}
	return n.finishes < finished || n.starts > 0 && n.starts < len(r.result.steps)
}

// lacksCalls reports whether the result tells of an agent whose model calls no hook has brought.
// The result of a flow that threw has no steps, so only the hooks of those can tell.
func (r *run) lacksCalls() bool {
	steps := r.result.steps
	if len(steps) == 0 {
		if len(r.hooks) == 0 {
			return !r.result.failure.IsEmpty()
		}
		steps = r.agentSteps()
	}
	var calls []*call
	for _, h := range r.hooks {
		if h.call != nil {
			calls = append(calls, new(*h.call))
		}
	}
	slices.SortStableFunc(calls, func(a, b *call) int { return cmp.Compare(a.at, b.at) })
	// A step that failed may have made no call. Where records are sent as they happen, its calls precede the result.
	isLive, wanted := len(r.hooks) > 0 && r.resultCameLast(), 0
	for _, step := range steps {
		if step.kind != agentNode {
			continue
		}
		own := callsAddingUpTo(step, calls, slices.All)
		for _, c := range own {
			c.claimed = true
		}
		if len(own) == 0 && sizeOf(&step.usage) != (size{}) {
			return true
		}
		wanted += len(period{}.wanted(step, own))
		if len(own) == 0 && isLive {
			wanted--
		}
	}
	return wanted > len(chains(slices.DeleteFunc(calls, func(c *call) bool { return c.claimed })))
}

// resultCameLast reports whether the result follows all hooks, as it does where each record is sent when it happens.
func (r *run) resultCameLast() bool { return r.resultAt >= r.lastHookAt }

// lacksHooks reports whether some of the steps' hooks have come, and others are still to come.
func (r *run) lacksHooks() bool {
	n := r.countHooks()
	switch {
	case r.result == nil || len(r.hooks) == 0:
		return n.starts > n.finishes
	case r.result.isTimed() && n.starts+n.finishes > 0:
		return r.lacksSteps(n)
	}
	return !r.resultCameLast() && n.starts > n.finishes
}

// isComplete reports whether the records of one request are all of their run, so that it need not wait a moment.
func (r *run) isComplete() bool {
	if r.result == nil || r.isInDoubt {
		return false
	}
	n := r.countHooks()
	switch {
	case len(r.usage) > 0 && len(r.usage) < n.calls, r.lacksSteps(n):
		return false
	case !r.result.isTimed():
		return len(r.hooks) > 0 && r.resultCameLast() && n.starts == n.finishes && (n.hasFirst || r.end != 0) && !r.lacksCalls()
	}
	return !r.lacksCalls()
}

// isOneEnvelope reports whether the run came in one envelope that no other record can add to.
// Without a run id, that is any with hooks or usage records. With one, it must have a result, hooks and an end.
func (r *run) isOneEnvelope() bool {
	if len(r.records) != 1 || r.records[0].kind == hookRecord || r.records[0].kind == usageRecord {
		return false
	}
	if r.runID == "" {
		return r.records[0].listsHooks || len(r.usage) > 0 || r.result == nil
	}
	return r.end != 0 && r.result != nil && (r.records[0].listsHooks && !r.lacksHooks() || r.isComplete())
}
