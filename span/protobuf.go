package span

import (
	"tracefixd/span/tagged"
)

// This file writes and reads OTLP's messages. The bytes of a stored span are those that are sent.
// The numbers are the field numbers in opentelemetry-proto's trace.proto, resource.proto and common.proto.
// Requests from outside are read by receiver/otlpin, which has limits and repairs.

const (
	spanAttributes = 9
	spanEvents     = 11
)

// appendBody appends the fields of a Span message but for its ids, times and attributes.
func (s *Span) appendBody(b []byte) []byte {
	b = tagged.Text(b, 3, s.TraceState)
	b = tagged.Text(b, 5, s.Name)
	b = tagged.Uint(b, 6, s.Kind)
	b = tagged.Uint(b, 10, s.DroppedAttrs)
	b = appendEvents(b, s.Events)
	b = tagged.Uint(b, 12, s.DroppedEvents)
	for i := range s.Links {
		b = s.Links[i].append(b)
	}
	b = tagged.Uint(b, 14, s.DroppedLinks)
	b, status := tagged.Begin(b, 15)
	b = tagged.Text(b, 2, s.StatusMessage)
	b = tagged.Uint(b, 3, s.Status)
	b = tagged.End(b, status)
	return tagged.Fixed32(b, 16, s.Flags)
}

// appendIdentity appends the ids and times of a Span message.
func (s *Span) appendIdentity(b []byte) []byte {
	b = tagged.Text(b, 1, s.TraceID[:])
	b = tagged.Text(b, 2, s.ID[:])
	if !s.Parent.IsZero() {
		b = tagged.Text(b, 4, s.Parent[:])
	}
	b = tagged.Fixed64(b, 7, s.Start)
	return tagged.Fixed64(b, 8, s.End)
}

// readBody adds what appendBody wrote, and any attributes, to s.
func (s *Span) readBody(message string) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case 3:
			s.TraceState = r.Text()
		case 5:
			s.Name = r.Text()
		case 6:
			s.Kind = Kind(r.Uint())
		case spanAttributes:
			s.Attrs = append(s.Attrs, readAttr(r.Text()))
		case 10:
			s.DroppedAttrs = uint32(r.Uint())
		case spanEvents:
			s.Events = append(s.Events, readEvent(r.Text()))
		case 12:
			s.DroppedEvents = uint32(r.Uint())
		case 13:
			s.Links = append(s.Links, readLink(r.Text()))
		case 14:
			s.DroppedLinks = uint32(r.Uint())
		case 15:
			s.readStatus(r.Text())
		case 16:
			s.Flags = r.Fixed32()
		}
	}
}

func (s *Span) readStatus(message string) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case 2:
			s.StatusMessage = r.Text()
		case 3:
			s.Status = Status(r.Uint())
		}
	}
}

// appendEvents appends events as fields of a Span message.
func appendEvents(b []byte, events []Event) []byte {
	for i := range events {
		e := &events[i]
		var start int
		b, start = tagged.Begin(b, spanEvents)
		b = tagged.Fixed64(b, 1, e.Time)
		b = tagged.Text(b, 2, e.Name)
		b = appendAttrs(b, 3, e.Attrs)
		b = tagged.Uint(b, 4, e.DroppedAttrs)
		b = tagged.End(b, start)
	}
	return b
}

func readEvent(message string) (e Event) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case 1:
			e.Time = r.Fixed64()
		case 2:
			e.Name = r.Text()
		case 3:
			e.Attrs = append(e.Attrs, readAttr(r.Text()))
		case 4:
			e.DroppedAttrs = uint32(r.Uint())
		}
	}
	return e
}

func (l *Link) append(b []byte) []byte {
	b, start := tagged.Begin(b, 13)
	b = tagged.Text(b, 1, l.TraceID[:])
	b = tagged.Text(b, 2, l.ID[:])
	b = tagged.Text(b, 3, l.TraceState)
	b = appendAttrs(b, 4, l.Attrs)
	b = tagged.Uint(b, 5, l.DroppedAttrs)
	b = tagged.Fixed32(b, 6, l.Flags)
	return tagged.End(b, start)
}

func readLink(message string) (l Link) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case 1:
			copy(l.TraceID[:], r.Text())
		case 2:
			copy(l.ID[:], r.Text())
		case 3:
			l.TraceState = r.Text()
		case 4:
			l.Attrs = append(l.Attrs, readAttr(r.Text()))
		case 5:
			l.DroppedAttrs = uint32(r.Uint())
		case 6:
			l.Flags = r.Fixed32()
		}
	}
	return l
}

