// Package splice removes spans from traces without making orphans, second roots or cycles.
//
// Spans wait until their trace is whole or their time is up. A span that is sent under a parent that
// has not come pins that parent, which is then sent whatever the rules say. The package works on one
// Trace at a time. It does no I/O and reads no clock: times are on any clock that does not jump.
package splice

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/splice/usage"
)

// Arrival is a span as it comes.
type Arrival struct {
	Span    span.Borrowed
	Verdict Verdict
	// Labels come back in the span's Outcome. Like the span, they are borrowed.
	Labels string
	// HasWaited says that the span, if it is a start, has waited for its end elsewhere.
	HasWaited bool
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
	span.Outline
	Span   span.Borrowed
	Labels string
	Fate   Fate
	// Rule is the rule that removed the span or would have, counting from 1.
	Rule uint16
	// IsImmediate says that the span's own rule has removed it as it was added.
	IsImmediate bool
	// Agent is the name of the agent above, for a span that names none.
	Agent string
	// IsDemoted says that the span came as a call of a model or tool, and another has turned out to record that call.
	IsDemoted bool
	// IsUnmeasured says that the metrics get the length and outcome of its call from another span.
	IsUnmeasured bool
	// Key, if not 0, is shared by two records of one call that leave apart: a request for a tool and its execution,
	// or a span's start and its end. The second has it only once the first has left, and the first only if IsCutOff.
	Key uint64
	// IsCutOff says that a stop keeps it from waiting for a second record, which may come.
	IsCutOff bool
	// Spent, if not nil, is what the span adds to its run: Edit.Counted, or what a twin in another trace has left with.
	Spent *span.Usage
	// Refund, if not nil, is what the span counts for others that left with too little. Edit.Inherited includes it.
	Refund *span.Usage
	// Edit is how to send the span. For one that is removed, only Counted and Repairs apply.
	Edit span.Edit
}

// Splicer holds the settings, and the scratch space of one goroutine.
type Splicer struct {
	// Recent has the latest model calls of all traces. It may be nil.
	Recent *usage.Recent
	// OnOneCall is told when two spans of a tool that have left turn out to be one call. It may be nil.
	OnOneCall func(tool uint64)
	// OnExecution is told when a span of a tool that has left turns out to be no request. It may be nil.
	OnExecution func(tool uint64)
	// IsStopping says that the process ends, so that a span's start which goes now has not had its wait.
	IsStopping bool

	config Config
	report func(*Outcome)

	// isCuttingOff says that the spans at hand go because of a stop, and that their run goes on.
	isCuttingOff bool

	outcome   Outcome
	going     []*waitingSpan
	decided   []*waitingSpan
	tools     []*waitingSpan
	claims    []usage.Claim
	positions []int
	shares    []usage.Share
	sums      []sum
	context   []span.ContextAttr
}

// New returns a Splicer that calls report once for each span that it is given.
func New(config Config, report func(*Outcome)) *Splicer {
	return &Splicer{config: config, report: report}
}

// Add puts a span that has been waiting since arrived into its trace. Call Release after a request's last span.
func (s *Splicer) Add(t *Trace, a *Arrival, arrived time.Duration) {
	outline, details := a.Span.OutlineAndDetails()
	n := t.find(outline.ID)
	if s.addStartOrEnd(t, n, a, &outline, arrived) {
		return
	}
	n, repairs, isDuplicate := t.claimNode(n, &outline)
	if isDuplicate {
		s.reportDuplicate(a.Span)
		return
	}
	repairs |= s.place(t, n, &outline, a.Verdict)
	expected := t.noteArrival(n, &outline, &details)
	nd := &t.nodes[n]

	// Most removed spans have nothing that another span could come to need, and go at once.
	leavesNothing := outline.Role == span.RoleUnknown && !outline.HasMessages && !outline.HasFailure &&
		!outline.Tentative && !outline.IsLLM && !outline.CallsTool && t.below[n] == nil && a.Labels == ""
	if a.Verdict.Action.Removes() && leavesNothing && !nd.pinned && nd.parent != none && !s.isLongLived(&outline) {
		nd.state = removed
		o := s.startOutcome(&outline, a.Span, removal(a.Verdict.Action))
		o.Rule, o.IsImmediate, o.Edit.Repairs = a.Verdict.Rule, true, repairs
		s.report(o)
		return
	}
	nd.waiting = newWaitingSpan(a, &outline, n, arrived)
	nd.waiting.treeRepairs, nd.waiting.expected = repairs, expected
	t.addWaiting(nd.waiting)
	s.correctCall(t, nd.waiting) // at once, since its trace may wait for longer than the client's span is remembered
}

func newWaitingSpan(a *Arrival, o *span.Outline, n ref, arrived time.Duration) *waitingSpan {
	w := spareFor(len(a.Span.Record) + len(a.Labels))
	w.room = append(append(w.room, a.Span.Record...), a.Labels...)
	texts := view.String(w.room)
	w.packed.Origin, w.packed.Record, w.labels = a.Span.Origin, texts[:len(a.Span.Record)], texts[len(a.Span.Record):]
	w.Outline, w.verdict, w.node, w.arrived = *o, a.Verdict, n, arrived
	return w
}

