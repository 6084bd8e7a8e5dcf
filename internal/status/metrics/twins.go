package metrics

import (
	"cmp"
	"slices"

	"tracefixd/span"
)

// Two tracers in one process may each have a whole trace of a run. Each trace counts its own tokens,
// but the metrics take a call from the first, and from the second only what that lacks.

// knownCall is a call, as its first span has it. It is stored on disk.
type knownCall struct {
	record
	// Scopes are those of its other spans: each tracer has one.
	Scopes [3]uint32
	// HasTwin says that a twin has come, and may have added to it.
	HasTwin bool
	// Counts has what the metrics have of it, where Reported says so.
	Counts     span.CallCounts
	Reported   span.CounterSet
	CostSource uint8
	// earlier is the number of the call before it in its ring's bucket.
	earlier uint32
}

func (c *knownCall) usage() span.Usage {
	return c.Counts.Usage(c.Reported, span.CostSource(c.CostSource))
}

func (c *knownCall) addUsage(counted *span.Usage) {
	c.Reported, c.CostSource = c.Reported|counted.Reported, max(c.CostSource, uint8(counted.CostSource))
	c.Counts.Add(counted)
}

func (c *knownCall) hasScope(scope uint32) bool {
	return c.Scope == scope || slices.Contains(c.Scopes[:], scope)
}

func (c *knownCall) addScope(scope uint32) {
	if !c.hasScope(scope) {
		c.Scopes = [...]uint32{scope, c.Scopes[0], c.Scopes[1]}
	}
}

// The sizes of the rings before and after a subject has had a second scope.
const fewCalls, manyCalls = 4096, 32_768

// twins finds the spans of one call in different traces.
type twins struct {
	// arrived has the model calls as they have come, and counted all calls as the metrics have taken them.
	arrived, counted *ring
	partners         partners
	// scopes has the first scope of each subject, and of all the others. Until isMixed, there is nothing to search for.
	scopes  [otherSubjects + 1]uint32
	isMixed bool
}

func newTwins() twins {
	return twins{arrived: newRing(fewCalls, nil), counted: newRing(fewCalls, nil), partners: partners{}}
}

func (t *twins) noteScope(r *record) {
	first := &t.scopes[min(r.Subject, otherSubjects)]
	*first = cmp.Or(*first, r.Scope)
	if *first != r.Scope && !t.isMixed {
		t.isMixed = true
		t.arrived, t.counted = newRing(manyCalls/2, t.arrived.lastToEnd()), newRing(manyCalls, t.counted.lastToEnd())
	}
}

// arrive takes a model call as it comes, to learn which services are partners before any of its run is counted.
func (t *twins) arrive(r *record) {
	t.noteScope(r)
	t.partners.countCall(r.Service)
	own := knownCall{record: *r}
	if t.isMixed {
		t.noteScopesBeside(&own)
		t.countAlike(&own)
	}
	t.arrived.add(&own)
}

// noteScopesBeside tells two spans of a call in one trace of each other, so that neither seeks that scope's elsewhere.
func (t *twins) noteScopesBeside(own *knownCall) {
	beside := t.arrived.nearest(&own.record, func(c *knownCall) bool { return c.Trace == own.Trace && !c.hasScope(own.Scope) })
	if beside != nil {
		own.addScope(beside.Scope)
		beside.addScope(own.Scope)
	}
}

func (t *twins) countAlike(own *knownCall) {
	var services []uint32
	for c := range t.arrived.like(&own.record) {
		isTelling := c.HasInput && own.HasInput || c.distance(&own.record) <= usually
		isOtherTracers := c.Trace != own.Trace && !c.hasScope(own.Scope) && !own.hasScope(c.Scope)
		if !isTelling || !isOtherTracers || slices.Contains(services, c.Service) {
			continue
		}
		services = append(services, c.Service)
		t.partners.countAlike(own.Service, c.Service)
		if c.Service != own.Service {
			t.partners.countAlike(c.Service, own.Service)
		}
	}
}

// settle returns what a span adds to the metrics: its usage, and whether it is another call.
func (t *twins) settle(r *record, counted span.Usage) (rest span.Usage, isMeasured bool) {
	if r.Scope == 0 { // it was stored in format 1
		return counted, r.IsMeasured
	}
	t.noteScope(r)
	call, isTwin := t.callOf(r)
	isMeasured = r.IsMeasured && !call.IsMeasured
	if isTwin || call.HasTwin {
		counted, call.HasTwin = counted.BeyondTwin(new(call.usage())), true
	}
	if r.IsMeasured || !isTwin {
		call.addScope(r.Scope)
	}
	call.IsMeasured = call.IsMeasured || isMeasured
	call.addUsage(&counted)
	return counted, isMeasured
}

// callOf returns the call that a span has a share in within its trace, or is the twin of, or else a new one.
func (t *twins) callOf(r *record) (call *knownCall, isTwin bool) {
	own := knownCall{record: *r}
	own.IsMeasured = false
	if !t.isMixed {
		return t.counted.add(&own), false
	}
	sharesIt := func(c *knownCall) bool { return c.Trace == r.Trace && (!c.IsMeasured || !r.IsMeasured) }
	call = t.counted.nearest(r, sharesIt)
	if call != nil {
		return call, false
	}
	itself := t.arrived.nearest(r, func(c *knownCall) bool { return c.Trace == r.Trace && c.Scope == r.Scope })
	if itself != nil {
		own.Scopes = itself.Scopes
	}
	call = t.counted.nearest(r, func(c *knownCall) bool { return t.areTwins(c, r) && !own.hasScope(c.Scope) })
	if call != nil {
		return call, true
	}
	return t.counted.add(&own), false
}

// areTwins reports whether a span that is like a call is another tracer's account of it.
func (t *twins) areTwins(c *knownCall, r *record) bool {
	switch {
	case c.Scope == r.Scope || r.IsMeasured && c.hasScope(r.Scope):
		return false
	case c.Trace == r.Trace:
		return r.Subject == agentRun || r.Subject == modelCall && (!c.HasInput || !r.HasInput) // the trace has paired the others
	}
	return c.hasResponseOf(r) || t.partners.arePartners(c.Service, r.Service)
}

// awaitsFramework reports whether a framework's span of a client's call has come, and is yet to be counted.
func (t *twins) awaitsFramework(r *record) bool {
	isFrameworks := func(c *knownCall) bool { return !c.IsClients && c.Trace != r.Trace && t.areTwins(c, r) }
	return t.arrived.nearest(r, isFrameworks) != nil && t.counted.nearest(r, isFrameworks) == nil
}
