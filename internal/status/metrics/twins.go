package metrics

import (
	"cmp"
	"slices"

	"tracefixd/span"
)

// Two tracers in one process may each have a whole trace of a run. Each trace counts its own tokens,
// but the metrics take a call from the first, and from the second only what that lacks.

// countedCall is what the metrics have of a call. It is stored on disk.
type countedCall struct {
	record
	// Scopes are those of its other spans: each tracer has one.
	Scopes [3]uint32
	// IsShared says that a twin has come, and may have added to it.
	IsShared bool
	// Counts has what the metrics have of callCounters, where Reported says so.
	Counts     [len(callCounters)]int64
	Reported   span.CounterSet
	CostSource uint8
	// earlier is the number of the call before it in its bucket.
	earlier uint32
}

var callCounters = [...]span.Counter{span.Input, span.Output, span.CacheRead, span.CacheWrite, span.Reasoning, span.Cost}

func (c *countedCall) usage() span.Usage {
	usage := span.Usage{CostSource: span.CostSource(c.CostSource)}
	for i, counter := range callCounters {
		if c.Reported&(1<<counter) != 0 {
			usage.Set(counter, c.Counts[i])
		}
	}
	return usage
}

// add takes a span of the call, and what it counts.
func (c *countedCall) add(r *record, counted *span.Usage) {
	c.IsMeasured = c.IsMeasured || r.IsMeasured
	if !c.HasInput {
		c.HasInput, c.Input, c.Uncached, c.Output = r.HasInput, r.Input, r.Uncached, r.Output
	}
	c.Reported, c.CostSource = c.Reported|counted.Reported, max(c.CostSource, uint8(counted.CostSource))
	for i, counter := range callCounters {
		c.Counts[i] += counted.Get(counter)
	}
}

func (c *countedCall) has(scope uint32) bool {
	return c.Scope == scope || slices.Contains(c.Scopes[:], scope)
}

func (c *countedCall) note(scope uint32) {
	if !c.has(scope) {
		c.Scopes = [...]uint32{scope, c.Scopes[0], c.Scopes[1]}
	}
}

// takeFrom leaves a twin only the counts that c lacks.
func (c *countedCall) takeFrom(twin *record, counted *span.Usage) {
	if twin.IsMeasured {
		c.note(twin.Scope)
	}
	c.IsShared = true
	*counted = counted.BeyondTwin(new(c.usage()))
}

// The calls that are remembered before and after two scopes have had calls of one kind.
const fewCalls, manyCalls = 4096, 32_768

// recentCalls is a ring of the latest calls, with a hash table by subject and end.
type recentCalls struct {
	ring []countedCall
	// count numbers the calls, from 1. latest has the number of the last in each bucket, and is nil until twins can come.
	count  uint32
	latest []uint32
	// scopes has the first scope of each subject, and of all the others.
	scopes   [otherSubjects + 1]uint32
	partners partners
}

// expect takes a model call as it comes, with what it reports.
func (rc *recentCalls) expect(r *record, reported *span.Usage) {
	if twin := rc.find(r, func(c *countedCall) bool { return rc.areTwins(c, r) }); twin != nil {
		rc.partners.noteTwins(twin.Service, r.Service)
	} else {
		rc.partners.noteLone(r.Service)
	}
	arrived := countedCall{record: *r}
	arrived.add(r, reported)
	if beside := rc.find(r, func(c *countedCall) bool { return c.Trace == r.Trace && !c.has(r.Scope) }); beside != nil {
		arrived.note(beside.Scope)
		beside.note(r.Scope)
	}
	rc.add(&arrived)
}

