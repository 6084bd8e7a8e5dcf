package span

import "time"

// Some producers spread a span, or the facts that find its parent, over several
// requests. Their decoders mark what is incomplete as a Part, and note what later
// requests need to know in a Memo. Both wait in the store, in groups named by
// trace id, Mender and Group, until the producer's Mender completes them.

// Part marks a span that cannot be completed from its own record: a call without
// its result, or a tool whose real parent has not ended. It waits mapped and stripped.
type Part struct {
	// Mender is the name that the producer's Mender is registered under.
	Mender string
	// Group separates parts of one trace that have nothing to do with each other.
	Group ID
	// Wait is how long the part waits before it is due.
	Wait Wait
	// Trigger runs the Mender on the group once the part's request is read.
	Trigger bool
	// Fragment says that the part is only material for other spans, such as a message.
	// It passes the content policy like a span, but is never sent, counted or shown as one.
	Fragment bool
	// Provisional says that a fragment's record does not tell its trace, so that the trace id
	// only names its group. It is never sampled out or parked; the spans made of it are sampled.
	Provisional bool
	// Opens, if set, names the agent whose run a provisional fragment begins. While the fragment waits,
	// that run is shown as open, with the fragment's start and conversation.
	Opens string
	// Hints carry what the Mender needs and the backend does not. They must hold no unfiltered content.
	Hints Attrs

	// Due tells the Mender that the part can wait no longer. It is not stored.
	Due bool
}

// Memo is a note for a group's Mender. It is never sent or counted, and skips the content policy.
type Memo struct {
	// TraceID and TraceText are as in a Span, and the five fields after them as in a Part.
	TraceID     TraceID
	TraceText   string
	Mender      string
	Group       ID
	Wait        Wait
	Trigger     bool
	Provisional bool
	// Kind names the producer's type that Facts spell out. Facts must hold no content.
	Kind  string
	Facts Attrs

	// Due tells the Mender that it sees the memo for the last time. It is not stored.
	Due bool
	// After is how many of the parts given to the Mender came before the memo. It is not stored.
	After int
}

// Wait is how long a Part or a Memo may wait.
type Wait uint8

// The waits. The numbers are stored on disk.
const (
	WaitHold     Wait = iota // splice.hold since it came
	WaitMoment               // a second, or splice.hold if that is shorter
	WaitRemember             // splice.remember since a part or memo last came to its group from outside
	WaitSilence              // splice.hold since the same
	WaitBatch                // BatchWait since it came
	WaitLong                 // splice.remember since it came
	WaitWatch                // the same, and meanwhile all that comes to its group is a trigger
	WaitWeek                 // a week since it came, or splice.remember if that is longer
	WaitCount                // the number of waits
)

// BatchWait returns how long an SDK may keep a batch: a fiftieth of splice.hold, but 6s if hold allows.
func BatchWait(hold time.Duration) time.Duration { return min(hold, max(hold/50, 6*time.Second)) }

// Mender completes one group, whenever a trigger has come or a part or memo is due.
// It gets parts and memos in order of arrival, and may be given none of either.
// It keeps nothing, and gives no span the attribute or event list of another.
// When too much waits under one trace id, the oldest parts and memos are due early.
//
// At a shutdown, every part is due except the fragments, which stay in the store, and so is every memo
// that waits a moment, and every timer of splice.hold. Without a store, and at the end of a file,
// fragments are due as well. Either is repeated until nothing is due, since a Mender may leave new memos.
type Mender func(parts []*Span, memos []*Memo) Mended

// Mended is a Mender's result. A part in neither Ready nor Waiting was merged into another span.
type Mended struct {
	// Ready are given parts that are complete, and no fragments. The Mender may have changed all but their trace id.
	Ready []*Span
	// Waiting are given parts, unchanged. One that is due is ready all the same, or dropped if it is a fragment.
	Waiting []*Span
	// Memos are what the group remembers: given memos, unchanged, which are dropped if they are due,
	// and new ones, of which only Wait, Kind and Facts count.
	Memos []*Memo

	// Only a group with a provisional part or memo has the following. They are stored in one step with the group's change.

	// Made are new spans of any trace, or fragments for provisional groups. They take every stage that
	// a decoder's spans take, in this order: they are tidied, sampled, mapped and counted as received.
	Made []*Span
	// Packed are more such spans, after those. Encoded, they take a fraction of the memory.
	Packed []Packed
	// Forwarded are memos for other provisional groups. They arrive there as a decoder's would, triggers included.
	Forwarded []*Memo
	// Rejected counts the records of which no span could be made. They count as received and rejected.
	Rejected int
}
