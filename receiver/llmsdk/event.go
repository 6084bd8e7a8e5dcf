package llmsdk

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

type fields struct {
	// An event has these, and so has a snapshot's span, with Kind for Type.
	Type, Kind, TraceID, SpanID, ParentSpanID, Name, StartTime, EndTime, DurationMs, Status, Attributes decode.Record
	// A snapshot has these.
	Spans, Events, Metrics, Resource decode.Record
}

func (f *fields) read(value decode.Record) { decode.Fields(value, f) }

func (f *fields) spanType() (span.Type, bool) {
	return typeNamed(cmp.Or(f.Type.Str, f.Kind.Str))
}

func (f *fields) isSpan() bool {
	_, known := f.spanType()
	hasID := f.TraceID.Exists() || f.SpanID.Exists()
	return hasID && known || f.StartTime.Exists() && typeOfID(f.SpanID.Str) != span.TypeOther
}

func (f *fields) isSnapshot() bool {
	if !f.Spans.IsArray() {
		return false
	}
	first := f.Spans.Get("0")
	if !first.Exists() {
		return f.Events.Exists() || f.Metrics.Exists()
	}
	var inner fields
	inner.read(first)
	return inner.isSpan() || f.Events.IsArray() && f.Metrics.IsObject()
}

var errNotEvent = errors.New("the record is not an llm-sdk event: it needs type, traceId and spanId")

// read adds the span or message in f to b, or rejects it.
func (b *batch) read(position int, f *fields, origin *span.Origin, options decode.Options) {
	r := newRecord(position)
	r.Origin = origin
	if err := r.fill(f, options); err != nil {
		b.sink.Reject(position, err.Error())
		return
	}
	b.add(r)
}

func (r *record) fill(f *fields, options decode.Options) error {
	traceText, spanText, parentText := f.TraceID.String(), f.SpanID.String(), f.ParentSpanID.String()
	switch {
	case !f.isSpan():
		return errNotEvent
	case !f.TraceID.Exists():
		return span.ErrNoTraceID
	case spanText == "":
		return span.ErrNoSpanID
	}
	var known bool
	r.Type, known = f.spanType()
	if !known {
		r.Type = typeOfID(spanText)
	}
	r.setIDs(traceText, spanText, parentText)
	r.Name = f.Name.Str
	r.readTimes(f)
	if status := f.Status; status.Exists() && r.Status.UnmarshalText([]byte(status.Str)) != nil {
		r.Repairs |= span.RepairEnum
	}
	if attributes := f.Attributes; attributes.IsObject() {
		const usualCount, usualLength = 10, 24
		limits := span.JSONLimits{Values: options.MaxAttributes, Depth: options.MaxDepth + 1}
		r.Attrs = slices.Grow(r.Attrs, min(usualCount, len(attributes.Raw)/usualLength))
		r.Attrs.AddJSON(attributes.Raw, &limits)
		if limits.Exceeded {
			return decode.AttributesError(options)
		}
	} else if attributes.Exists() {
		return errors.New("attributes is not an object")
	}
	if r.Type == span.TypeMessage {
		r.becomeMessage()
	}
	return r.Tidy()
}

func (r *record) readTimes(f *fields) {
	r.Start, r.End = readTime(f.StartTime), readTime(f.EndTime)
	const maxDuration = 1e11 // ms
	duration := f.DurationMs
	isDuration := duration.Exists() && duration.Float() >= 0 && duration.Float() < maxDuration
	if r.End == 0 && r.Start != 0 && isDuration {
		r.End = roundTime(r.Start + uint64(duration.Float()*1e6))
	}
}

func readTime(value decode.Record) uint64 {
	const minMillis, maxMillis = 1e11, 9e12
	if value.Type == gjson.Number && value.Num >= minMillis && value.Num < maxMillis {
		return roundTime(uint64(value.Num * 1e6)) // the very product that toOtlpTraces() prints
	}
	return roundTime(decode.Time(value))
}

// roundTime rounds to microseconds. It first restores the double that the SDK
// computed, whose shortest spelling can lie on the other side of a half.
func roundTime(nanos uint64) uint64 {
	if nanos >= 1<<63 {
		return 0
	}
	return (uint64(float64(nanos)) + 500) / 1000 * 1000
}

// becomeMessage makes r the carrier of one span event for its owner, r.Parent.
func (r *record) becomeMessage() {
	if r.Name == "" {
		r.Name = "message." + strings.ToLower(r.Attrs.Str("message.direction"))
	}
	r.Events = []span.Event{{Time: r.Start, Name: r.Name, Attrs: r.Attrs}}
	r.Attrs, r.End = nil, r.Start
}
