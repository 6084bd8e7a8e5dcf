package otlpin

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/view"
)

var (
	spanFields = []string{
		"traceId", "spanId", "parentSpanId", "name", "kind", "startTimeUnixNano", "endTimeUnixNano", "attributes",
		"status", "flags", "events", "links", "droppedAttributesCount", "droppedEventsCount", "droppedLinksCount",
		"traceState", "parentId", "startTime", "endTime",
	}
	statusFields = []string{"code", "message", "statusCode", "description"}
	eventFields  = []string{"timeUnixNano", "name", "attributes", "droppedAttributesCount", "time", "timestamp"}
	linkFields   = []string{"traceId", "spanId", "attributes", "flags", "traceState", "droppedAttributesCount"}
)

func (r *jsonReader) record(origin *span.Origin) {
	outer := r.beginRecord(origin)
	if r.peek() != jx.Object {
		r.problem = "the record is not a JSON object"
	}
	if r.signal == span.Logs {
		r.log = span.LogRecord{}
		r.fields(logRecordFields, r.logRecordField)
	} else {
		r.fields(spanFields, r.spanField)
	}
	r.endRecord(outer)
}

func (r *jsonReader) spanField(name string) {
	switch s := &r.span; name {
	case "traceId":
		r.ids.trace = r.id(s.TraceID[:])
	case "spanId":
		r.ids.span = r.id(s.ID[:])
	case "parentSpanId":
		r.ids.parent = r.id(s.Parent[:])
	case "name":
		s.Name = r.str()
	case "kind":
		s.Kind = span.Kind(r.enumerated(kindWords))
	case "startTimeUnixNano":
		s.Start = r.time()
	case "endTimeUnixNano":
		s.End = r.time()
	case "attributes":
		r.attributes(&s.Attrs)
	case "status":
		r.status()
	case "flags":
		s.Flags = r.count()
	case "events":
		r.repeated(r.event)
	case "links":
		r.repeated(r.link)
	case "droppedAttributesCount":
		s.DroppedAttrs = r.count()
	case "droppedEventsCount":
		s.DroppedEvents = r.count()
	case "droppedLinksCount":
		s.DroppedLinks = r.count()
	case "traceState":
		s.TraceState = r.str()
	case "parentId":
		r.readAlias("parentSpanId", s.Parent.IsZero() && r.ids.parent == "")
	case "startTime":
		r.readAlias("startTimeUnixNano", s.Start == 0)
	case "endTime":
		r.readAlias("endTimeUnixNano", s.End == 0)
	}
}

// readAlias reads a field that OTLP does not have as the one that it stands for, if that is missing.
func (r *jsonReader) readAlias(name string, missing bool) {
	if !missing {
		r.raw()
		return
	}
	r.repairs |= span.RepairKeys
	r.spanField(name)
}

func (r *jsonReader) status() {
	if r.peek() != jx.Object {
		r.repairs |= span.RepairEnum
		r.span.Status = span.Status(r.enumerated(statusWords))
		return
	}
	r.fields(statusFields, func(name string) {
		switch name {
		case "statusCode":
			r.repairs |= span.RepairKeys
			fallthrough
		case "code":
			r.span.Status = span.Status(r.enumerated(statusWords))
		case "description":
			r.repairs |= span.RepairKeys
			fallthrough
		case "message":
			r.span.StatusMessage = r.str()
		}
	})
}

func (r *jsonReader) event() {
	if !r.admit() {
		return
	}
	var event span.Event
	r.fields(eventFields, func(name string) {
		switch name {
		case "time", "timestamp":
			r.repairs |= span.RepairKeys
			fallthrough
		case "timeUnixNano":
			event.Time = r.time()
		case "name":
			event.Name = r.str()
		case "attributes":
			event.Attrs = r.attributeList()
		case "droppedAttributesCount":
			event.DroppedAttrs = r.count()
		}
	})
	r.span.Events = append(r.span.Events, event)
}

func (r *jsonReader) link() {
	if !r.admit() {
		return
	}
	var link span.Link
	var ids spanIDs
	r.fields(linkFields, func(name string) {
		switch name {
		case "traceId":
			ids.trace = r.id(link.TraceID[:])
		case "spanId":
			ids.span = r.id(link.ID[:])
		case "attributes":
			link.Attrs = r.attributeList()
		case "flags":
			link.Flags = r.count()
		case "traceState":
			link.TraceState = r.str()
		case "droppedAttributesCount":
			link.DroppedAttrs = r.count()
		}
	})
	r.addLink(link, ids)
}

// id fills id from its proper form, or returns what was there as text.
func (r *jsonReader) id(id []byte) (improper string) {
	if kind := r.peek(); kind == jx.String || kind == jx.Number {
		return idFromText(id, r.scalar())
	}
	// JavaScript prints bytes as an array, as an object of indexes, or as a Buffer with the array under "data".
	r.repairs |= span.RepairID
	list := gjson.Parse(view.String(r.raw()))
	if data := list.Get("data"); data.IsArray() {
		list = data
	}
	var field []byte
	list.ForEach(func(_, item gjson.Result) bool {
		n, ok := decode.Count(item)
		field = append(field, byte(n))
		if !ok || n > math.MaxUint8 {
			field = nil
		}
		return field != nil
	})
	return idFromBytes(id, field)
}

// The last word of each enum value's name, by number.
var (
	kindWords   = []string{"unspecified", "internal", "server", "client", "producer", "consumer"}
	statusWords = []string{"unset", "ok", "error"}
)

// enumerated reads an enum's number, or its name spelled like SPAN_KIND_CLIENT, SpanKind.CLIENT or client.
func (r *jsonReader) enumerated(words []string) uint8 {
	if r.peek() != jx.Number {
		r.repairs |= span.RepairEnum
	}
	text := strings.TrimSpace(r.scalar())
	if number, ok := wholeNumber(text); ok {
		return r.enum(uint64(number), uint8(len(words)-1))
	}
	r.repairs |= span.RepairEnum
	for number, word := range words {
		if len(text) < len(word) {
			continue
		}
		prefix, last := text[:len(text)-len(word)], text[len(text)-len(word):]
		if strings.EqualFold(last, word) && decode.FieldIndex(enumPrefixes, strings.TrimSuffix(prefix, ".")) >= 0 {
			return uint8(number)
		}
	}
	return 0
}

var enumPrefixes = []string{"", "spanKind", "statusCode", "spanStatusCode", "kind", "status", "severityNumber"}

// count reads a 32-bit field.
func (r *jsonReader) count() uint32 {
	number, ok := wholeNumber(r.scalar())
	if !ok || number < 0 || number > math.MaxUint32 {
		r.repairs |= span.RepairValue
		return 0
	}
	return uint32(number)
}

// time leaves a whole number in the unit it has, for rescaleTimes.
func (r *jsonReader) time() uint64 {
	kind, text := r.peek(), r.scalar()
	if nanos, err := strconv.ParseUint(text, 10, 64); err == nil {
		return nanos
	}
	r.repairs |= span.RepairTime
	if kind != jx.Object && kind != jx.Array {
		return decode.ParseTime(text)
	}
	switch parts := gjson.Parse(text); {
	case parts.IsArray(): // JavaScript's HrTime
		return parts.Get("0").Uint()*1e9 + parts.Get("1").Uint()
	case parts.Get("high").Exists(): // protobuf.js's Long
		return uint64(parts.Get("high").Int())<<32 | uint64(uint32(parts.Get("low").Int()))
	default: // google.protobuf.Timestamp
		return parts.Get("seconds").Uint()*1e9 + parts.Get("nanos").Uint()
	}
}