// settle takes from a span what the metrics have from another, and remembers the rest.
func (rc *recentCalls) settle(r *record, counted *span.Usage) {
	if r.Scope == 0 {
		return
	}
	first := rc.find(r, func(c *countedCall) bool { return r.isPartOf(&c.record) })
	own, isTwin := countedCall{record: *r}, false
	if first == nil {
		if arrived := rc.findArrived(r, func(c *countedCall) bool { return c.Trace == r.Trace && c.Scope == r.Scope }); arrived != nil {
			own.Scopes = arrived.Scopes
		}
		first = rc.find(r, func(c *countedCall) bool { return rc.areTwins(c, r) && !own.has(c.Scope) })
		isTwin = first != nil
	}
	switch {
	case first == nil:
		first = rc.add(&own)
	case isTwin || first.IsShared:
		first.takeFrom(r, counted)
		r.IsMeasured = r.IsMeasured && !first.IsMeasured
	default:
		first.note(r.Scope)
	}
	first.add(r, counted)
}

// awaitsFramework reports whether a framework's span of a client's call has come, and is yet to be counted.
func (rc *recentCalls) awaitsFramework(r *record) bool {
	isFrameworks := func(c *countedCall) bool { return !c.IsClients && rc.areTwins(c, r) }
	return rc.findArrived(r, isFrameworks) != nil && rc.find(r, isFrameworks) == nil
}

// findArrived is find among the model calls as they came.
func (rc *recentCalls) findArrived(r *record, fits func(*countedCall) bool) *countedCall {
	if !r.HasInput {
		return nil
	}
	arrived := *r
	arrived.Subject = arrivedCall
	return rc.find(&arrived, fits)
}

// find returns the nearest call that may be a span's, and that fits, or nil.
func (rc *recentCalls) find(r *record, fits func(*countedCall) bool) (nearest *countedCall) {
	const neighbours = 128
	rc.noteScope(r)
	if rc.latest == nil {
		return nil
	}
	width := 2 * r.reach()
	for _, end := range [...]uint64{r.End - width/2, r.End + width/2} {
		number := *rc.bucketOf(r, end)
		for tried := 0; tried < neighbours && rc.count-number < uint32(len(rc.ring)) && number != 0; tried++ {
			c := &rc.ring[(number-1)%manyCalls]
			if c.mayBe(r) && fits(c) && (nearest == nil || r.distance(&c.record) < r.distance(&nearest.record)) {
				nearest = c
			}
			number = c.earlier
		}
	}
	return nearest
}

func (rc *recentCalls) areTwins(c *countedCall, r *record) bool {
	isTaken := r.IsMeasured && c.has(r.Scope)
	return !isTaken && r.isTwinOf(&c.record, rc.partners.areRelated(r.Service, c.Service))
}

func (rc *recentCalls) bucketOf(r *record, end uint64) *uint32 {
	const spread = 0x9e3779b97f4a7c15
	slot := end/(2*r.reach()) + uint64(r.Subject)<<32
	return &rc.latest[slot*spread>>32%manyCalls]
}

func (rc *recentCalls) add(c *countedCall) *countedCall {
	size := uint32(fewCalls)
	if rc.latest != nil {
		size = manyCalls
	}
	if uint32(len(rc.ring)) < size {
		rc.ring = append(rc.ring, countedCall{})
	}
	added := &rc.ring[rc.count%size]
	rc.count++
	*added = *c
	if rc.latest != nil {
		bucket := rc.bucketOf(&c.record, c.End)
		added.earlier, *bucket = *bucket, rc.count
	}
	return added
}

// noteScope starts the search for twins once a kind of call has had a second scope.
func (rc *recentCalls) noteScope(r *record) {
	first := &rc.scopes[min(r.Subject, otherSubjects)]
	*first = cmp.Or(*first, r.Scope)
	if *first == r.Scope || rc.latest != nil {
		return
	}
	calls := rc.lastToEnd()
	rc.ring, rc.count, rc.latest = nil, 0, make([]uint32, manyCalls)
	for i := range calls {
		rc.add(&calls[i])
	}
}

// lastToEnd returns the few calls whose twins are likeliest to be under way, in order of ending.
func (rc *recentCalls) lastToEnd() []countedCall {
	calls := slices.SortedFunc(slices.Values(rc.ring), func(a, b countedCall) int { return cmp.Compare(a.End, b.End) })
	return calls[max(len(calls)-fewCalls, 0):]
}
