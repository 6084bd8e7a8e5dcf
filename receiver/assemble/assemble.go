// Package assemble holds the parts of runs until their producer's Mender has
// completed them. Like splice, it does no I/O, reads no clock and knows no producer.
package assemble

import (
	"container/list"
	"math"
	"slices"
	"strings"
	"time"

	"tracefixd/span"
	"tracefixd/span/wire"
)

// Output takes the parts that leave. Memos and fragments leave without a word.
type Output interface {
	// Ready takes a span that was made of the part was, which came at arrived. The span is valid only during the call.
	Ready(was, s *span.Span, arrived time.Time)
	// Merged takes a part that has gone into another span.
	Merged(was *span.Span)
	// Made takes new spans, which are valid only during the call. It must not call the Assembler.
	Made(mender string, spans []*span.Span, rejected int)
}

// Config holds the waits, and the Menders by name.
type Config struct {
	Hold, Remember time.Duration
	Menders        map[string]span.Mender
}

// Key names a group of parts.
type Key struct {
	TraceID span.TraceID
	Group   span.ID
	Mender  string
}

// Arrival is a part as it comes.
type Arrival struct {
	Key     Key
	Wait    span.Wait
	Trigger bool
	// Fragment and Memo are false for a span.
	Fragment, Memo bool
	Packed         span.Packed
}

// Describe returns the Arrival of a span that has a Part, with no Packed yet.
func Describe(s *span.Span) Arrival {
	return Arrival{Key: Key{s.TraceID, s.Part.Group, s.Part.Mender}, Wait: s.Part.Wait, Trigger: s.Part.Trigger, Fragment: s.Part.Fragment}
}

// DescribeMemo returns the Arrival of a memo.
func DescribeMemo(m *span.Memo) Arrival {
	return Arrival{Key: Key{m.TraceID, m.Group, m.Mender}, Wait: m.Wait, Trigger: m.Trigger, Memo: true, Packed: m.Pack()}
}

// DescribePacked returns the Arrival of a packed part or memo.
func DescribePacked(packed span.Packed) (Arrival, error) {
	if packed.IsMemo() {
		var m span.Memo
		err := m.Decode(packed.Body)
		return DescribeMemo(&m), err
	}
	var s span.Span
	if s.Decode(packed.Body) != nil || s.Part == nil {
		return Arrival{}, wire.ErrMalformed
	}
	arrival := Describe(&s)
	arrival.Packed = packed
	return arrival, nil
}

type part struct {
	packed         span.Packed
	group          *group
	arrived        time.Time
	wait           span.Wait
	fragment, memo bool

	serial uint64
	// base is its position in the journal, if journaled.
	base      uint64
	journaled bool
	element   *list.Element // in Assembler.parts; nil once it has left
}

func (p *part) isSpan() bool { return !p.memo && !p.fragment }

type group struct {
	key       Key
	parts     []*part
	active    time.Time
	triggered bool
}

// What things cost on the heap, in bytes.
const partCost, groupCost = 176, 176

// Assembler is not safe for concurrent use.
type Assembler struct {
	config Config
	output Output

	groups    map[Key]*group
	parts     list.List // by position in the journal
	triggered []*group
	nextDue   time.Time // no part is due before this
	spans     int
	bytes     int
	scratch   scratch

	journal
}

// New returns an empty Assembler. With journaling, every Release must be followed by a Journal.
func New(config Config, journaling bool, output Output) *Assembler {
	return &Assembler{config: config, output: output, groups: map[Key]*group{}, journal: journal{on: journaling}}
}

// Waiting returns the number of waiting spans, and the memory that they and the memos take.
func (a *Assembler) Waiting() (spans, bytes int) { return a.spans, a.bytes }

// Add takes a part, copying its body.
func (a *Assembler) Add(arrival *Arrival, now time.Time) {
	a.serial++
	if g := a.add(arrival, a.serial, now).group; arrival.Trigger && !g.triggered {
		g.triggered = true
		a.triggered = append(a.triggered, g)
	}
}

