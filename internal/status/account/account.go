// Package account records what happened to each span, for the pages and for `fix`.
//
// The pipeline appends small events to a buffer and sums up each run; the events are put together into traces only
// when somebody looks. Of attribute values they hold only a service, an agent and a conversation, as they are sent.
package account

import (
	"slices"

	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/store"
)

// Fate is where a span is, or what became of it.
type Fate uint8

// The fates. The numbers are stored on disk.
const (
	Waiting Fate = iota // for the rest of its trace
	Sent                // queued for the backend, or delivered
	Spliced
	Pruned
	Duplicate // of a span from before the history began
	Merged    // into another span of its run
	SampledOut
	Parked     // unsampled, and on disk in case sampler.keep wants its run
	Rejected   // it could not be repaired
	Unrecorded // it no longer waits, but the event that says why is lost
)

var fateNames = [...]string{"waiting", "sent", "spliced", "pruned", "duplicate", "merged", "sampled out", "parked", "rejected", "fate unknown"}

func (f Fate) String() string { return fateNames[f] }

// Rule is a splice rule as it was when it matched. Number counts from 1.
type Rule struct {
	Number int
	Text   string
}

// Span is the account of one span. Its texts come from users and may hold anything, invalid UTF-8 included.
type Span struct {
	// ID and Parent are as received.
	ID, Parent span.ID
	// ParentElsewhere says that the parent is known not to pass through this daemon.
	ParentElsewhere bool
	// Name is as mapped.
	Name, Service, Dialect string
	Type                   span.Type
	Start, End             uint64
	Failed                 bool
	Repairs                span.Repairs
	// Stripped lists keys that the content policy removed, up to a few dozen.
	Stripped []string
	// Recalled is why sampler.keep kept the span's unsampled run, or "".
	Recalled string
	// Rejection is why the span could not be repaired, or "".
	Rejection string

	Fate Fate
	// Copies counts the duplicates of the span that were dropped, and MergedCopies the repeats that were merged instead.
	Copies, MergedCopies int
	// Rule is the rule that removed the span, or would have but for Kept.
	Rule Rule
	Kept span.Kept
	// The rest is for a span that was sent. Usage is what it counts, with what it inherited.
	SentID, SentParent span.ID
	Usage              span.Usage
	// Position is the end of its commit. It has left a queue once that queue's cursor is there.
	Position uint64

	// isCutOff says that a later start has found the journal without that commit.
	isCutOff bool
	// matched has the rules that matched it when it came.
	matched []Rule
	// waiting counts the span's copies that have no fate yet.
	waiting int
	// absorbed is a part that was mended into the very same span, so that one of the two will be dropped.
	absorbed *Span
}

func (s *Span) ref() Ref { return Ref{s.ID, s.Start, s.End} }

// Trace is the account of one trace.
type Trace struct {
	ID span.TraceID
	// Spans are in order of arrival.
	Spans []*Span
	// Runs are its summaries, oldest first. Only a History has them.
	Runs []Run
	// Forgotten counts the spans that came, and whose events are lost. Spans has none of them.
	Forgotten int64

	byRef   map[Ref]*Span
	waiting int
	// received is the count of its run at the latest entry, and ruleTexts the latest text of each rule.
	received  int64
	ruleTexts map[int]string
	losses    map[lossKey]otlp.Receipt
	gaps      []store.Gap
	// recent orders traces by their last event.
	recent int
}

func newTrace(id span.TraceID) *Trace { return &Trace{ID: id, byRef: map[Ref]*Span{}} }

// IsDecided reports whether no span of the trace is waiting.
func (t *Trace) IsDecided() bool { return t.waiting == 0 }

// Failures counts the spans that failed, as tracefix.total.failures does: each once, removed ones included.
func (t *Trace) Failures() (count int) {
	for _, s := range t.Spans {
		if s.IsFailure() {
			count++
		}
	}
	return count
}

// IsFailure reports whether the span counts among the failures of its trace.
func (s *Span) IsFailure() bool {
	return s.Failed && s.Fate != Duplicate && s.Fate != Merged && s.Fate != Rejected
}

// Held is what the pipeline has of a trace at the moment.
type Held struct {
	// Received is as in a Run, or 0 if the trace is no longer remembered.
	Received        int64
	Waiting, Parked int
}

// Reconcile corrects what no event tells: that parked spans have expired, oldest first, or that the last events are lost.
func (t *Trace) Reconcile(held Held) {
	t.Forgotten += max(held.Received-t.received, 0)
	for _, s := range slices.Backward(t.Spans) {
		switch {
		case s.Fate == Parked && held.Parked > 0:
			held.Parked--
		case s.Fate == Parked:
			s.Fate = SampledOut
		case s.Fate == Waiting && held.Waiting == 0:
			s.Fate = Unrecorded
		}
	}
}
