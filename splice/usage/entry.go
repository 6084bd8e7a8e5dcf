package usage

import (
	"tracefixd/span"
)

// entry is a Claim in a Ledger. A trace may have a great many, so what few need is kept apart.
type entry struct {
	period
	counts           [commonCounters]int64
	cost, outputCost int64
	rare             *rare
	node             Node
	previous         int32 // the entry before it in byCounts, or -1
	firstTwin        int32 // the position of the entry that it repeats, if isTwin
	source, response uint32
	// The first of a set of twins keeps their response, and what they have claimed together.
	twinResponse uint32
	twinClaimed  span.CounterSet
	// claimed is the reported counters that no earlier twin has.
	reported, claimed span.CounterSet
	role              span.Role
	costSource        span.CostSource
	isTwin, isExact   bool
	wrapsClient       bool
}

const commonCounters = span.Reasoning + 1

type rare struct {
	counts      [len(span.CounterNames) - int(commonCounters)]int64
	twinSources []uint32 // of its later twins
	// twinExcess is the input and output that those have claimed beyond its own.
	twinExcess [2]int64
	// earlier is the input and output that have been taken out of its counts: those of the rounds
	// or twins before it, or what an exact twin has disproved.
	earlier [2]int64
}

// fill replaces e with a claim.
func (e *entry) fill(claim *Claim) {
	*e = entry{}
	e.node, e.start, e.end, e.previous = claim.Node, claim.Start, claim.End, -1
	e.role, e.source, e.isExact = claim.Role, claim.Source, claim.IsExact
	e.wrapsClient = claim.WrapsClient
	e.response, e.twinResponse = claim.Response, claim.Response
	e.reported, e.claimed, e.twinClaimed = claim.Reported, claim.Reported, claim.Reported
	e.outputCost, e.costSource = claim.OutputCost, claim.CostSource
	for c, n := range claim.All() {
		*e.count(c) = n
	}
}

func (e *entry) needRare() *rare {
	if e.rare == nil {
		e.rare = &rare{}
	}
	return e.rare
}

func (e *entry) count(c span.Counter) *int64 {
	switch {
	case c < commonCounters:
		return &e.counts[c]
	case c == span.Cost:
		return &e.cost
	}
	return &e.needRare().counts[c-commonCounters]
}

// usage returns the counts of some reported counters.
func (e *entry) usage(counters span.CounterSet) (usage span.Usage) {
	usage.Reported = counters
	for c := range usage.All() {
		usage.Set(c, *e.count(c))
	}
	return usage
}

// claim returns the entry's usage without what an earlier twin has.
func (e *entry) claim() span.Usage { return e.usage(e.claimed) }

// tokens returns the claim as its span stated it.
func (e *entry) tokens() span.Tokens {
	tokens := span.Tokens{Usage: e.usage(e.reported), Role: e.role, Source: e.source, Response: e.response}
	tokens.OutputCost, tokens.CostSource, tokens.IsExact = e.outputCost, e.costSource, e.isExact
	tokens.WrapsClient = e.wrapsClient
	for c, n := range e.stated() {
		if tokens.Has(span.Counter(c)) {
			tokens.Set(span.Counter(c), n)
		}
	}
	return tokens
}

// stated returns the input and output with those of earlier rounds.
func (e *entry) stated() [2]int64 {
	if e.rare == nil {
		return e.key()
	}
	return [2]int64{e.counts[span.Input] + e.rare.earlier[0], e.counts[span.Output] + e.rare.earlier[1]}
}

func (e *entry) isTotal() bool { return !e.role.IsCall() && e.role != span.RoleFinal }

func (e *entry) isRoundBefore(later *entry) bool {
	own, next := e.stated(), later.stated()
	return e.role.IsRound() && e.end <= later.start && own[0] < next[0] && own[1] <= next[1]
}

// complete leaves out of a share the counts that have been used up. A reported 0 stays beside the counts it came with.
// belowTotal says that what has used them up is no model call.
func (e *entry) complete(tree Tree, share *Share, belowTotal bool) {
	counted, claim := &share.Counted, e.claim()
	claim.CostSource = counted.CostSource
	if *counted != claim {
		for c, n := range counted.All() {
			if n == 0 {
				counted.Unset(c)
			}
		}
		for c, n := range claim.All() {
			if n == 0 && counted.Reported != 0 {
				counted.Set(c, 0)
			}
		}
	}
	isCovered := claim.Get(span.Input) > 0 && !counted.Has(span.Input) && !belowTotal
	// The totals know of a call below it, and whether that one has been demoted in its favour.
	share.Twin = e.role.IsCall() && (e.isTwin || isCovered && !tree.HasSourceBelow(e.node))
}

func (e *entry) key() [2]int64 { return [2]int64{e.counts[span.Input], e.counts[span.Output]} }
