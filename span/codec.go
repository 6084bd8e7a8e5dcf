package span

import (
	"slices"
	"unique"

	"tracefixd/span/wire"
)

// This flat encoding is how spans wait in memory and on disk. It is part of
// the store's format: a change needs a new format version.

// Append encodes s, without its Origin, onto b.
func (s *Span) Append(b []byte) []byte {
	b = append(append(append(b, s.TraceID[:]...), s.ID[:]...), s.Parent[:]...)
	b = wire.AppendFixed64(b, s.Start)
	b = wire.AppendUint(b, s.End-s.Start)
	b = append(b, byte(s.Kind), byte(s.Status), byte(s.Type))
	b = wire.AppendBools(b, s.ParentElsewhere, s.Part != nil)
	for _, n := range [...]uint32{s.Flags, uint32(s.Repairs), s.DroppedAttrs, s.DroppedEvents, s.DroppedLinks} {
		b = wire.AppendUint(b, n)
	}
	for _, text := range [...]string{s.Name, s.TraceState, s.StatusMessage, s.TraceText} {
		b = wire.AppendString(b, text)
	}
	b = s.Tokens.Append(b)
	b = appendAttrs(b, s.Attrs)
	b = wire.AppendUint(b, len(s.Events))
	for i := range s.Events {
		e := &s.Events[i]
		b = wire.AppendString(wire.AppendFixed64(b, e.Time), e.Name)
		b = appendAttrs(wire.AppendUint(b, e.DroppedAttrs), e.Attrs)
	}
	b = wire.AppendUint(b, len(s.Links))
	for i := range s.Links {
		l := &s.Links[i]
		b = wire.AppendString(append(append(b, l.TraceID[:]...), l.ID[:]...), l.TraceState)
		b = appendAttrs(wire.AppendUint(wire.AppendUint(b, l.Flags), l.DroppedAttrs), l.Attrs)
	}
	if p := s.Part; p != nil {
		b = append(wire.AppendString(b, p.Mender), p.Group[:]...)
		b = appendAttrs(wire.AppendBools(append(b, byte(p.Wait)), p.Trigger, p.Fragment, p.Provisional), p.Hints)
	}
	return b
}

// Decode replaces all of s but its Origin. The strings are views into encoded.
func (s *Span) Decode(encoded string) error {
	origin := s.Origin
	s.Reset()
	s.Origin = origin
	r := wire.NewReader(encoded)
	r.Fill(s.TraceID[:])
	r.Fill(s.ID[:])
	r.Fill(s.Parent[:])
	s.Start = r.Fixed64()
	s.End = s.Start + r.Uint()
	s.Kind, s.Status, s.Type = Kind(r.Below(len(kindNames))), Status(r.Below(len(statusNames))), Type(r.Below(len(typeNames)))
	var isPart bool
	r.Bools(&s.ParentElsewhere, &isPart)
	s.Flags, s.Repairs = uint32(r.Uint()), Repairs(r.Uint())
	s.DroppedAttrs, s.DroppedEvents, s.DroppedLinks = uint32(r.Uint()), uint32(r.Uint()), uint32(r.Uint())
	s.Name, s.TraceState, s.StatusMessage, s.TraceText = r.String(), r.String(), r.String(), r.String()
	s.Tokens.Read(&r)
	s.Attrs = readAttrs(&r, s.Attrs)
	for range r.Count() {
		s.Events = append(s.Events, Event{Time: r.Fixed64(), Name: r.String(), DroppedAttrs: uint32(r.Uint()), Attrs: readAttrs(&r, nil)})
	}
	for range r.Count() {
		var l Link
		r.Fill(l.TraceID[:])
		r.Fill(l.ID[:])
		l.TraceState, l.Flags, l.DroppedAttrs, l.Attrs = r.String(), uint32(r.Uint()), uint32(r.Uint()), readAttrs(&r, nil)
		s.Links = append(s.Links, l)
	}
	if isPart {
		s.Part = &Part{Mender: r.String()}
		r.Fill(s.Part.Group[:])
		s.Part.Wait = Wait(r.Below(int(WaitRemember) + 1))
		r.Bools(&s.Part.Trigger, &s.Part.Fragment, &s.Part.Provisional)
		s.Part.Hints = readAttrs(&r, nil)
	}
	return r.Err()
}

// Append encodes m onto b.
func (m *Memo) Append(b []byte) []byte {
	b = append(append(b, m.TraceID[:]...), m.Group[:]...)
	b = wire.AppendBools(append(b, byte(m.Wait)), m.Trigger, m.Provisional)
	for _, text := range [...]string{m.TraceText, m.Mender, m.Kind} {
		b = wire.AppendString(b, text)
	}
	return appendAttrs(b, m.Facts)
}

