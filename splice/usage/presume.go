package usage

import (
	"cmp"
	"slices"
	"time"

	"tracefixd/span"
)

// Where a span that links two claims is late or lost, their times must tell whether one includes the other.

// period is a stretch of time, in Unix nanoseconds.
type period struct{ start, end uint64 }

// contains allows for clocks that count whole milliseconds.
func (p period) contains(inner period) bool {
	const tolerance = uint64(2 * time.Millisecond)
	return p.overlaps(inner) && max(p.start, inner.start)-inner.start <= tolerance &&
		inner.end-min(p.end, inner.end) <= tolerance
}

// overlaps is false for one call that starts as another ends, unless one of them took no time.
func (p period) overlaps(other period) bool {
	from, to := max(p.start, other.start), min(p.end, other.end)
	return from < to || from == to && (p.start == p.end || other.start == other.end)
}

// isRepeat reports whether an entry only repeats sources that the tree does not show below it.
func (l *Ledger) isRepeat(tree Tree, position int) bool {
	e := l.entries[position]
	isWrapper := e.role == span.RoleWrapper
	switch {
	case !l.MayCount(tree, e.node, e.role):
		return true
	case !isWrapper && (e.role != span.RoleCall || !tree.AwaitsAny()):
		return false
	}
	var sum [2]int64
	count, isAnyCutOff := 0, false
	for i := max(position-neighbours, 0); i < min(position+neighbours, len(l.entries)); i++ {
		other := l.entries[i]
		if i == position || !e.contains(other.period) || other.isTwin || !other.role.IsSource() {
			continue
		}
		top := tree.Top(other.node)
		isAnyCutOff = isAnyCutOff || tree.IsAwaited(top) && top != tree.Top(e.node)
		sum = [2]int64{sum[0] + other.counts[span.Input], sum[1] + other.counts[span.Output]}
		count++
	}
	isSum := count > 0 && sum == e.key() // chance seldom makes both counts fit
	if isWrapper {
		return isSum || isAnyCutOff
	}
	return isSum && isAnyCutOff && count > 1 // one that equals a single call is its twin, or the same request again
}

// piece is a part of a trace that hangs from a missing span, or a total that such a part may be below.
type piece struct {
	period
	top   Node
	worth span.Usage
}

// recent bounds how many entries are looked at, before those that are being counted.
const recent = 1024

// presumedOverlap returns how much of the counted totals' surplus is taken
// to be the pieces that ran in their time. first is the earliest position being counted.
func (l *Ledger) presumedOverlap(tree Tree, first int) (overlap span.Usage) {
	if len(l.nesting.pools) == 0 || !tree.AwaitsAny() {
		return overlap
	}
	totals := l.openTotals(tree, first)
	if len(totals) == 0 {
		return overlap
	}
	// A piece is presumed only below a longer one, so that two are never each below the other.
	isDone := map[Node]bool{}
	for _, b := range l.pieces(tree, first) {
		isDone[b.top] = true
		after, _ := slices.BinarySearchFunc(totals, b.end, func(total piece, end uint64) int {
			return cmp.Or(cmp.Compare(total.start, end), -1)
		})
		for i := after - 1; i >= max(after-neighbours, 0); i-- { // the innermost first
			if total := &totals[i]; !isDone[total.top] && total.contains(b.period) {
				overlap.AddAll(new(take(&b.worth, &total.worth)))
			}
		}
	}
	return overlap
}

// openTotals returns the recent totals that have been counted, each with its surplus if it has one, by their start.
func (l *Ledger) openTotals(tree Tree, first int) (totals []piece) {
	positions := l.nesting.totals
	before, _ := slices.BinarySearch(positions, first)
	for _, position := range positions[max(before-recent, 0):] {
		e := l.entries[position]
		s := l.nesting.surplusOf(e.node)
		if s.isCounted && (s.Get(span.Input) > 0 || s.Get(span.Output) > 0 || s.Get(span.Reasoning) > 0) {
			totals = append(totals, piece{e.period, tree.Top(e.node), s.Usage})
		}
	}
	slices.SortStableFunc(totals, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end), compareWorth(&b, &a))
	})
	return totals
}

// pieces returns those with a recent entry, the shortest first.
func (l *Ledger) pieces(tree Tree, first int) (pieces []piece) {
	index := map[Node]int{}
	for i := max(first-recent, 0); i < len(l.entries); i++ {
		e := l.entries[i]
		top := tree.Top(e.node)
		at, isKnown := index[top]
		switch p := l.nesting.pools[top]; {
		case isKnown:
			pieces[at].period = period{min(pieces[at].start, e.start), max(pieces[at].end, e.end)}
		case p != nil && tree.IsAwaited(top):
			b := piece{e.period, top, p.direct}
			b.worth.AddAll(&p.fromTools)
			index[top] = len(pieces)
			pieces = append(pieces, b)
		}
	}
	slices.SortStableFunc(pieces, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.end-a.start, b.end-b.start), compareWorth(&a, &b))
	})
	return pieces
}

func compareWorth(a, b *piece) int {
	return cmp.Compare(a.worth.Get(span.Input), b.worth.Get(span.Input))
}
