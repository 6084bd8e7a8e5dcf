package otlpin

import "tracefixd/span"

func (r *protoReader) spanFields(data []byte) {
	s := &r.span
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 1:
			r.ids.trace = idFromBytes(s.TraceID[:], r.bytes(m))
		case 2:
			r.ids.span = idFromBytes(s.ID[:], r.bytes(m))
		case 3:
			s.TraceState = r.str(m)
		case 4:
			r.ids.parent = idFromBytes(s.Parent[:], r.bytes(m))
		case 5:
			s.Name = r.str(m)
		case 6:
			s.Kind = span.Kind(r.enum(r.number(m), uint8(span.KindConsumer)))
		case 7:
			s.Start = r.number(m)
		case 8:
			s.End = r.number(m)
		case 9:
			r.keyValue(r.bytes(m), &s.Attrs)
		case 10:
			s.DroppedAttrs = uint32(r.number(m))
		case 11:
			r.event(r.bytes(m))
		case 12:
			s.DroppedEvents = uint32(r.number(m))
		case 13:
			r.link(r.bytes(m))
		case 14:
			s.DroppedLinks = uint32(r.number(m))
		case 15:
			r.status(r.bytes(m))
		case 16:
			s.Flags = uint32(r.number(m))
		}
	}
}

func (r *protoReader) status(data []byte) {
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 2:
			r.span.StatusMessage = r.str(m)
		case 3:
			r.span.Status = span.Status(r.enum(r.number(m), uint8(span.StatusError)))
		}
	}
}

func (r *protoReader) event(data []byte) {
	if !r.spend() {
		return
	}
	var event span.Event
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 1:
			event.Time = r.number(m)
		case 2:
			event.Name = r.str(m)
		case 3:
			r.keyValue(r.bytes(m), &r.open)
		case 4:
			event.DroppedAttrs = uint32(r.number(m))
		}
	}
	event.Attrs = r.closeList(0)
	r.span.Events = append(r.span.Events, event)
}

func (r *protoReader) link(data []byte) {
	if !r.spend() {
		return
	}
	var link span.Link
	var ids spanIDs
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 1:
			ids.trace = idFromBytes(link.TraceID[:], r.bytes(m))
		case 2:
			ids.span = idFromBytes(link.ID[:], r.bytes(m))
		case 3:
			link.TraceState = r.str(m)
		case 4:
			r.keyValue(r.bytes(m), &r.open)
		case 5:
			link.DroppedAttrs = uint32(r.number(m))
		case 6:
			link.Flags = uint32(r.number(m))
		}
	}
	link.Attrs = r.closeList(0)
	r.addLink(link, ids)
}

// keyValue appends one attribute to list.
func (r *protoReader) keyValue(data []byte, list *span.Attrs) {
	if !r.spend() {
		return
	}
	var attr span.Attr
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 1:
			attr.Key = r.str(m)
		case 2:
			r.anyValue(r.bytes(m), &attr.Value)
		}
	}
	*list = append(*list, attr)
}

func (r *protoReader) anyValue(data []byte, value *span.Value) {
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 1:
			*value = span.Str(r.str(m))
		case 2:
			*value = span.Bool(r.number(m) != 0)
		case 3:
			*value = span.Int(int64(r.number(m)))
		case 4:
			*value = span.Double(r.double(m))
		case 5:
			*value = span.Array(r.values(r.bytes(m), false))
		case 6:
			*value = span.Map(r.values(r.bytes(m), true))
		case 7:
			*value = span.Bytes(r.str(m))
		}
	}
}

func (r *protoReader) double(m *message) float64 {
	number, ok := m.Double()
	if !ok {
		r.malformed = true
	}
	return number
}

// values reads an ArrayValue, or a KeyValueList if keyed.
func (r *protoReader) values(data []byte, keyed bool) span.Attrs {
	r.descend()
	mark := len(r.open)
	for m := (&message{rest: data}); r.next(m); {
		switch {
		case m.FieldNum != 1:
		case keyed:
			r.keyValue(r.bytes(m), &r.open)
		case r.spend():
			var item span.Attr
			r.anyValue(r.bytes(m), &item.Value)
			r.open = append(r.open, item)
		}
	}
	r.depth--
	return r.closeList(mark)
}
