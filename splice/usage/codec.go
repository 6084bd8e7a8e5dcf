package usage

import (
	"tracefixd/span"
	"tracefixd/span/tagged"
)

// The fields of a Ledger.
const (
	ledgerHasSource = 1
	ledgerEntry     = 2
	ledgerWithheld  = 3
)

// The fields of an entry.
const (
	entryNode   = 1
	entryStart  = 2
	entryLength = 3
	entryTokens = 4
)

// Append encodes the whole ledger, or else the claims since the last call. Nodes are stored by their ids.
func (l *Ledger) Append(b []byte, snapshot bool, idOf func(Node) span.ID) []byte {
	if snapshot {
		l.saved = 0
	}
	b = tagged.Flag(b, ledgerHasSource, l.hasSource)
	if l.withheld != nil {
		b = l.withheld.Append(b, ledgerWithheld)
	}
	for ; l.saved < len(l.entries); l.saved++ {
		e := l.entries[l.saved]
		var start int
		b, start = tagged.Begin(b, ledgerEntry)
		b = span.AppendID(b, entryNode, idOf(e.node))
		b = tagged.Fixed64(b, entryStart, e.start)
		b = tagged.Uint(b, entryLength, e.end-e.start)
		tokens := e.tokens()
		b = tokens.Append(b, entryTokens)
		b = tagged.End(b, start)
	}
	return b
}

// Apply adds what Append wrote, to a Ledger that has not counted since it was new.
func (l *Ledger) Apply(tree Tree, message string, nodeOf func(span.ID) Node) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case ledgerHasSource:
			l.hasSource = true
		case ledgerEntry:
			l.add(tree, new(readEntry(r.Text(), nodeOf)))
		case ledgerWithheld:
			l.withheld = &span.Usage{}
			l.withheld.Read(r.Text())
		}
	}
	l.saved = len(l.entries)
}

func readEntry(message string, nodeOf func(span.ID) Node) (claim Claim) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case entryNode:
			claim.Node = nodeOf(span.ReadID(r))
		case entryStart:
			claim.Start, claim.End = r.Fixed64(), r.Fixed64()
		case entryLength:
			claim.End += r.Uint()
		case entryTokens:
			claim.Read(r.Text())
		}
	}
	return claim
}
