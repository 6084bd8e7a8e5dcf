package usage

import (
	"slices"

	"tracefixd/span"
)

// entry is a Claim that has been counted. A trace may have a great many, so what few need is kept apart.
type entry struct {
	start, end       uint64
	counts           [commonCounters]int64
	rare             *rare
	node             Node
	previous         int32 // the entry before it in byCounts, or -1
	source, response uint32
	// The first of a set of twins keeps their response, and what they have claimed together.
	twinResponse uint32
	twinClaimed  span.CounterSet
	// claimed is the reported counters that no earlier twin has.
	reported, claimed span.CounterSet
	role              span.Role
	isTwin            bool
}

const commonCounters = span.Reasoning + 1

type rare struct {
	counts      [len(span.CounterNames) - int(commonCounters)]int64
	twinSources []uint32 // of its later twins
	presumed    *presumption
}

func newEntry(claim *Claim) entry {
	e := entry{
		node: claim.Node, start: claim.Start, end: claim.End, previous: -1,
		role: claim.Role, source: claim.Source, response: claim.Response, twinResponse: claim.Response,
		reported: claim.Reported, claimed: claim.Reported, twinClaimed: claim.Reported,
	}
	for c, n := range claim.All() {
		*e.count(c) = n
	}
	return e
}

func (e *entry) needRare() *rare {
	if e.rare == nil {
		e.rare = &rare{}
	}
	return e.rare
}

func (e *entry) count(c span.Counter) *int64 {
	if c < commonCounters {
		return &e.counts[c]
	}
	return &e.needRare().counts[c-commonCounters]
}

func (e *entry) presumed() *presumption {
	if e.rare == nil {
		return nil
	}
	return e.rare.presumed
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

func (e *entry) tokens() span.Tokens {
	return span.Tokens{Usage: e.usage(e.reported), Role: e.role, Source: e.source, Response: e.response}
}

func (e *entry) key() [2]int64 { return [2]int64{e.counts[span.Input], e.counts[span.Output]} }

func (e *entry) isFirstOfTwins(later *entry) bool {
	sameResponse := e.twinResponse == 0 || later.response == 0 || e.twinResponse == later.response
	sameSource := e.source == later.source || e.rare != nil && slices.Contains(e.rare.twinSources, later.source)
	return e.role == span.RoleCall && !e.isTwin && e.key() == later.key() &&
		sameResponse && !sameSource && overlap(e, later)
}

// overlap is false for one call that starts as another ends, unless one of them took no time.
func overlap(a, b *entry) bool {
	from, to := max(a.start, b.start), min(a.end, b.end)
	return from < to || from == to && (a.start == a.end || b.start == b.end)
}
