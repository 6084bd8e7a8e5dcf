package splice

import (
	"cmp"
	"slices"

	"tracefixd/span"
)

// A cover is a span whose usage includes that of the spans below it. Its
// subtree is worth the larger of its own figure and the sum of what is below,
// and each span counts what it adds to the worth of the trace. The total is
// then the same in any order of arrival.
type cover struct {
	above        *cover
	depth        int
	claim, below span.Usage
}

// maxCoverDepth keeps the work linear. A cover inside this many others counts nothing.
const maxCoverDepth = 64

// forest finds the covers above nodes.
type forest struct {
	*tree
	// nearest holds, for nodes seen so far, the cover at or above them.
	nearest map[ref]*cover
	own     map[ref]*cover
	path    []ref
	// wrappers lists the first few wrappers that have counted.
	wrappers []*entry
}

// subtractCovered reduces the claims of the entries from old on, given in counts, to what they add to the trace.
func (t *tree) subtractCovered(old int, counts []span.Usage) {
	entries := t.ledger.entries
	f := forest{tree: t, nearest: map[ref]*cover{}, own: map[ref]*cover{}}
	for i := range entries {
		e := &entries[i]
		if covers(e.Role) {
			f.own[e.node] = &cover{}
		}
		if !isCarrier(e.Role) && len(f.wrappers) < recentCalls {
			f.wrappers = append(f.wrappers, e)
		}
	}
	for i := range old {
		f.enter(&entries[i])
	}
	// Calls go first, then covers from the inside out, so that the span nearest to the spending counts it.
	type job struct{ entry, rank int }
	jobs := make([]job, len(counts))
	for i := range jobs {
		jobs[i] = job{old + i, maxCoverDepth + 1}
		if e := &entries[old+i]; covers(e.Role) {
			f.at(e.node)
			jobs[i].rank = f.own[e.node].depth
		}
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(b.rank, a.rank) })
	for _, j := range jobs {
		if added := f.enter(&entries[j.entry]); entries[j.entry].Role != span.RoleSettled {
			counts[j.entry-old] = added
		}
	}
}

// at returns the cover at or above n.
func (f *forest) at(n ref) *cover {
	var found *cover
	for f.path = f.path[:0]; n != none; n = f.nodes[n].parent {
		var known bool
		if found, known = f.nearest[n]; known {
			break
		}
		f.path = append(f.path, n)
	}
	for _, n := range slices.Backward(f.path) {
		if own := f.own[n]; own != nil {
			if own.above = found; found != nil {
				own.depth = found.depth + 1
			}
			if own.depth < maxCoverDepth {
				found = own
			}
		}
		f.nearest[n] = found
	}
	return found
}

// presumedAbove returns the wrapper that a carrier is taken to be under while a span between them has not come.
func (f *forest) presumedAbove(e *entry) *cover {
	top := f.highest(e.node)
	if !isCarrier(e.Role) || !f.nodes[top].awaited {
		return nil
	}
	for _, w := range slices.Backward(f.wrappers) {
		if overlap(e, w) && top != f.highest(w.node) {
			return f.at(w.node)
		}
	}
	return nil
}

// absorb adds n below c and the covers above it, and returns what their own figures do not include.
func (c *cover) absorb(counter span.Counter, n int64) int64 {
	for ; c != nil && n > 0; c = c.above {
		unspent := max(c.claim.Get(counter)-c.below.Get(counter), 0)
		c.below.Add(counter, n)
		n -= unspent
	}
	return n
}

// enter adds an entry's claim to the forest, and returns by how much the worth of the trace grew.
func (f *forest) enter(e *entry) (added span.Usage) {
	claim, above := e.claim(), f.at(e.node)
	own := f.own[e.node]
	if own != nil {
		if own != above {
			return added
		}
		own.claim, above = claim, own.above
	}
	presumed := f.presumedAbove(e)
	var zeros span.Usage
	for c, n := range claim.All() {
		if n == 0 {
			zeros.Set(c, 0)
		} else if own != nil {
			n -= own.below.Get(c)
		}
		if n = presumed.absorb(c, above.absorb(c, n)); n > 0 {
			added.Set(c, n)
		}
	}
	// A reported 0 stays beside the counts it came with.
	if added.Reported != 0 || zeros.Reported == claim.Reported {
		added.AddAll(&zeros)
	}
	return added
}
