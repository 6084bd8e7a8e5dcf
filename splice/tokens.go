package splice

import (
	"cmp"
	"slices"

	"tracefixd/span"
)

// ledger lists the usage that a trace's settled spans have claimed.
type ledger struct {
	entries []entry
	// byCounts finds, in a long ledger, the newest entry with a given input and output.
	byCounts map[[2]int64]int32
	// hasCarrier says that some span reported usage that is not a mere repeat.
	hasCarrier bool
	covers     int
	journaled  int
}

type entry struct {
	span.Tokens
	node       ref
	start, end uint64
	// claimed is the counters that no earlier twin has.
	claimed span.CounterSet
	// The first of a set of twins keeps what they have claimed, and the sources of the others.
	isTwin   bool
	have     span.CounterSet
	sources  []uint32
	previous int32 // the entry before it in byCounts, or -1
}

// covers reports whether the figure includes those of the spans below.
func covers(role span.Role) bool { return role != span.RoleCall && role != span.RoleSettled }

// isCarrier reports whether the figure is more than a repeat of others.
func isCarrier(role span.Role) bool { return role > span.RoleWrapper }

func (l *ledger) notice(tokens *span.Tokens) {
	l.hasCarrier = l.hasCarrier || tokens != nil && isCarrier(tokens.Role)
}

func (e *entry) key() [2]int64 { return [2]int64{e.Get(span.Input), e.Get(span.Output)} }

func (e *entry) claim() span.Usage {
	var claim span.Usage
	for c, n := range e.All() {
		if e.claimed&(1<<c) != 0 {
			claim.Set(c, n)
		}
	}
	return claim
}

// recentCalls bounds the search for a twin. Calls are entered in order of their start, so twins are neighbours.
const recentCalls = 64

func (l *ledger) add(e entry) {
	e.claimed, e.have, e.previous = e.Reported, e.Reported, -1
	if l.byCounts == nil && len(l.entries) >= recentCalls {
		l.byCounts = map[[2]int64]int32{}
		for i := range l.entries {
			l.index(&l.entries[i], i)
		}
	}
	if l.byCounts != nil {
		l.index(&e, len(l.entries))
	}
	if covers(e.Role) {
		l.covers++
	} else if twin := l.twinOf(&e); twin != nil {
		e.isTwin, e.claimed = true, e.Reported&^twin.have
		twin.have |= e.Reported
		twin.Response = cmp.Or(twin.Response, e.Response)
		twin.sources = append(twin.sources, e.Source)
	}
	l.entries = append(l.entries, e)
}

func (l *ledger) index(e *entry, position int) {
	if previous, ok := l.byCounts[e.key()]; ok {
		e.previous = previous
	}
	l.byCounts[e.key()] = int32(position)
}

// twinOf finds the same call as e, seen by another instrumentation.
func (l *ledger) twinOf(e *entry) *entry {
	if e.Role != span.RoleCall {
		return nil
	}
	before := func(position int) int { return position - 1 }
	position := len(l.entries) - 1
	if l.byCounts != nil {
		before = func(position int) int { return int(l.entries[position].previous) }
		position = int(e.previous)
	}
	for range recentCalls {
		if position < 0 {
			break
		}
		other := &l.entries[position]
		if other.Role == span.RoleCall && !other.isTwin && other.key() == e.key() &&
			overlap(e, other) &&
			(e.Response == 0 || other.Response == 0 || e.Response == other.Response) &&
			e.Source != other.Source && !slices.Contains(other.sources, e.Source) {
			return other
		}
		position = before(position)
	}
	return nil
}

// overlap is false for one call that starts as another ends, unless one of them took no time.
func overlap(a, b *entry) bool {
	from, to := max(a.start, b.start), min(a.end, b.end)
	return from < to || from == to && (a.start == a.end || b.start == b.end)
}

// countTokens sets counted for each going span that has usage.
func (t *tree) countTokens(p *pass) {
	l := &t.ledger
	claimants := p.path[:0]
	for _, h := range p.going {
		if h.Tokens != nil && (isCarrier(h.Tokens.Role) || !l.hasCarrier) {
			claimants = append(claimants, h)
		}
	}
	slices.SortStableFunc(claimants, func(a, b *held) int { return cmp.Compare(a.Start, b.Start) })
	old := len(l.entries)
	p.counts = slices.Grow(p.counts[:0], len(claimants))[:len(claimants)]
	for i, h := range claimants {
		l.add(entry{Tokens: *h.Tokens, node: h.node, start: h.Start, end: h.End})
		p.counts[i] = l.entries[old+i].claim()
		h.counted, h.twin = &p.counts[i], l.entries[old+i].isTwin
	}
	if l.covers > 0 && len(claimants) > 0 {
		t.subtractCovered(old, p.counts)
	}
	clear(claimants)
	p.path = claimants[:0]
}
