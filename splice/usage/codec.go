package usage

import (
	"tracefixd/span"
	"tracefixd/span/tagged"
)

// The fields of a Ledger.
const (
	ledgerHasSource = 1
	ledgerEntry     = 2
)

// The fields of an entry.
const (
	entryNode          = 1
	entryStart         = 2
	entryLength        = 3
	entryTokens        = 4
	entryPresumedUnder = 5
	entryPresumed      = 6
)

// Append encodes the whole ledger, or else the claims since the last call. Nodes are stored by their ids.
func (l *Ledger) Append(b []byte, snapshot bool, idOf func(Node) span.ID) []byte {
	if snapshot {
		l.saved = 0
	}
	b = tagged.Flag(b, ledgerHasSource, l.hasSource)
	for ; l.saved < len(l.entries); l.saved++ {
		e := &l.entries[l.saved]
		var start int
		b, start = tagged.Begin(b, ledgerEntry)
		b = span.AppendID(b, entryNode, idOf(e.node))
		b = tagged.Fixed64(b, entryStart, e.start)
		b = tagged.Uint(b, entryLength, e.end-e.start)
		tokens := e.tokens()
		b = tokens.Append(b, entryTokens)
		if presumed := e.presumed(); presumed != nil {
			b = span.AppendID(b, entryPresumedUnder, idOf(presumed.wrapper))
			b = presumed.usage.Append(b, entryPresumed)
		}
		b = tagged.End(b, start)
	}
	return b
}

// Apply adds what Append wrote, to a Ledger that has not counted since it was new.
func (l *Ledger) Apply(message string, nodeOf func(span.ID) Node) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case ledgerHasSource:
			l.hasSource = true
		case ledgerEntry:
			claim, presumed := readEntry(r.Text(), nodeOf)
			e := l.add(&claim)
			if presumed != nil {
				e.needRare().presumed = presumed
			}
		}
	}
	l.saved = len(l.entries)
}

func readEntry(message string, nodeOf func(span.ID) Node) (claim Claim, presumed *presumption) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case entryNode:
			claim.Node = nodeOf(span.ReadID(&r))
		case entryStart:
			claim.Start, claim.End = r.Fixed64(), r.Fixed64()
		case entryLength:
			claim.End += r.Uint()
		case entryTokens:
			claim.Read(r.Text())
		case entryPresumedUnder:
			presumed = &presumption{wrapper: nodeOf(span.ReadID(&r))}
		case entryPresumed:
			presumed.usage.Read(r.Text())
		}
	}
	return claim, presumed
}
