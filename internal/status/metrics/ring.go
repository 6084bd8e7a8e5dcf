package metrics

import (
	"cmp"
	"iter"
	"slices"
)

// ring holds the latest calls, with a hash table by subject and end.
type ring struct {
	calls []knownCall
	size  uint32
	// count numbers the calls, from 1. latest has the number of the last in each bucket.
	count  uint32
	latest []uint32
}

// newRing takes a size that is a power of two, so that the numbers may wrap around.
func newRing(size uint32, calls []knownCall) *ring {
	r := &ring{size: size, latest: make([]uint32, size)}
	for i := range calls {
		r.add(&calls[i])
	}
	return r
}

// add returns its copy of c, which is valid until the next add.
func (r *ring) add(c *knownCall) *knownCall {
	if uint32(len(r.calls)) < r.size {
		r.calls = append(r.calls, knownCall{})
	}
	added, bucket := &r.calls[r.count%r.size], r.bucketOf(c.Subject, c.End)
	r.count++
	*added = *c
	added.earlier, *bucket = *bucket, r.count
	return added
}

func (r *ring) bucketOf(of subject, end uint64) *uint32 {
	const spread = 0x9e3779b97f4a7c15
	slot := end/(2*atMost) + uint64(of)<<32
	return &r.latest[uint32(slot*spread>>32)%r.size]
}

// like yields the calls that are like a span, among the latest few that ended about when it did.
func (r *ring) like(s *record) iter.Seq[*knownCall] {
	const neighbours = 128
	return func(yield func(*knownCall) bool) {
		for _, end := range [...]uint64{s.End - atMost, s.End + atMost} {
			number := *r.bucketOf(s.Subject, end)
			for tried := 0; tried < neighbours && number != 0 && r.count-number < uint32(len(r.calls)); tried++ {
				c := &r.calls[(number-1)%r.size]
				if c.isLike(s) && !yield(c) {
					return
				}
				number = c.earlier
			}
		}
	}
}

// nearest returns the call that is like a span, fits, and is nearest to it in time, or nil.
func (r *ring) nearest(s *record, fits func(*knownCall) bool) (found *knownCall) {
	for c := range r.like(s) {
		if fits(c) && (found == nil || s.distance(&c.record) < s.distance(&found.record)) {
			found = c
		}
	}
	return found
}

// lastToEnd returns the few calls whose twins are likeliest to be under way, in order of ending.
func (r *ring) lastToEnd() []knownCall {
	calls := slices.SortedFunc(slices.Values(r.calls), func(a, b knownCall) int { return cmp.Compare(a.End, b.End) })
	return calls[max(len(calls)-fewCalls, 0):]
}
