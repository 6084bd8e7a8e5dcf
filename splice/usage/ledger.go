// Package usage decides which span of a trace counts each token.
//
// Spans report the same tokens in three ways. Twins are one model call, seen by two instrumentations. A span's figure
// includes those of the spans below it. A round's figure is repeated in that of the next round. What a claim has
// beyond all that is its surplus, and the surpluses add up to the trace's tokens, in any order of arrival.
package usage

import (
	"tracefixd/span"
)

// Node is a span's position in its Tree.
type Node = int32

// None is the parent of a root, and of a span that has not come.
const None Node = -1

// Tree is what a Ledger needs to know of a trace.
type Tree interface {
	Parent(Node) Node
	// Top returns the highest known ancestor of a node, or the node itself.
	Top(Node) Node
	// IsAwaited reports whether a node is only named as a parent so far, and is expected to come.
	IsAwaited(Node) bool
	AwaitsAny() bool
	IsWaiting(Node) bool
	IsTool(Node) bool
	// HasSourceBelow reports whether a span has come, at any depth below a node, whose role is that of a source.
	HasSourceBelow(Node) bool
	// NestsCalls reports whether some model call is below another, with no tool between them.
	NestsCalls() bool
}

// Claim is the usage that a span reports.
type Claim struct {
	Node       Node
	Start, End uint64
	span.Tokens
}

// Share is the part of a Claim that counts.
type Share struct {
	Counted span.Usage
	// Twin says that other spans report this model call.
	Twin bool
}

// Ledger lists the claims of one trace. Its zero value is ready.
type Ledger struct {
	// entries are pointers, so that growing a long ledger does not take twice its memory.
	entries []*entry
	// byCounts finds, in a long ledger, the newest entry with a given input and output.
	byCounts map[[2]int64]int32
	// nesting is made when it is first needed, which a trace of plain model calls never does.
	nesting *nesting
	// withheld is what the entries that have been counted claimed, and did not count. It may be nil.
	withheld *span.Usage

	hasSource, hasTotal, hasRound bool
	saved                         int // how many entries have been encoded
}

// Reset empties the Ledger, and keeps its entries for the next claims.
func (l *Ledger) Reset() { *l = Ledger{entries: l.entries[:0]} }

// Len returns the number of claims that the Ledger remembers.
func (l *Ledger) Len() int { return len(l.entries) }

// NodeAt returns the span that made the claim at a position.
func (l *Ledger) NodeAt(position int) Node { return l.entries[position].node }

// Arrived must be called once a span with the given role is in the tree, and again if it gets a parent later.
func (l *Ledger) Arrived(n Node, role span.Role) {
	l.hasSource = l.hasSource || role.IsSource()
	if l.nesting != nil && l.nesting.pools[n] != nil {
		l.nesting.linked = append(l.nesting.linked, n)
	}
}

// MayCount reports whether a span's claim is worth entering. For one span, it never turns from false to true.
func (l *Ledger) MayCount(tree Tree, n Node, role span.Role) bool {
	switch role {
	case span.RoleWrapper:
		return !tree.HasSourceBelow(n)
	case span.RoleCopy:
		return !l.hasSource
	default:
		return role.IsSource()
	}
}

// Enter puts claims at the end of the ledger. They must be in order of their start, but for a
// twin that is to follow its call, and be those of all the spans that have come since the last call.
func (l *Ledger) Enter(tree Tree, claims []Claim) {
	first := len(l.entries)
	for i := range claims {
		l.add(tree, &claims[i])
	}
	if l.nesting == nil && (l.hasTotal || tree.NestsCalls()) {
		l.nesting, first = newNesting(), 0
	}
	if l.nesting != nil {
		l.nesting.enter(tree, l.entries, first)
	}
}

// Count appends to shares that of the claim at each position, in ascending order. It must follow a call to Enter.
func (l *Ledger) Count(tree Tree, positions []int, shares []Share) []Share {
	first := len(shares)
	for _, position := range positions {
		e := l.entries[position]
		claim := e.claim()
		counted := claim
		if l.nesting != nil {
			counted = l.nesting.count(e)
		}
		if l.isRepeat(tree, position) {
			counted = span.Usage{}
		}
		if counted != claim {
			take(&claim, new(counted))
			l.withhold(&claim)
		}
		shares = append(shares, Share{Counted: counted})
	}
	l.shareCost(positions, shares[first:]) // first, so that a call keeps the cost that a sum has left without
	if l.nesting != nil && len(positions) > 0 {
		l.settle(tree, positions, shares[first:])
	}
	for i, position := range positions {
		l.entries[position].complete(tree, &shares[first+i], l.hasTotal && !tree.NestsCalls())
	}
	return shares
}

