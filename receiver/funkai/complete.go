package funkai

import (
	"slices"

	"tracefixd/span"
)

// This file judges whether more records of a run are to be expected.

// hookCount sums up a run's hooks.
type hookCount struct {
	starts, finishes, calls int
	// hasFirst says that an event of the run's first step is there.
	hasFirst bool
	tokens   size
}

func (r *run) countHooks() (n hookCount) {
	for _, h := range slices.Concat(r.hooks, r.borrowed) {
		switch {
		case h.call != nil:
			n.calls++
			n.tokens = n.tokens.plus(sizeOf(&h.call.usage))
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

// wait is how long after its last record the run leaves.
func (r *run) wait() span.Wait {
	switch {
	case r.result == nil && r.end == 0, r.lacksHooks():
		return span.WaitRemember
	case r.result == nil, r.isInDoubt:
		return span.WaitHold
	}
	return span.WaitMoment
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

// lacksCalls reports whether the result's agents have used more than the hooks' calls.
func (r *run) lacksCalls(n hookCount) bool {
	var used size
	for _, step := range r.result.steps {
		if step.kind == agentNode {
			used = used.plus(sizeOf(&step.usage))
		}
	}
	return !used.fits(n.tokens)
}

// resultCameLast reports whether the result follows all hooks, as it does where each record is sent when it happens.
func (r *run) resultCameLast() bool { return r.resultAt >= r.lastHookAt }

// lacksHooks reports whether some of the hooks have come, and others are still to come.
// Calls alone prove nothing once the result has followed them, since not every agent needs to have the hook.
func (r *run) lacksHooks() bool {
	n := r.countHooks()
	switch {
	case r.result == nil || len(r.hooks) == 0:
		return n.starts > n.finishes
	case r.result.isTimed() && n.starts+n.finishes > 0:
		return r.lacksSteps(n)
	}
	return !r.resultCameLast() && (n.starts > n.finishes || r.lacksCalls(n))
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
		return len(r.hooks) > 0 && r.resultCameLast() && n.starts <= n.finishes && (n.hasFirst || r.end != 0)
	case n.calls == 0:
		return !slices.ContainsFunc(r.result.steps, func(step *node) bool { return step.kind == agentNode })
	}
	return !r.lacksCalls(n)
}

// isOneEnvelope reports whether the run came in one envelope that no other record can add to.
// Without a run id, that is any with hooks or usage records. With one, it must have a result, hooks and an end.
func (r *run) isOneEnvelope() bool {
	if len(r.records) != 1 || r.records[0].kind == hookRecord || r.records[0].kind == usageRecord {
		return false
	}
	if r.runID == "" {
		return len(r.hooks)+len(r.usage) > 0 || r.result == nil
	}
	return r.end != 0 && r.isComplete()
}
