package usage

import (
	"hash/maphash"

	"tracefixd/span"
)

// generation is a list of recent calls.
type generation struct {
	calls     []recentCall
	hasClient bool
	// twinned has those of the calls that were paired.
	twinned map[habit]bool
	// latest and earlier are a hash table, which is filled only when it is searched. Each call has keyCount links.
	// latest has the last link of each bucket, and earlier the one before each link. Both count from 1.
	latest, earlier []int32
}

// habit is who has calls in two traces: a framework beside the client's own spans, or an instrumentation beside a framework.
type habit struct {
	caller
	isWrapped bool
}

const buckets = 1 << 16

// key is what a call is found by. The zero key is none.
type key struct {
	kin
	kind   keyKind
	values [2]int64
	// run is set in the keys that find a call within its run. The others, but for bySpan, find only a call that is not paired.
	run span.TraceID
}

type keyKind uint8

const (
	noKey keyKind = iota
	bySpan
	byCounts
	byResponse
	byFailure
)

// A call is linked under its spanKey, and under its twinKeys with and without its run.
const (
	twinKeyCount = 3
	keyCount     = 1 + 2*twinKeyCount
)

func (c *recentCall) spanKey() key {
	return key{kin: c.kin, kind: bySpan, values: [2]int64{int64(c.id), int64(c.start)}}
}

// twinKeys returns those that a call would have among some kin. Twins share at least one.
func (c *recentCall) twinKeys(of kin, isInRun bool) (keys [twinKeyCount]key) {
	var run span.TraceID
	if isInRun {
		run = c.run
	}
	input, output := c.counts[span.Input], c.counts[span.Output]
	if c.hasInput() {
		keys[0] = key{of, byCounts, [2]int64{input, output}, run}
	}
	if rest := uncached(c.counts[:]); rest != input {
		keys[1] = key{of, byCounts, [2]int64{rest, output}, run}
	}
	if c.failed {
		keys[2] = key{kin: of, kind: byFailure, run: run}
	} else if c.response != 0 {
		keys[2] = key{of, byResponse, [2]int64{int64(c.response)}, run}
	}
	return keys
}

func (g *generation) addTwinned(h habit) {
	if g.twinned == nil {
		g.twinned = map[habit]bool{}
	}
	g.twinned[h] = true
}

var seed = maphash.MakeSeed()

func (g *generation) bucketOf(k key) *int32 { return &g.latest[maphash.Comparable(seed, k)%buckets] }

// index links the calls that have come since the last search.
func (g *generation) index() {
	if g.latest == nil {
		g.latest = make([]int32, buckets)
	}
	for i := len(g.earlier) / keyCount; i < len(g.calls); i++ {
		call := &g.calls[i]
		g.link(call.spanKey())
		for _, isInRun := range [...]bool{false, true} {
			for _, k := range call.twinKeys(call.kin, isInRun) {
				g.link(k)
			}
		}
	}
}

func (g *generation) link(k key) {
	g.earlier = append(g.earlier, 0)
	if link := len(g.earlier); k.kind != noKey {
		bucket := g.bucketOf(k)
		g.earlier[link-1], *bucket = *bucket, int32(link)
	}
}

// under yields the latest calls of the key's kin that may have it, and reports whether to go on.
// It looks at fewCalls at most, which only a flood of like calls fills.
func (g *generation) under(k key, yield func(*recentCall) bool) bool {
	g.index()
	at := g.bucketOf(k)
	for tried := 0; *at != 0 && tried < fewCalls; tried++ {
		link := *at - 1
		call, place := &g.calls[link/keyCount], link%keyCount
		if call.isPaired && 1 <= place && place <= twinKeyCount {
			*at = g.earlier[link] // no search needs this link again
			continue
		}
		if call.kin == k.kin && !yield(call) {
			return false
		}
		at = &g.earlier[link]
	}
	return true
}
