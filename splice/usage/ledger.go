// Package usage decides which span of a trace counts each token.
//
// Spans report the same tokens in two ways. Twins are one model call, seen by two instrumentations.
// A total, such as an agent's figure, includes the calls below it. Each span counts what it adds to the
// worth of its trace, so the sum is the same in any order of arrival.
package usage

import (
	"cmp"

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
	// IsMissing reports whether a node is only named as a parent so far, and IsAwaited whether it is expected too.
	IsMissing(Node) bool
	IsAwaited(Node) bool
	// ReportsTotal reports whether a node came with usage for which IsTotal holds.
	ReportsTotal(Node) bool
}

// IsTotal reports whether a figure with that role includes those of the spans below it.
func IsTotal(role span.Role) bool { return role == span.RoleWrapper || role == span.RoleTotal }

// Claim is the usage that a span reports.
type Claim struct {
	Node       Node
	Start, End uint64
	span.Tokens
}

// Share is the part of a Claim that counts.
type Share struct {
	Counted span.Usage
	// Twin says that another span has already reported this model call.
	Twin bool
}

// Ledger lists the claims that have been counted in one trace. Its zero value is ready.
type Ledger struct {
	entries []entry
	// byCounts finds, in a long ledger, the newest entry with a given input and output.
	byCounts map[[2]int64]int32
	// totals is made when it is first needed, which most traces never do.
	totals   *totals
	hasTotal bool
	// hasSource says that some span has come whose usage is more than a repeat. Wrappers then count nothing.
	hasSource bool
	saved     int // how many entries have been encoded
}

// Len returns the number of claims that the Ledger remembers.
func (l *Ledger) Len() int { return len(l.entries) }

// Arrived must be called once a span with the given role is in the tree, and again if it gets a parent later.
func (l *Ledger) Arrived(tree Tree, n Node, role span.Role) {
	l.hasSource = l.hasSource || role > span.RoleWrapper
	if l.totals != nil {
		l.totals.attach(tree, n)
	}
}

// Counts reports whether a claim with that role is worth giving to Count.
func (l *Ledger) Counts(role span.Role) bool {
	return role > span.RoleWrapper || role == span.RoleWrapper && !l.hasSource
}

// Count enters claims, which must be in order of their start, and appends the share of each to shares.
func (l *Ledger) Count(tree Tree, claims []Claim, shares []Share) []Share {
	old := len(l.entries)
	for i := range claims {
		e := l.add(&claims[i])
		shares = append(shares, Share{e.claim(), e.isTwin})
	}
	if !l.hasTotal || len(claims) == 0 {
		return shares
	}
	if l.totals == nil {
		l.totals = newTotals(tree, l.entries[:old])
	}
	l.totals.count(tree, l.entries[old:], shares[len(shares)-len(claims):])
	return shares
}

// recentCalls bounds the search for a twin. Calls are entered in order of their start, so twins are neighbours.
const recentCalls = 64

func (l *Ledger) add(claim *Claim) *entry {
	e := newEntry(claim)
	if l.byCounts == nil && len(l.entries) >= recentCalls {
		l.byCounts = map[[2]int64]int32{}
		for i := range l.entries {
			l.index(&l.entries[i], i)
		}
	}
	if l.byCounts != nil {
		l.index(&e, len(l.entries))
	}
	if twin := l.twinOf(&e); twin != nil {
		e.isTwin = true
		e.claimed &^= twin.twinClaimed
		twin.twinClaimed |= e.reported
		rare := twin.needRare()
		rare.twinSources = append(rare.twinSources, e.source)
		twin.twinResponse = cmp.Or(twin.twinResponse, e.response)
	}
	l.hasTotal = l.hasTotal || IsTotal(e.role)
	l.entries = append(l.entries, e)
	return &l.entries[len(l.entries)-1]
}

func (l *Ledger) index(e *entry, position int) {
	if previous, ok := l.byCounts[e.key()]; ok {
		e.previous = previous
	}
	l.byCounts[e.key()] = int32(position)
}

// twinOf finds the same call as e, seen by another instrumentation.
func (l *Ledger) twinOf(e *entry) *entry {
	if e.role != span.RoleCall {
		return nil
	}
	position := len(l.entries) - 1
	if l.byCounts != nil {
		position = int(e.previous)
	}
	for tried := 0; tried < recentCalls && position >= 0; tried++ {
		other := &l.entries[position]
		if other.isFirstOfTwins(e) {
			return other
		}
		position--
		if l.byCounts != nil {
			position = int(other.previous)
		}
	}
	return nil
}
