package otlpin

import (
	"math"

	"tracefixd/span"
	"tracefixd/span/view"
)

func (r *protoReader) spanFields(data string) {
	s := &r.span
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			r.ids.trace = idFromBytes(s.TraceID[:], view.Bytes(m.Text()))
		case 2:
			r.ids.span = idFromBytes(s.ID[:], view.Bytes(m.Text()))
		case 3:
			s.TraceState = m.Text()
		case 4:
			r.ids.parent = idFromBytes(s.Parent[:], view.Bytes(m.Text()))
		case 5:
			s.Name = m.Text()
		case 6:
			s.Kind = span.Kind(r.enum(number(m), uint8(span.KindConsumer)))
		case 7:
			s.Start = number(m)
		case 8:
			s.End = number(m)
		case 9:
			r.keyValue(m.Text(), &s.Attrs)
		case 10:
			s.DroppedAttrs = uint32(number(m))
		case 11:
			r.event(m.Text())
		case 12:
			s.DroppedEvents = uint32(number(m))
		case 13:
			r.link(m.Text())
		case 14:
			s.DroppedLinks = uint32(number(m))
		case 15:
			r.status(m.Text())
		case 16:
			s.Flags = uint32(number(m))
		}
	}
}

func (r *protoReader) status(data string) {
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 2:
			r.span.StatusMessage = m.Text()
		case 3:
			r.span.Status = span.Status(r.enum(number(m), uint8(span.StatusError)))
		}
	}
}

func (r *protoReader) event(data string) {
	if !r.spend() {
		return
	}
	var event span.Event
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			event.Time = number(m)
		case 2:
			event.Name = m.Text()
		case 3:
			r.keyValue(m.Text(), &r.open)
		case 4:
			event.DroppedAttrs = uint32(number(m))
		}
	}
	event.Attrs = r.closeList(0)
	r.span.Events = append(r.span.Events, event)
}

func (r *protoReader) link(data string) {
	if !r.spend() {
		return
	}
	var link span.Link
	var ids spanIDs
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			ids.trace = idFromBytes(link.TraceID[:], view.Bytes(m.Text()))
		case 2:
			ids.span = idFromBytes(link.ID[:], view.Bytes(m.Text()))
		case 3:
			link.TraceState = m.Text()
		case 4:
			r.keyValue(m.Text(), &r.open)
		case 5:
			link.DroppedAttrs = uint32(number(m))
		case 6:
			link.Flags = uint32(number(m))
		}
	}
	link.Attrs = r.closeList(0)
	r.addLink(link, ids)
}

// keyValue appends one attribute to list.
func (r *protoReader) keyValue(data string, list *span.Attrs) {
	if !r.spend() {
		return
	}
	var attr span.Attr
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			attr.Key = m.Text()
		case 2:
			r.anyValue(m.Text(), &attr.Value)
		}
	}
	*list = append(*list, attr)
}

func (r *protoReader) anyValue(data string, value *span.Value) {
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			*value = span.Str(m.Text())
		case 2:
			*value = span.Bool(number(m) != 0)
		case 3:
			*value = span.Int(int64(number(m)))
		case 4:
			*value = span.Double(math.Float64frombits(m.Fixed64()))
		case 5:
			*value = span.Array(r.values(m.Text(), false))
		case 6:
			*value = span.Map(r.values(m.Text(), true))
		case 7:
			*value = span.Bytes(m.Text())
		}
	}
}

// values reads an ArrayValue, or a KeyValueList if keyed.
func (r *protoReader) values(data string, keyed bool) span.Attrs {
	r.descend()
	mark := len(r.open)
	for m := r.fields(data); r.err == nil && m.Next(); {
		switch {
		case m.Number() != 1:
		case keyed:
			r.keyValue(m.Text(), &r.open)
		case r.spend():
			var item span.Attr
			r.anyValue(m.Text(), &item.Value)
			r.open = append(r.open, item)
		}
	}
	r.depth--
	return r.closeList(mark)
}