func (a *Assembler) add(arrival *Arrival, serial uint64, now time.Time) *part {
	g := a.groups[arrival.Key]
	if g == nil {
		g = &group{key: arrival.Key}
		g.key.Mender = strings.Clone(g.key.Mender)
		a.groups[g.key] = g
		a.bytes += groupCost
	}
	g.active = now
	p := &part{packed: arrival.Packed.Own(), group: g, arrived: now, wait: arrival.Wait, fragment: arrival.Fragment, memo: arrival.Memo, serial: serial}
	a.insert(p)
	return p
}

func (a *Assembler) insert(p *part) {
	p.group.parts, p.element = append(p.group.parts, p), a.parts.PushBack(p)
	a.bytes += partCost + len(p.packed.Body)
	if p.isSpan() {
		a.spans++
	}
	if due := a.due(p); due.Before(a.nextDue) {
		a.nextDue = due
	}
	a.noteAdded(p)
}

// drop lets go of a part. The caller takes it out of its group.
func (a *Assembler) drop(p *part) {
	a.parts.Remove(p.element)
	p.element = nil
	a.bytes -= partCost + len(p.packed.Body)
	if p.isSpan() {
		a.spans--
	}
	a.noteDropped(p)
}

func (a *Assembler) sweep(g *group) {
	if g.parts = slices.DeleteFunc(g.parts, func(p *part) bool { return p.element == nil }); len(g.parts) == 0 {
		delete(a.groups, g.key)
		a.bytes -= groupCost
	}
}

func (a *Assembler) due(p *part) time.Time {
	switch p.wait {
	case span.WaitRemember:
		return p.group.active.Add(max(a.config.Remember, a.config.Hold))
	case span.WaitMoment:
		return p.arrived.Add(min(a.config.Hold, time.Second))
	default:
		return p.arrived.Add(a.config.Hold)
	}
}

// Release mends the groups that have been triggered, and then the oldest until at most maxBytes are held.
func (a *Assembler) Release(now time.Time, maxBytes int) {
	defer func() { a.scratch = scratch{} }()
	for i := 0; i < len(a.triggered); i++ { // a forwarded memo may trigger more
		g := a.triggered[i]
		if g.triggered = false; len(g.parts) > 0 { // a Tick may have emptied it
			a.mend(g, now, func(*part) bool { return false })
		}
	}
	clear(a.triggered)
	a.triggered = a.triggered[:0]
	for a.bytes > maxBytes {
		// The older half of a group goes, so that a large one is not mended over and over.
		g := a.parts.Front().Value.(*part).group
		last := g.parts[len(g.parts)/2].serial
		a.mend(g, now, func(p *part) bool { return p.serial <= last })
	}
}

// Tick mends the groups that have a part due. It looks at every group, so call it only a few times a second.
func (a *Assembler) Tick(now time.Time) {
	if now.Before(a.nextDue) {
		return
	}
	a.nextDue = now.Add(a.config.Remember)
	isDue := func(p *part) bool { return !a.due(p).After(now) }
	for _, g := range a.groups {
		if slices.ContainsFunc(g.parts, isDue) {
			a.mend(g, now, isDue)
		}
		for _, p := range g.parts {
			if due := a.due(p); due.Before(a.nextDue) {
				a.nextDue = due
			}
		}
	}
}

// Flush lets every span go. Most memos stay, for spans that may still come, and so do fragments that are journaled.
func (a *Assembler) Flush(now time.Time) {
	isDue := func(p *part) bool { return p.isSpan() || p.wait == span.WaitMoment || p.fragment && !a.on }
	for {
		a.Release(now, math.MaxInt)
		var groups []*group
		seen := map[*group]bool{}
		for e := a.parts.Front(); e != nil; e = e.Next() {
			if p := e.Value.(*part); isDue(p) && !seen[p.group] {
				seen[p.group], groups = true, append(groups, p.group)
			}
		}
		if len(groups) == 0 {
			return
		}
		for _, g := range groups {
			a.mend(g, now, isDue)
		}
	}
}
