package decode

import (
	"sync"

	"tracefixd/span"
)

// Some producers have no spans, but records that give spans only together, and that do not even name their
// trace. A record whose run is not all in its request waits in a provisional group: its facts, and what the
// content policy leaves of its content, are the hints of a fragment. The Mender reads the records back,
// and makes the spans with the code that the decoder uses for a whole run.

// Group names a provisional group.
type Group struct {
	Mender string
	// Key is a hash of what the group's records have in common, such as a task's id.
	Key span.ID
}

// TraceID returns the id that the group waits under.
func (g Group) TraceID() (id span.TraceID) {
	copy(id[:], g.Key[:])
	copy(id[len(g.Key):], g.Key[:])
	return id
}

// Address directs m to the group, and returns it. With trigger, the group's Mender runs when m arrives.
func (g Group) Address(m *span.Memo, trigger bool) *span.Memo {
	m.TraceID, m.Mender, m.Provisional, m.Trigger = g.TraceID(), g.Mender, true, trigger
	return m
}

// Enter makes s a fragment of the group. Its trace id is lost.
func (g Group) Enter(s *span.Span, wait span.Wait, hints span.Attrs) {
	s.TraceID, s.TraceText = g.TraceID(), ""
	s.Part = &span.Part{Mender: g.Mender, Wait: wait, Fragment: true, Provisional: true, Hints: hints}
}

// Hold has a record, whose fields list names, wait in the group for as long as the group receives anything.
func (g Group) Hold(sink Sink, origin *span.Origin, position int, trigger bool, list func(*Facts)) {
	facts := spareFacts.Get().(*Facts)
	facts.attrs, facts.lists = facts.attrs[:0], facts.lists[:0]
	facts.filter.sink, facts.filter.origin = sink, origin
	list(facts)
	// A fragment needs an id and a time to be valid, but they are never sent.
	s := &facts.filter.carrier
	s.Reset()
	s.Origin, s.ID, s.Start, s.End, s.Name = origin, g.Key, 1, 1, "record"
	g.Enter(s, span.WaitRemember, facts.attrs)
	s.Part.Trigger = trigger
	sink.Span(position, s)
	const mostSpare = 64 << 10
	if cap(facts.lists) <= mostSpare {
		facts.filter.sink = nil
		spareFacts.Put(facts)
	}
}

var spareFacts = sync.Pool{New: func() any { return &Facts{filter: &filter{}} }}

// MendedSink is the Sink through which a Mender makes spans and writes to other groups.
type MendedSink struct {
	span.Mended
	origin   *span.Origin // the latest that was packed, as packedAs
	packedAs span.PackedOrigin
	record   []byte
}

// Span adds a copy of s to Packed.
func (k *MendedSink) Span(_ int, s *span.Span) {
	if s.Origin != k.origin {
		k.origin, k.packedAs = s.Origin, s.Origin.Pack()
	}
	k.record = s.Append(k.record[:0])
	k.Packed = append(k.Packed, span.Packed{Origin: k.packedAs, Record: string(k.record)})
}

// Memo adds m itself to Forwarded.
func (k *MendedSink) Memo(m *span.Memo) { k.Forwarded = append(k.Forwarded, m) }

// Filter does nothing, since what is made passes the content policy later.
func (*MendedSink) Filter(*span.Span) {}

// Reject counts a record that gives no span.
func (k *MendedSink) Reject(int, string) { k.Rejected++ }
