package usage

import (
	"math/bits"
	"slices"

	"tracefixd/span"
)

// shareCost corrects the shares' costs, which so far were counted as one more kind of token.
//
// That is right for a reported cost. One that prices gave must follow its tokens instead: two
// spans with the same tokens differ in cost if only one knows of the cache, and that is no surplus.
func (l *Ledger) shareCost(positions []int, shares []Share) {
	for i, position := range positions {
		e, counted := l.entries[position], &shares[i].Counted
		if e.reported&(1<<span.Cost) == 0 {
			continue
		}
		counted.CostSource = e.costSource
		if !e.isTwin {
			if e.costSource != span.CostReported && e.role != span.RoleFinal {
				counted.Set(span.Cost, e.costOf(counted))
			}
			continue
		}
		if e.exceedsTwins() {
			counted.Set(span.Cost, max(e.cost-l.entries[e.firstTwin].cost, 0))
			continue
		}
		// Of twins that go together, the first counts the tokens, at the best cost that either has.
		at, goesToo := slices.BinarySearch(positions, int(e.firstTwin))
		if !goesToo {
			continue
		}
		counted.Unset(span.Cost)
		if first := &shares[at].Counted; e.hasBetterCost(l.entries[e.firstTwin], first) {
			first.Set(span.Cost, e.costOf(first))
			first.CostSource = e.costSource
		}
	}
}

// pay is take for the entry's share. The tokens that it still counts keep their price, however dear the sum that has left.
func (e *entry) pay(share, debt *span.Usage) (paid span.Usage) {
	cost := share.Get(span.Cost)
	paid = take(share, debt)
	if paid.Has(span.Cost) && e.costSource != span.CostReported {
		share.Set(span.Cost, max(share.Get(span.Cost), min(cost, e.costOf(share))))
	}
	return paid
}

// hasBetterCost compares e with its first twin, which counts the given share.
func (e *entry) hasBetterCost(first *entry, share *span.Usage) bool {
	knowsMore := bits.OnesCount16(uint16(e.reported)) > bits.OnesCount16(uint16(first.reported))
	return !share.Has(span.Cost) || e.costSource < share.CostSource || e.costSource == share.CostSource && knowsMore
}

// costOf returns the part of the entry's cost that falls on some of its tokens.
func (e *entry) costOf(tokens *span.Usage) int64 {
	stated := e.stated()
	if stated == [2]int64{tokens.Get(span.Input), tokens.Get(span.Output)} {
		return e.cost
	}
	part := func(cost int64, c span.Counter) int64 {
		high, low := bits.Mul64(uint64(cost), uint64(min(tokens.Get(c), stated[c])))
		share, _ := bits.Div64(high, low, uint64(max(stated[c], 1)))
		return int64(share)
	}
	return part(e.cost-e.outputCost, span.Input) + part(e.outputCost, span.Output)
}
