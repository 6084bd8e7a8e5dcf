// Package splice removes spans from traces without making orphans, second
// roots or cycles, and decides which span counts each token.
//
// Spans wait until their trace is whole or their time is up. A span that is
// sent under a parent that has not come pins that parent, which is then sent
// whatever the rules say. The package does no I/O and reads no clock.
package splice

import (
	"slices"
	"time"
	"unique"

	"tracefixd/span"
)

// Arrival is what the Splicer needs to know of a span.
type Arrival struct {
	TraceID         span.TraceID
	ID, Parent      span.ID
	Start, End      uint64
	ParentElsewhere bool
	HasMessages     bool
	Repairs         span.Repairs
	Verdict         Verdict
	// Tag comes back in the span's Outcome. It does not survive a restart.
	Tag uint32
	// Tokens is nil if the span reports no usage.
	Tokens *span.Tokens
	Packed span.Packed
}

// Describe returns the Arrival of s, with no Verdict, Tag or Packed yet.
func Describe(s *span.Span) Arrival {
	a := Arrival{
		TraceID: s.TraceID, ID: s.ID, Parent: s.Parent, Start: s.Start, End: s.End, ParentElsewhere: s.ParentElsewhere, Repairs: s.Repairs,
		HasMessages: slices.ContainsFunc(s.Events, func(e span.Event) bool { return e.IsMessage() }),
	}
	if s.Tokens.Reported != 0 {
		a.Tokens = new(s.Tokens)
	}
	return a
}

// Fate is what became of a span.
type Fate uint8

// The fates.
const (
	Sent Fate = iota
	Spliced
	Pruned
	Duplicate
)

// Outcome reports a span's fate. It is valid only during the call that receives it.
type Outcome struct {
	*Arrival
	Fate Fate
	// Rule is the rule that removed the span or would have, counting from 1.
	Rule uint16
	// Twin says that another span has already reported this model call.
	Twin bool
	// Edit is how to send the span. For one that is removed, only Counted and Repairs apply.
	Edit span.Edit
}

// Splicer holds the traces in progress. It is not safe for concurrent use.
type Splicer struct {
	hold, remember int64
	limit          int
	waitForRemote  bool
	journaling     bool
	settle         func(*Outcome)

	traces  map[span.TraceID]*trace
	queues  [standings]queue // by last activity
	written queue            // by position in the journal
	// finished holds whole traces, and stubs unfinished ones that were cut down to their id.
	finished, stubs archive
	timers          timers
	touched         []*trace // since the last Release
	dirty           []*trace // since the last Journal
	archived        []byte   // journal entries for what was archived since then

	memory memory
	// Spans that started by blindBefore may be pinned in a skeleton that was evicted. That holds until blindUntil.
	blindBefore uint64
	blindUntil  int64

	// Scratch space.
	outcome     Outcome
	pass        pass
	packs       span.PackWriter
	spareTraces spares[trace]
	spareHeld   spares[held]
	buffer      []byte
}

// New returns an empty Splicer that calls settle once for each span it is given.
// With journaling, every Release must be followed by a Journal.
func New(config Config, journaling bool, settle func(*Outcome)) *Splicer {
	s := &Splicer{
		hold: int64(config.Hold), remember: int64(config.Remember), limit: int(config.MaxMemory),
		waitForRemote: config.WaitForRemoteParents, journaling: journaling, settle: settle,
		traces: map[span.TraceID]*trace{}, written: queue{order: byJournal},
	}
	s.memory.origins = map[unique.Handle[string]]int{}
	return s
}

// SetMaxMemory changes the memory limit from the next Release on.
func (s *Splicer) SetMaxMemory(bytes int) { s.limit = bytes }

// Release sends the spans of whole traces, those that are overdue, and the oldest if memory is short.
// Call it after each request, and a few times a second.
func (s *Splicer) Release(now time.Time) {
	at := now.UnixNano()
	for _, t := range s.touched {
		t.touched = false
		if t.whole() {
			s.release(t, everything)
		}
		s.file(t, at)
	}
	clear(s.touched)
	s.touched = s.touched[:0]
	for len(s.timers) > 0 && at-s.timers[0].oldest >= s.hold {
		t := s.timers[0]
		s.release(t, func(_ int, h *held) bool { return at-h.arrived >= s.hold })
		s.file(t, at)
	}
	s.expire(at)
	s.relieve(at)
}

// Flush sends every waiting span.
func (s *Splicer) Flush(now time.Time) {
	s.Release(now)
	for len(s.timers) > 0 {
		t := s.timers[0]
		s.release(t, everything)
		s.file(t, now.UnixNano())
	}
}

func everything(int, *held) bool { return true }

// Stats describes what a Splicer holds.
type Stats struct {
	Waiting, Traces, Bytes int
	// Evicted counts skeletons that were forgotten or cut down before their time.
	Evicted int
}

// Stats returns the current figures.
func (s *Splicer) Stats() Stats {
	return Stats{Waiting: s.memory.spans, Traces: len(s.traces) + len(s.finished.index) + len(s.stubs.index), Bytes: s.bytes(), Evicted: s.memory.evicted}
}

func (s *Splicer) report(a *Arrival, fate Fate, rule uint16) *Outcome {
	s.outcome = Outcome{Arrival: a, Fate: fate, Rule: rule}
	return &s.outcome
}
