// Package account records what happened to each span, for the status page and for `fix`.
//
// The pipeline appends small events to a buffer and does nothing else; they are
// put together into traces only when somebody looks. They hold no attribute values.
package account

import "tracefixd/span"

// Fate is where a span is, or what became of it.
type Fate uint8

// The fates.
const (
	Waiting Fate = iota // for the rest of its trace
	Sent                // queued for the backend, or delivered
	Spliced
	Pruned
	Duplicate // of a span from before the history began
	Merged    // into another span of its run
	SampledOut
	Parked // unsampled, and on disk in case sampler.keep wants its run
)

var fateNames = [...]string{"waiting", "sent", "spliced", "pruned", "duplicate", "merged", "sampled out", "parked"}

func (f Fate) String() string { return fateNames[f] }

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

	Fate Fate
	// Copies counts the duplicates of the span that were dropped, and MergedCopies the repeats that were merged instead.
	Copies, MergedCopies int
	// Rule is the rule that removed the span, or would have but for Kept. It counts from 1.
	Rule int
	Kept span.Kept
	// The rest is for a span that was sent. Usage is what it counts, with what it inherited.
	SentID, SentParent span.ID
	Usage              span.Usage
	// Position is its place in the queue; it is delivered once the queue's cursor is past that.
	Position uint64

	// waiting counts the span's copies that have no fate yet.
	waiting int
	// absorbed is a part that was mended into the very same span, so that one of the two will be dropped.
	absorbed *Span
}

func (s *Span) key() key { return key{s.ID, s.Start, s.End} }

// Trace is the account of one trace.
type Trace struct {
	ID span.TraceID
	// Spans are in order of arrival.
	Spans []*Span

	byKey   map[key]*Span
	waiting int
	// recent orders traces by their last event.
	recent int
}

// key tells apart spans that share an id.
type key struct {
	id         span.ID
	start, end uint64
}

// IsDecided reports whether no span of the trace is waiting.
func (t *Trace) IsDecided() bool { return t.waiting == 0 }