// Decode replaces m. The strings are views into encoded.
func (m *Memo) Decode(encoded string) error {
	*m = Memo{}
	r := wire.NewReader(encoded)
	r.Fill(m.TraceID[:])
	r.Fill(m.Group[:])
	m.Wait = Wait(r.Below(int(WaitRemember) + 1))
	r.Bools(&m.Trigger, &m.Provisional)
	m.TraceText, m.Mender, m.Kind = r.String(), r.String(), r.String()
	m.Facts = readAttrs(&r, nil)
	return r.Err()
}

// Pack encodes m. A memo has no origin, which tells it from a packed span.
func (m *Memo) Pack() Packed { return Packed{noOrigin, string(m.Append(nil))} }

// IsMemo reports whether Memo.Pack made p.
func (p Packed) IsMemo() bool { return p.Origin == noOrigin }

var noOrigin = unique.Make("")

// Append encodes o onto b.
func (o *Origin) Append(b []byte) []byte {
	for _, text := range [...]string{o.ResourceSchema, o.Scope, o.ScopeVersion, o.ScopeSchema} {
		b = wire.AppendString(b, text)
	}
	b = wire.AppendUint(wire.AppendUint(b, o.ResourceDropped), o.ScopeDropped)
	return appendAttrs(appendAttrs(b, o.Resource), o.ScopeAttrs)
}

// decodeOrigin reads what Origin.Append wrote. The strings are views into encoded.
func decodeOrigin(encoded string) (*Origin, error) {
	r := wire.NewReader(encoded)
	o := &Origin{
		ResourceSchema: r.String(), Scope: r.String(), ScopeVersion: r.String(), ScopeSchema: r.String(),
		ResourceDropped: uint32(r.Uint()), ScopeDropped: uint32(r.Uint()),
		Resource: readAttrs(&r, nil), ScopeAttrs: readAttrs(&r, nil),
	}
	return o, r.Err()
}

// Append encodes u onto b.
func (u *Usage) Append(b []byte) []byte {
	b = wire.AppendUint(b, u.Reported)
	for _, n := range u.All() {
		b = wire.AppendUint(b, n)
	}
	return b
}

// Read replaces u with what Usage.Append wrote.
func (u *Usage) Read(r *wire.Reader) {
	*u = Usage{Reported: CounterSet(r.Below(1 << len(CounterNames)))}
	for c := range u.All() {
		u.counts[c] = int64(r.Uint())
	}
}

// Append encodes t onto b.
func (t *Tokens) Append(b []byte) []byte {
	b = t.Usage.Append(b)
	if t.Reported == 0 {
		return b
	}
	return wire.AppendFixed32(wire.AppendFixed32(append(b, byte(t.Role)), t.Source), t.Response)
}

// Read replaces t with what Tokens.Append wrote.
func (t *Tokens) Read(r *wire.Reader) {
	*t = Tokens{}
	if t.Usage.Read(r); t.Reported != 0 {
		t.Role, t.Source, t.Response = Role(r.Below(int(RoleSettled)+1)), r.Fixed32(), r.Fixed32()
	}
}

func appendAttrs(b []byte, attrs Attrs) []byte {
	b = wire.AppendUint(b, len(attrs))
	for i := range attrs {
		a := &attrs[i]
		common := commonKey(a.Key)
		if b = append(b, common, byte(a.Kind)); common == 0 {
			b = wire.AppendString(b, a.Key)
		}
		switch a.Kind {
		case StringValue, BytesValue:
			b = wire.AppendString(b, a.Str)
		case BoolValue, IntValue, DoubleValue:
			b = wire.AppendUint(b, a.bits)
		case ArrayValue, MapValue:
			b = appendAttrs(b, a.Items)
		case EmptyValue:
		}
	}
	return b
}

func readAttrs(r *wire.Reader, attrs Attrs) Attrs {
	count := r.Count()
	attrs = slices.Grow(attrs, count)[:count]
	for i := range attrs {
		a := &attrs[i]
		common := r.Byte(len(commonKeys) + 1)
		if *a = (Attr{Value: Value{Kind: ValueKind(r.Byte(int(MapValue) + 1))}}); common == 0 {
			a.Key = r.String()
		} else {
			a.Key = commonKeys[common-1]
		}
		switch a.Kind {
		case StringValue, BytesValue:
			a.Str = r.String()
		case BoolValue, IntValue, DoubleValue:
			a.bits = r.Uint()
		case ArrayValue, MapValue:
			a.Items = readAttrs(r, nil)
		case EmptyValue:
		}
	}
	return attrs
}
