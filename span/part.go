package span

// Part marks a span that cannot be completed from its own record: a call
// without its result, a tool whose real parent has not ended yet. Parts wait on
// disk, mapped and stripped, until their producer's Mender lets them go.
type Part struct {
	// Mender is the name that the producer's Mender is registered under.
	Mender string
	// Group separates parts of one trace that have nothing to do with each other.
	Group ID
	// Wait is how long the part waits before it is due.
	Wait Wait
	// Trigger runs the Mender on the group once the part's request is read.
	Trigger bool
	// Memo marks a note that is not a span. It is never sent or counted, and is dropped when due.
	Memo bool
	// Hints carry what the Mender needs and the backend does not. They must hold no content.
	Hints Attrs
	// Due tells the Mender that the part can wait no longer. It is not stored.
	Due bool
}

// Wait is how long a Part may wait.
type Wait uint8

// The waits. The numbers are stored on disk.
const (
	WaitHold     Wait = iota // splice.hold since it came
	WaitMoment               // a second, or splice.hold if that is shorter
	WaitRemember             // splice.remember since its group last received a part
)

// Mender completes the parts of one group, which it gets in order of arrival
// whenever a trigger has come or a part is due. It returns the spans that are
// ready and the parts that wait on; a part in neither was merged into another.
//
// It keeps nothing, and gives no span the attribute or event list of another.
// Ready spans are parts that it was given, which it may change, except for their
// trace id. Those that wait on it must leave unchanged; it may add memos.
// A span that is due is ready even if it is returned as waiting.
type Mender func(parts []*Span) (ready, waiting []*Span)
