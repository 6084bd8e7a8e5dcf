package span

import (
	"encoding/binary"
	"strings"
	"unique"

	"tracefixd/span/view"
	"tracefixd/span/wire"
)

// Packed is an encoded span beside its encoded Origin, of which equal ones are one in memory.
type Packed struct {
	Origin unique.Handle[string]
	Body   string
}

// Pack encodes o.
func (o *Origin) Pack() unique.Handle[string] { return unique.Make(view.String(o.Append(nil))) }

// Packer packs spans whose origin no longer changes, and is mostly that of the span before. Its zero value is ready.
type Packer struct {
	origin *Origin
	packed unique.Handle[string]
	body   []byte
}

// Pack encodes s. The Body is valid until the next call.
func (p *Packer) Pack(s *Span) Packed {
	if s.Origin != p.origin {
		p.origin, p.packed = s.Origin, s.Origin.Pack()
	}
	p.body = s.Append(wire.Emptied(p.body))
	return Packed{p.packed, view.String(p.body)}
}

// Own returns p with a Body that is no longer a view.
func (p Packed) Own() Packed { return Packed{p.Origin, strings.Clone(p.Body)} }

// Unpacker decodes packed spans, and each of their origins once. Its zero value is ready.
type Unpacker struct {
	origins map[unique.Handle[string]]*Origin
}

// Unpack replaces s with p. The strings are views into p.
func (u *Unpacker) Unpack(p Packed, s *Span) (err error) {
	if s.Origin = u.origins[p.Origin]; s.Origin == nil {
		if s.Origin, err = decodeOrigin(p.Origin.Value()); err != nil {
			return err
		}
		if u.origins == nil {
			u.origins = map[unique.Handle[string]]*Origin{}
		}
		u.origins[p.Origin] = s.Origin
	}
	return s.Decode(p.Body)
}

// PackWriter writes packed spans into one record, spelling each origin only the first time. Its zero value is ready.
type PackWriter struct {
	numbers map[unique.Handle[string]]int
}

// Reset starts another record.
func (w *PackWriter) Reset() { clear(w.numbers) }

// Append encodes p onto b.
func (w *PackWriter) Append(b []byte, p Packed) []byte {
	number := w.numbers[p.Origin]
	if b = wire.AppendUint(b, number); number == 0 {
		if w.numbers == nil {
			w.numbers = map[unique.Handle[string]]int{}
		}
		w.numbers[p.Origin] = len(w.numbers) + 1
		b = wire.AppendString(b, p.Origin.Value())
	}
	return wire.AppendString(wire.Grow(b, binary.MaxVarintLen32+len(p.Body)), p.Body)
}

// PackReader reads what one PackWriter wrote. Its zero value is ready.
type PackReader struct {
	origins []unique.Handle[string]
}

// Read returns the next span, whose Body is a view into the record.
func (p *PackReader) Read(r *wire.Reader) Packed {
	number := r.Below(len(p.origins) + 1)
	if number == 0 {
		p.origins = append(p.origins, unique.Make(r.String()))
		number = len(p.origins)
	}
	return Packed{p.origins[number-1], r.String()}
}
