package span

import (
	"strings"
	"unique"

	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// Shared is an encoded resource or scope. Equal ones are one in memory, and one in a commit.
type Shared = unique.Handle[string]

// Share stores a value once for the message being written, and returns what the message refers to it by.
type Share func(Shared) uint64

// Resolve returns the value that a Share stored.
type Resolve func(uint64) Shared

// PackedOrigin is an encoded Origin: the fields of OTLP's ResourceSpans and ScopeSpans, without their lists.
type PackedOrigin struct{ Resource, Scope Shared }

// NoOrigin is the origin of a memo, and of a span that is only an outline.
var NoOrigin = PackedOrigin{unique.Make(""), unique.Make("")}

// Pack encodes o.
func (o *Origin) Pack() PackedOrigin {
	resource := o.AppendResource(nil)
	return PackedOrigin{unique.Make(view.String(resource)), unique.Make(view.String(o.AppendScope(nil)))}
}

// Size returns the length of the encoded resource and scope.
func (o PackedOrigin) Size() int { return len(o.Resource.Value()) + len(o.Scope.Value()) }

// Packed is an encoded span or memo. It never changes, and may be kept.
type Packed struct {
	Origin PackedOrigin
	Record string
}

// Borrowed is a Packed whose Record is a view into somebody else's buffer. It is valid only
// during the call that receives it. Any Packed may be lent as one.
type Borrowed Packed

// Own returns a copy that may be kept.
func (b Borrowed) Own() Packed { return Packed{b.Origin, strings.Clone(b.Record)} }

// Pack encodes m.
func (m *Memo) Pack() Packed { return Packed{NoOrigin, string(m.Append(make([]byte, 0, 256)))} }

// IsMemo reports whether b is a Memo, and not a Span.
func (b Borrowed) IsMemo() bool {
	r := tagged.Read(b.Record)
	return r.Next() && r.Number() == recordMemo
}

// Part returns the Part of a span, or those fields of a memo, without Hints. It has no Mender if the span is complete.
func (b Borrowed) Part() Part {
	for r := tagged.Read(b.Record); r.Next(); {
		if r.Number() == recordPart {
			return readPart(r.Text(), false)
		}
	}
	return Part{}
}

// MostValues returns a bound on the number of attributes and nested values in b, without reading it:
// the encoding of each has the tag of a field 1, which is the byte of a line feed.
func (b Borrowed) MostValues() int { return strings.Count(b.Record, "\n") }

// Outline returns the span's outline.
func (b Borrowed) Outline() (outline Outline) {
	outline.read(b.Record)
	return outline
}

// OutlineAndDetails returns all that the span's outline holds.
func (b Borrowed) OutlineAndDetails() (outline Outline, details Details) {
	details, _ = outline.read(b.Record)
	return outline, details
}

// OnlyOutline returns the span as AppendOutline would have encoded it.
func (b Borrowed) OnlyOutline() Borrowed {
	_, length := new(Outline).read(b.Record)
	return Borrowed{NoOrigin, b.Record[:length]}
}

// WithTokens returns a copy of a span that has a claim to usage, with another of the same role.
func (b Borrowed) WithTokens(tokens *Tokens) Borrowed {
	r := tagged.Read(b.Record)
	r.Next() // the head
	record := tokens.Append([]byte(b.Record[:len(b.Record)-r.Remaining()]), recordTokens)
	r.Next()
	return Borrowed{b.Origin, string(record) + b.Record[len(b.Record)-r.Remaining():]}
}

// Tokens returns the span's claim to usage.
func (b Borrowed) Tokens() Tokens {
	details, _ := new(Outline).read(b.Record)
	return details.Tokens()
}

// The fields of a stored Packed.
const (
	packedResource = 1
	packedScope    = 2
	packedRecord   = 3
)

// Append encodes p as a field.
func (p Packed) Append(b []byte, number tagged.Number, share Share) []byte {
	var room [32]byte
	head := room[:0]
	if p.Origin != NoOrigin {
		head = tagged.ExplicitUint(head, packedResource, share(p.Origin.Resource))
		head = tagged.ExplicitUint(head, packedScope, share(p.Origin.Scope))
	}
	head = tagged.Header(head, packedRecord, len(p.Record))
	b = tagged.Header(b, number, len(head)+len(p.Record))
	return append(append(b, head...), p.Record...)
}

// ReadPacked returns a copy of the content of the field that Packed.Append wrote.
func ReadPacked(message string, resolve Resolve) Packed {
	borrowed := Borrowed{Origin: NoOrigin}
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case packedResource:
			borrowed.Origin.Resource = resolve(r.Uint())
		case packedScope:
			borrowed.Origin.Scope = resolve(r.Uint())
		case packedRecord:
			borrowed.Record = r.Text()
		}
	}
	return borrowed.Own()
}

// Unpacker decodes packed spans, and each of their origins once. Its zero value is ready.
type Unpacker struct {
	origins map[PackedOrigin]*Origin
}

// Unpack replaces s with p. The strings are views into p.
func (u *Unpacker) Unpack(p Packed, s *Span) {
	s.Origin = u.origins[p.Origin]
	if s.Origin == nil {
		if u.origins == nil {
			u.origins = map[PackedOrigin]*Origin{}
		}
		s.Origin = readOrigin(p.Origin.Resource.Value(), p.Origin.Scope.Value())
		u.origins[p.Origin] = s.Origin
	}
	s.Decode(p.Record)
}
