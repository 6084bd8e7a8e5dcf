package decode

import (
	"iter"

	"tracefixd/span"
)

// Some producers have no spans, but records that give spans only together, and that do not even name their
// trace. A record whose run is not all in its request waits in a provisional group: its facts as the hints of
// one fragment, and before that a fragment for each piece of its content. The Mender reads the records back,
// and makes the spans with the code that the decoder uses for a whole run.

// Group names a provisional group.
type Group struct {
	Mender string
	// Key is a hash of what the group's records have in common, such as a task's id.
	Key span.ID
}

func (g Group) traceID() (id span.TraceID) {
	copy(id[:], g.Key[:])
	copy(id[len(g.Key):], g.Key[:])
	return id
}

// Address directs m to the group, and returns it. With trigger, the group's Mender runs when m arrives.
func (g Group) Address(m *span.Memo, trigger bool) *span.Memo {
	m.TraceID, m.Mender, m.Provisional, m.Trigger = g.traceID(), g.Mender, true, trigger
	return m
}

// Hold has a record, whose fields list names, wait in the group for as long as the group receives anything.
func (g Group) Hold(sink Sink, origin *span.Origin, position int, trigger bool, list func(*Facts)) {
	var contents []Content
	facts := Facts{contents: &contents}
	list(&facts)
	facts.attrs.Add("contents", span.Int(int64(len(contents)))) // so that only this fragment has hints
	var s span.Span
	begin := func() {
		s.Reset()
		// A fragment needs an id and a time to be valid, but they are never sent.
		s.Origin, s.TraceID, s.ID, s.Start, s.End, s.Name = origin, g.traceID(), g.Key, 1, 1, "record"
		s.Part = &span.Part{Mender: g.Mender, Wait: span.WaitRemember, Fragment: true, Provisional: true}
	}
	for i := range contents {
		begin()
		contents[i].carry(&s)
		sink.Span(0, &s)
	}
	begin()
	s.Part.Hints, s.Part.Trigger = facts.attrs, trigger
	sink.Span(position, &s)
}

// Held is a record that waits.
type Held struct {
	// Parts are its fragments. They wait on, or are used up, together.
	Parts []*span.Span
	// End is how many of the group's parts had come with it, to compare with a memo's After.
	End int
}

// HeldRecords yields the records among a Mender's parts, in order of arrival.
func HeldRecords(parts []*span.Span) iter.Seq[Held] {
	return func(yield func(Held) bool) {
		start := 0
		for i, s := range parts {
			if len(s.Part.Hints) == 0 {
				continue
			}
			if !yield(Held{Parts: parts[start : i+1], End: i + 1}) {
				return
			}
			start = i + 1
		}
	}
}

// Read fills the fields that list names. They are valid while the Mender runs.
func (h Held) Read(list func(*Facts)) {
	last := len(h.Parts) - 1
	contents := make([]Content, last)
	for i := range contents {
		contents[i].filtered = h.Parts[i]
	}
	list(&Facts{attrs: h.Parts[last].Part.Hints, reading: true, contents: &contents})
}

// MendedSink is the Sink through which a Mender makes spans and writes to other groups.
type MendedSink struct{ span.Mended }

// Span adds a copy of s to Made.
func (k *MendedSink) Span(_ int, s *span.Span) { k.Made = append(k.Made, s.Clone()) }

// Memo adds m itself to Forwarded.
func (k *MendedSink) Memo(m *span.Memo) { k.Forwarded = append(k.Forwarded, m) }

// Reject counts a record that gives no span.
func (k *MendedSink) Reject(int, string) { k.Rejected++ }