func (s *Splicer) reportDuplicate(record span.Borrowed) {
	s.report(s.startOutcome(new(record.Outline()), record, Duplicate))
}

func (s *Splicer) startOutcome(outline *span.Outline, record span.Borrowed, fate Fate) *Outcome {
	o := &s.outcome
	*o = Outcome{}
	o.Outline, o.Span, o.Fate = *outline, record, fate
	return o
}

// place makes n the node of a span that has come.
func (s *Splicer) place(t *Trace, n ref, o *span.Outline, verdict Verdict) span.Repairs {
	repairs := t.attach(n, o.Parent, o.ParentElsewhere && !s.config.WaitForRemoteParents)
	nd := t.change(n)
	nd.state, nd.prune, nd.holdsLoop = waiting, verdict.pruneRule(), o.HoldsLoop
	t.mark(n, o)
	s.settleAsked(t, n, o)
	return repairs
}

// isLongLived reports whether a span lasted so long that its skeleton may have been forgotten, with its pin.
func (s *Splicer) isLongLived(o *span.Outline) bool {
	return o.End-o.Start >= uint64(s.config.Remember/2) && !o.IsAmongSteps
}

func removal(action Action) Fate {
	if action == Splice {
		return Spliced
	}
	return Pruned
}

// Due returns when a waiting span is first overdue. There must be one.
func (c *Config) Due(t *Trace) time.Duration {
	if t.lingeringSince != 0 {
		return min(c.lingerDue(t), t.oldest+c.Hold)
	}
	return t.oldest + c.Hold
}

// MaxWaiting bounds what one trace's waiting spans take, since a trace is in memory as a whole.
const MaxWaiting = 32 << 20

// IsOversized reports whether spans of the trace must go before their time, since they take more than MaxWaiting.
// A skeleton of more than half that size leaves them less, down to a quarter.
func (t *Trace) IsOversized() bool {
	room := min(max(MaxWaiting*3/2-t.skeletonMemory(), MaxWaiting/4), MaxWaiting)
	return t.waitingBytes+len(t.waiting)*waitingMemory > room
}

// Release decides the spans that can go: all of a whole trace, or else the overdue ones.
// One call takes a few MiB of them, and reports whether to call again.
func (s *Splicer) Release(t *Trace, now time.Duration) (more bool) {
	switch {
	case len(t.waiting) == 0 || !t.IsWhole():
		return s.ReleaseOverdue(t, now)
	case s.lingers(t, now):
		return s.releaseOverdue(t, now)
	}
	return s.Flush(t)
}

// ReleaseOverdue is Release for a trace of which more is known to come, although it may look whole.
func (s *Splicer) ReleaseOverdue(t *Trace, now time.Duration) (more bool) {
	if len(t.waiting) == 0 {
		return false
	}
	t.setLingering(0)
	return s.releaseOverdue(t, now)
}

func (s *Splicer) releaseOverdue(t *Trace, now time.Duration) (more bool) {
	t.isInPieces = true
	switch {
	case t.IsOversized():
		return s.Flush(t) && (t.IsOversized() || s.config.Due(t) <= now)
	case s.config.Due(t) > now:
		return false
	}
	s.prolongRequests(t, now-s.config.Hold)
	return s.release(t, now-s.config.Hold)
}

// Flush is Release for every waiting span.
func (s *Splicer) Flush(t *Trace) (more bool) { return s.release(t, math.MaxInt64) }

// FlushAtStop is Flush for a process that ends, so that a run which goes on is measured by the next.
func (s *Splicer) FlushAtStop(t *Trace) (more bool) {
	s.isCuttingOff = !t.IsWhole() || t.lingeringSince != 0
	defer func() { s.isCuttingOff = false }()
	return s.Flush(t)
}

// turn is a span's end. A top's is after any other, since its totals are to include what outlasts it.
func (w *waitingSpan) turn() uint64 {
	if w.Parent.IsZero() || w.ParentElsewhere {
		return math.MaxUint64
	}
	return w.End
}

// release decides spans that arrived by the given time.
func (s *Splicer) release(t *Trace, arrivedBy time.Duration) (more bool) {
	const passBytes = 2 << 20
	s.going = s.going[:0]
	for _, w := range t.waiting {
		if w.arrived <= arrivedBy {
			s.going = append(s.going, w)
		}
	}
	s.hurryRequests(t, arrivedBy)
	if t.waitingBytes > passBytes {
		// Children end first, and should go first: they may leave something to their parents.
		slices.SortStableFunc(s.going, func(a, b *waitingSpan) int {
			return cmp.Or(cmp.Compare(a.turn(), b.turn()), cmp.Compare(b.Start, a.Start))
		})
		count := 0
		for size := 0; count < len(s.going) && size < passBytes; count++ {
			size += len(s.going[count].packed.Record)
		}
		more = count < len(s.going)
		clear(s.going[count:])
		s.going = s.going[:count]
	}
	if len(s.going) == 0 {
		t.removeWaiting(func(*waitingSpan) bool { return false }) // for the time of the oldest
		return false
	}
	s.decidePass(t)
	for _, w := range s.going {
		w.recycle()
	}
	clear(s.going)
	return more
}
