package llmsdk

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"time"
)

// The SDK's clock ticks in milliseconds. A tool that only wraps an agent or an
// MCP call starts a few ticks before it, and ends with it.
const (
	tick       = uint64(time.Millisecond)
	tightStart = 20 * tick
	tightEnd   = 5 * tick
	// maxCandidates bounds the search for one span's parent, and so keeps the whole search linear.
	maxCandidates = 64
)

type entry[T any] struct {
	key        key
	start, end uint64
	value      T
}

// timeline finds the spans that enclose an interval. Add all spans before the first search.
type timeline[T any] struct {
	entries []entry[T]
	// earliest is a binary tree, rooted at 1, of the earliest start among the entries below each node.
	earliest []uint64
}

func (t *timeline[T]) add(k key, start, end uint64, value T) {
	t.entries = append(t.entries, entry[T]{k, start, end, value})
}

func (t *timeline[T]) build() {
	slices.SortStableFunc(t.entries, func(a, b entry[T]) int {
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.end, b.end))
	})
	leaves := 1
	for leaves <= len(t.entries) { // a spare leaf, which starts at 0, ends every search
		leaves *= 2
	}
	t.earliest = make([]uint64, 2*leaves)
	for i := range t.entries {
		t.earliest[leaves+i] = t.entries[i].start
	}
	for i := leaves - 1; i > 0; i-- {
		t.earliest[i] = min(t.earliest[2*i], t.earliest[2*i+1])
	}
}

// next returns the first position from at on whose entry starts no later than start.
func (t *timeline[T]) next(at int, start uint64) int {
	leaves := len(t.earliest) / 2
	i := leaves + at
	for t.earliest[i] > start {
		for i%2 == 1 {
			i /= 2
		}
		i++
	}
	for i < leaves {
		i *= 2
		if t.earliest[i] > start {
			i++
		}
	}
	return i - leaves
}

// around yields up to maxCandidates spans under k that last from start to end or longer, in the order they end.
func (t *timeline[T]) around(k key, start, end uint64) iter.Seq[T] {
	return func(yield func(T) bool) {
		if len(t.entries) == 0 {
			return
		}
		if t.earliest == nil {
			t.build()
		}
		at := sort.Search(len(t.entries), func(i int) bool {
			return t.entries[i].key > k || t.entries[i].key == k && t.entries[i].end >= end
		})
		for range maxCandidates {
			at = t.next(at, start)
			if at >= len(t.entries) || t.entries[at].key != k || !yield(t.entries[at].value) {
				return
			}
			at++
		}
	}
}

// first returns the first span that around yields, or the zero value.
func (t *timeline[T]) first(k key, start, end uint64) (found T) {
	for value := range t.around(k, start, end) {
		return value
	}
	return found
}

// anyStart as the start of a search finds spans by their end alone.
const anyStart = math.MaxUint64