func (l *Ledger) withhold(more *span.Usage) {
	if more.Reported == 0 {
		return
	}
	if l.withheld == nil {
		l.withheld = &span.Usage{}
	}
	l.withheld.AddAll(more)
}

// Refund returns, once, what was withheld on a presumption that the whole tree has disproved. It must follow Count.
func (l *Ledger) Refund(tree Tree) (refund span.Usage) {
	if l.nesting == nil || l.withheld == nil || tree.AwaitsAny() {
		return refund
	}
	due := l.nesting.covered
	for _, position := range l.nesting.totals {
		s := l.nesting.surplusOf(l.entries[position].node)
		if s.isCounted && l.isRepeat(tree, position) {
			due.AddAll(&s.Usage)
		}
	}
	for c, n := range l.withheld.All() {
		if n > due.Get(c) {
			refund.Set(c, n-due.Get(c))
			l.withheld.Set(c, due.Get(c))
		}
	}
	for i := 0; i < len(l.entries) && refund.Has(span.Cost); i++ {
		refund.CostSource = max(refund.CostSource, l.entries[i].costSource)
	}
	return refund
}

// settle cuts from shares what the trace would otherwise count twice: a span that has been sent
// cannot give back what turns out to be below it. Totals pay first, since a call's figure says more.
func (l *Ledger) settle(tree Tree, positions []int, shares []Share) {
	debt := l.presumedOverlap(tree, positions[0])
	debt.AddAll(&l.nesting.covered)
	if l.withheld != nil {
		take(&debt, new(*l.withheld))
	}
	for _, callsPay := range [...]bool{false, true} {
		for i, position := range positions {
			role := l.entries[position].role
			if role.IsCall() == callsPay && role != span.RoleFinal {
				l.withhold(new(l.entries[position].pay(&shares[i].Counted, &debt)))
			}
		}
	}
}

// take subtracts from both a and b what they have in common, and returns that.
func take(a, b *span.Usage) (common span.Usage) {
	for c, n := range a.All() {
		if both := min(n, b.Get(c)); both > 0 {
			common.Set(c, both)
			a.Set(c, n-both)
			b.Set(c, b.Get(c)-both)
		}
	}
	return common
}

// neighbours bounds each search among entries. They are entered in order of their start, so related ones are close.
const neighbours = 64

func (l *Ledger) add(tree Tree, claim *Claim) {
	e := l.spareEntry()
	e.fill(claim)
	l.hasRound = l.hasRound || e.role.IsRound()
	if l.hasRound && e.role.IsCall() {
		l.takeOutEarlierRounds(tree, e)
	}
	if l.byCounts == nil && len(l.entries) >= neighbours {
		l.byCounts = map[[2]int64]int32{}
		for i := range l.entries {
			l.index(l.entries[i], i)
		}
	}
	if l.byCounts != nil {
		l.index(e, len(l.entries))
	}
	l.findTwin(tree, e)
	l.hasTotal = l.hasTotal || e.isTotal()
	l.entries = append(l.entries, e)
}

// spareEntry returns an entry that Reset has left, or a new one.
func (l *Ledger) spareEntry() *entry {
	if spare := l.entries[len(l.entries):cap(l.entries)]; len(spare) > 0 && spare[0] != nil {
		return spare[0]
	}
	return &entry{}
}

func (l *Ledger) index(e *entry, position int) {
	if previous, ok := l.byCounts[e.key()]; ok {
		e.previous = previous
	}
	l.byCounts[e.key()] = int32(position)
}

// takeOutEarlierRounds leaves a call what it used itself, if it follows a round.
// A round that comes after its successor claims nothing, since that one has claimed it all.
func (l *Ledger) takeOutEarlierRounds(tree Tree, e *entry) {
	var before *entry
	for i := max(len(l.entries)-neighbours, 0); i < len(l.entries); i++ {
		other := l.entries[i]
		switch {
		case other.source != e.source || tree.Parent(other.node) != tree.Parent(e.node):
		case e.isRoundBefore(other):
			e.claimed &^= 1<<span.Input | 1<<span.Output
			return
		case other.end <= e.start && (before == nil || other.end > before.end):
			before = other
		}
	}
	if before == nil || !before.isRoundBefore(e) {
		return
	}
	// The prompt grows with each round, so a smaller step is a running total only where a cache hides part of it.
	if e.role == span.RoleLoopRound || e.counts[span.Input]-before.stated()[0] >= before.counts[span.Input] {
		earlier := before.stated()
		e.needRare().earlier = earlier
		e.counts[span.Input] -= earlier[0]
		e.counts[span.Output] -= earlier[1]
	}
}
