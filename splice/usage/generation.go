package usage

import (
	"hash/maphash"

	"tracefixd/span"
)

// generation is a list of recent calls.
type generation struct {
	calls     []recentCall
	hasClient bool
	// twinned has the callers of the frameworks' calls that were paired.
	twinned map[caller]bool
	// latest and earlier are a hash table, which is filled only when it is searched. Each call has keyCount links.
	// latest has the last link of each bucket, and earlier the one before each link. Both count from 1.
	latest, earlier []int32
}

const buckets = 1 << 16

// key is what a call is found by. The zero key is none.
type key struct {
	side   side
	kind   keyKind
	values [2]int64
}

type keyKind uint8

const (
	noKey keyKind = iota
	bySpan
	byCounts
	byResponse
	byFailure
)

// keyCount is for a call's twinKeys and its spanKey.
const keyCount = 4

func (c *recentCall) spanKey() key {
	return key{c.side, bySpan, [2]int64{int64(c.id), int64(c.start)}}
}

// twinKeys returns those that a call would have on a side. Twins share at least one.
func (c *recentCall) twinKeys(of side) (keys [keyCount - 1]key) {
	input, output := c.counts[span.Input], c.counts[span.Output]
	if c.has(span.Input) {
		keys[0] = key{of, byCounts, [2]int64{input, output}}
	}
	if rest := uncached(c.counts[:]); rest != input {
		keys[1] = key{of, byCounts, [2]int64{rest, output}}
	}
	if c.failed {
		keys[2] = key{side: of, kind: byFailure}
	} else if c.response != 0 {
		keys[2] = key{of, byResponse, [2]int64{int64(c.response)}}
	}
	return keys
}

func (g *generation) addTwinned(c caller) {
	if g.twinned == nil {
		g.twinned = map[caller]bool{}
	}
	g.twinned[c] = true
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
		for _, k := range call.twinKeys(call.side) {
			g.link(k)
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

// under yields the latest calls of the key's side that may have it, and reports whether to go on.
// It looks at fewCalls at most, which only a flood of like calls fills.
func (g *generation) under(k key, yield func(*recentCall) bool) bool {
	g.index()
	link := *g.bucketOf(k)
	for tried := 0; link != 0 && tried < fewCalls; tried++ {
		call := &g.calls[(link-1)/keyCount]
		if call.side == k.side && !yield(call) {
			return false
		}
		link = g.earlier[link-1]
	}
	return true
}
