package account

import (
	"encoding/binary"
	"unicode/utf8"

	"tracefixd/span"
	"tracefixd/span/wire"
)

// Events is a buffer of events, each: length(4) kind(1) trace(16) span(8) start(8) end(8) details.
type Events []byte

const (
	received byte = iota
	mended
	decided
)

// Ref names the span that an event is about, as the pipeline knew it until then.
type Ref struct {
	TraceID    span.TraceID
	ID         span.ID
	Start, End uint64
}

// RefOf returns the Ref of s.
func RefOf(s *span.Span) Ref { return Ref{s.TraceID, s.ID, s.Start, s.End} }

func (e *Events) begin(kind byte, ref Ref) []byte {
	b := append(append(append(*e, 0, 0, 0, 0, kind), ref.TraceID[:]...), ref.ID[:]...)
	return wire.AppendFixed64(wire.AppendFixed64(b, ref.Start), ref.End)
}

func (e *Events) end(b []byte) {
	binary.LittleEndian.PutUint32(b[len(*e):], uint32(len(b)-len(*e)-4))
	*e = b
}

// Received notes a span that has come, or has been recalled for the given reason.
func (e *Events) Received(s *span.Span, service string, fate Fate, recalled string) {
	b := appendLooks(append(e.begin(received, RefOf(s)), s.Parent[:]...), s)
	b = appendText(appendText(appendText(append(b, byte(fate)), service), s.Dialect), recalled)
	const mostKeys = 64 // an event must fit in a chunk of History
	for _, key := range s.Stripped[:min(len(s.Stripped), mostKeys)] {
		b = appendText(b, key)
	}
	e.end(b)
}

// Mended notes that a part has become the span s.
func (e *Events) Mended(part Ref, s *span.Span) {
	b := wire.AppendFixed64(wire.AppendFixed64(append(e.begin(mended, part), s.ID[:]...), s.Start), s.End)
	e.end(appendLooks(b, s))
}

// Decided notes a span's fate. The edit of one that is not sent may be nil.
func (e *Events) Decided(ref Ref, fate Fate, rule uint16, edit *span.Edit, position uint64) {
	b := wire.AppendUint(append(e.begin(decided, ref), byte(fate)), rule)
	if fate == Sent {
		b = append(append(append(b, edit.ID[:]...), edit.Parent[:]...), byte(edit.Kept))
		b = wire.AppendUint(wire.AppendUint(b, edit.Repairs), position)
		b = edit.Inherited.Append(edit.Counted.Append(b, 1), 2)
	}
	e.end(b)
}

func appendLooks(b []byte, s *span.Span) []byte {
	b = wire.AppendBools(append(b, byte(s.Type)), s.Status == span.StatusError, s.ParentElsewhere)
	return appendText(wire.AppendUint(b, s.Repairs), s.Name)
}

func appendText(b []byte, text string) []byte {
	const longest = 200
	if len(text) > longest {
		end := longest
		for end > longest-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		text = text[:end] + "…"
	}
	return wire.AppendString(b, text)
}
