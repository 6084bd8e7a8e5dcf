package usage

import (
	"cmp"
	"slices"
	"time"

	"tracefixd/span"
)

// findTwin leaves e only what earlier reports of the same model call have not claimed.
func (l *Ledger) findTwin(tree Tree, e *entry) {
	if !e.role.IsCall() && e.role != span.RoleWrapper {
		return
	}
	position := l.equalTwinOf(e)
	if position < 0 {
		position = l.unequalTwinOf(tree, e)
	}
	if position < 0 {
		return
	}
	first := l.entries[position]
	e.isTwin, e.firstTwin = true, int32(position)
	e.claimed &^= first.twinClaimed
	first.twinClaimed |= e.reported
	first.twinResponse = cmp.Or(first.twinResponse, e.response)
	set := first.needRare()
	set.twinSources = append(set.twinSources, e.source)
	for c, n := range first.key() {
		claimed := n + set.twinExcess[c]
		switch {
		case first.isExact:
		case e.isExact && e.reported&(1<<c) != 0 && e.counts[c] < n:
			set.earlier[c] += n - e.counts[c]
			first.counts[c] = e.counts[c]
		case claimed > 0 && e.counts[c] > claimed:
			e.needRare().earlier[c] += claimed
			e.counts[c] -= claimed
			e.claimed |= 1 << c
			set.twinExcess[c] += e.counts[c]
		}
	}
}

// FirstTwin returns the span whose model call the claim at a position reports again, or None.
func (l *Ledger) FirstTwin(position int) Node {
	if e := l.entries[position]; e.isTwin {
		return l.entries[e.firstTwin].node
	}
	return None
}

// exceedsTwins reports whether a twin claims input or output that the first did not know of.
func (e *entry) exceedsTwins() bool {
	return e.rare != nil && e.claimed&(1<<span.Input|1<<span.Output) != 0
}

// equalTwinOf returns the position of the model call that e reports again with the same counts, or -1.
func (l *Ledger) equalTwinOf(e *entry) int {
	position := len(l.entries) - 1
	if l.byCounts != nil {
		position = int(e.previous)
	}
	for tried := 0; tried < neighbours && position >= 0; tried++ {
		other := l.entries[position]
		if other.key() == e.key() && other.mayHaveTwin(e) && other.isSameOccasion(e) {
			return position
		}
		position--
		if l.byCounts != nil {
			position = int(other.previous)
		}
	}
	return -1
}

// unequalTwinOf is for instrumentations that count one call differently.
// Where one span is below the other, nesting settles it, unless the provider's client knows better.
func (l *Ledger) unequalTwinOf(tree Tree, e *entry) int {
	const near = 16
	if e.role != span.RoleCall {
		return -1
	}
	for position := len(l.entries) - 1; position >= max(len(l.entries)-near, 0); position-- {
		other := l.entries[position]
		if !other.isSameOccasion(e) || other.role != span.RoleCall || !other.mayHaveTwin(e) || !other.differsAsTwin(e) {
			continue
		}
		knowsBetter := (e.isExact || other.isExact) && other.hasResponseOf(e)
		if knowsBetter || !isBelow(tree, e.node, other.node) && !isBelow(tree, other.node, e.node) {
			return position
		}
	}
	return -1
}

func (e *entry) mayHaveTwin(later *entry) bool {
	fitsResponse := e.twinResponse == 0 || later.response == 0 || e.twinResponse == later.response
	sameSource := e.source == later.source || e.rare != nil && slices.Contains(e.rare.twinSources, later.source)
	return e.role.IsCall() && !e.isTwin && fitsResponse && !sameSource
}

func (e *entry) hasResponseOf(later *entry) bool {
	return later.response != 0 && e.twinResponse == later.response
}

func (e *entry) isSameOccasion(later *entry) bool {
	return e.overlaps(later.period) || later.isNoteOf(e.period) || e.isNoteOf(later.period) || e.prepares(later) || later.prepares(e)
}

// prepares reports whether e is a framework's brief span just before the client's call, as around the making of a lazy stream.
func (e *entry) prepares(call *entry) bool {
	const delay = uint64(250 * time.Millisecond)
	isBrief := e.end-e.start < (call.end-call.start)/2
	return call.wrapsClient && !e.wrapsClient && isBrief && call.start >= e.end && call.start-e.end < delay
}

// isNoteOf reports whether p is too short for a model call, and comes just after one: as a log of its usage does.
func (p period) isNoteOf(call period) bool {
	const instant, delay = uint64(time.Millisecond), uint64(time.Second)
	return p.end-p.start < instant && call.end-call.start >= instant && p.start >= call.end && p.start-call.end < delay
}

// differsAsTwin wants one count to agree, and the other to be explained by the cache or outweighed by the response's id.
func (e *entry) differsAsTwin(later *entry) bool {
	sameInput := e.counts[span.Input] == later.counts[span.Input]
	sameOutput := e.counts[span.Output] == later.counts[span.Output]
	return e.hasResponseOf(later) && (sameOutput || sameInput) || sameOutput && differsByCache(e.counts[:], later.counts[:])
}

// differsByCache reports whether two inputs agree once the cache is taken from one or both. The counts go by Counter.
func differsByCache(a, b []int64) bool {
	return uncached(a) == b[span.Input] || uncached(b) == a[span.Input] || uncached(a) == uncached(b)
}

func uncached(counts []int64) int64 {
	return counts[span.Input] - counts[span.CacheRead] - counts[span.CacheWrite]
}

func isBelow(tree Tree, n, ancestor Node) bool {
	for steps := 0; steps < neighbours && n != None && n != ancestor; steps++ {
		n = tree.Parent(n)
	}
	return n == ancestor
}