// AppendResource appends the fields of a ResourceSpans message but for its scopes.
func (o *Origin) AppendResource(b []byte) []byte {
	b, start := tagged.Begin(b, 1)
	b = appendAttrs(b, 1, o.Resource)
	b = tagged.Uint(b, 2, o.ResourceDropped)
	b = tagged.End(b, start)
	return tagged.Text(b, 3, o.ResourceSchema)
}

// AppendScope appends the fields of a ScopeSpans message but for its spans.
func (o *Origin) AppendScope(b []byte) []byte {
	b, start := tagged.Begin(b, 1)
	b = tagged.Text(b, 1, o.Scope)
	b = tagged.Text(b, 2, o.ScopeVersion)
	b = appendAttrs(b, 3, o.ScopeAttrs)
	b = tagged.Uint(b, 4, o.ScopeDropped)
	b = tagged.End(b, start)
	return tagged.Text(b, 3, o.ScopeSchema)
}

// readOrigin reads what AppendResource and AppendScope wrote.
func readOrigin(resourceSpans, scopeSpans string) *Origin {
	o := &Origin{}
	var resource, scope string
	resource, o.ResourceSchema = splitSchema(resourceSpans)
	scope, o.ScopeSchema = splitSchema(scopeSpans)
	for r := tagged.Read(resource); r.Next(); {
		switch r.Number() {
		case 1:
			o.Resource = append(o.Resource, readAttr(r.Text()))
		case 2:
			o.ResourceDropped = uint32(r.Uint())
		}
	}
	for r := tagged.Read(scope); r.Next(); {
		switch r.Number() {
		case 1:
			o.Scope = r.Text()
		case 2:
			o.ScopeVersion = r.Text()
		case 3:
			o.ScopeAttrs = append(o.ScopeAttrs, readAttr(r.Text()))
		case 4:
			o.ScopeDropped = uint32(r.Uint())
		}
	}
	return o
}

func splitSchema(message string) (described, schemaURL string) {
	for r := tagged.Read(message); r.Next(); {
		if r.Number() == 1 {
			described = r.Text()
		} else {
			schemaURL = r.Text()
		}
	}
	return described, schemaURL
}

func appendAttrs(b []byte, number tagged.Number, attrs Attrs) []byte {
	for i := range attrs {
		b = attrs[i].append(b, number)
	}
	return b
}

// append appends a KeyValue message.
func (a *Attr) append(b []byte, number tagged.Number) []byte {
	b, start := tagged.Begin(b, number)
	b = append(tagged.Header(b, 1, len(a.Key)), a.Key...)
	b = a.Value.append(b, 2)
	return tagged.End(b, start)
}

// append appends an AnyValue message.
func (v *Value) append(b []byte, number tagged.Number) []byte {
	b, start := tagged.Begin(b, number)
	var list int
	switch v.Kind {
	case StringValue:
		b = append(tagged.Header(b, 1, len(v.Str)), v.Str...)
	case BoolValue:
		b = tagged.ExplicitUint(b, 2, v.bits)
	case IntValue:
		b = tagged.ExplicitUint(b, 3, v.bits)
	case DoubleValue:
		b = tagged.Fixed64(b, 4, v.bits)
	case ArrayValue:
		b, list = tagged.Begin(b, 5)
		for i := range v.Items {
			b = v.Items[i].Value.append(b, 1)
		}
		b = tagged.End(b, list)
	case MapValue:
		b = v.Items.Append(b, 6)
	case BytesValue:
		b = append(tagged.Header(b, 7, len(v.Str)), v.Str...)
	case EmptyValue:
	}
	return tagged.End(b, start)
}

func readAttr(message string) (a Attr) {
	for r := tagged.Read(message); r.Next(); {
		if r.Number() == 1 {
			a.Key = r.Text()
		} else {
			a.Value = readValue(r.Text())
		}
	}
	return a
}

func readValue(message string) (v Value) {
	r := tagged.Read(message)
	if !r.Next() {
		return v
	}
	switch r.Number() {
	case 1:
		v = Str(r.Text())
	case 2:
		v = Bool(r.Uint() != 0)
	case 3:
		v = Int(int64(r.Uint()))
	case 4:
		v = Value{Kind: DoubleValue, bits: r.Fixed64()}
	case 5:
		v.Kind = ArrayValue
		for items := tagged.Read(r.Text()); items.Next(); {
			v.Items.Add("", readValue(items.Text()))
		}
	case 6:
		v.Kind = MapValue
		v.Items.Read(r.Text())
	case 7:
		v = Bytes(r.Text())
	}
	return v
}
