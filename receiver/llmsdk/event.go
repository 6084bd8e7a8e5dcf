package llmsdk

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// The fields of an event, which a snapshot's span shares, and then those of a snapshot.
const (
	fieldType = iota
	fieldTraceID
	fieldSpanID
	fieldParent
	fieldName
	fieldStart
	fieldEnd
	fieldDuration
	fieldStatus
	fieldAttributes
	fieldKind
	fieldSpans
	fieldEvents
	fieldMetrics
	fieldResource
)

var fieldNames = [...]string{
	"type", "traceId", "spanId", "parentSpanId", "name", "startTime", "endTime", "durationMs", "status", "attributes", "kind",
	"spans", "events", "metrics", "resource",
}

type fields [len(fieldNames)]decode.Record

func (f *fields) read(value decode.Record) { decode.Fields(value, fieldNames[:], f[:]) }

func (f *fields) spanType() (span.Type, bool) {
	return typeNamed(cmp.Or(f[fieldType].Str, f[fieldKind].Str))
}

func (f *fields) isSpan() bool {
	_, known := f.spanType()
	hasID := f[fieldTraceID].Exists() || f[fieldSpanID].Exists()
	return hasID && known || f[fieldStart].Exists() && typeOfID(f[fieldSpanID].Str) != span.TypeOther
}

func (f *fields) isSnapshot() bool {
	if !f[fieldSpans].IsArray() {
		return false
	}
	first := f[fieldSpans].Get("0")
	if !first.Exists() {
		return f[fieldEvents].Exists() || f[fieldMetrics].Exists()
	}
	var inner fields
	inner.read(first)
	return inner.isSpan() || f[fieldEvents].IsArray() && f[fieldMetrics].IsObject()
}

var errNotEvent = errors.New("the record is not an llm-sdk event: it needs type, traceId and spanId")

// read adds the span or message in f to b, or rejects it.
func (b *batch) read(position int, f *fields, origin *span.Origin, options decode.Options, sink decode.Sink) {
	r := newRecord(position)
	r.Origin = origin
	if err := r.fill(f, options); err != nil {
		sink.Reject(position, err.Error())
		return
	}
	b.add(r)
}

func (r *record) fill(f *fields, options decode.Options) error {
	traceText, spanText, parentText := f[fieldTraceID].String(), f[fieldSpanID].String(), f[fieldParent].String()
	switch {
	case !f.isSpan():
		return errNotEvent
	case !f[fieldTraceID].Exists():
		return span.ErrNoTraceID
	case spanText == "":
		return span.ErrNoSpanID
	}
	var known bool
	if r.Type, known = f.spanType(); !known {
		r.Type = typeOfID(spanText)
	}
	r.setIDs(traceText, spanText, parentText)
	r.Name = f[fieldName].Str
	r.readTimes(f)
	if status := f[fieldStatus]; status.Exists() && r.Status.UnmarshalText([]byte(status.Str)) != nil {
		r.Repairs |= span.RepairEnum
	}
	if attributes := f[fieldAttributes]; attributes.IsObject() {
		const usual = 10
		limits := span.JSONLimits{Values: options.MaxAttributes, Depth: options.MaxDepth + 1}
		r.Attrs = make(span.Attrs, 0, usual)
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
	r.Start, r.End = readTime(f[fieldStart]), readTime(f[fieldEnd])
	const maxDuration = 1e11 // ms
	if duration := f[fieldDuration]; r.End == 0 && r.Start != 0 && duration.Exists() && duration.Float() >= 0 && duration.Float() < maxDuration {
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
