package saved

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
)

// fields has the members of a span under every name in use. read moves most synonyms into the first of them.
type fields struct {
	TraceID                                                    decode.Record
	SpanID, ID                                                 decode.Record
	Context, SpanContext                                       decode.Record
	Parent, ParentSpanID, ParentID, ParentSpanContext          decode.Record
	Name, OperationName, SpanName                              decode.Record
	Kind, SpanKind                                             decode.Record
	Start, StartTime, StartTimeUnixNano, StartTimeNs, StartNs  decode.Record
	StartTimeMs, StartedAt                                     decode.Record
	End, EndTime, EndTimeUnixNano, EndTimeNs, EndNs            decode.Record
	EndTimeMs, EndedAt, FinishTime                             decode.Record
	Timestamp, Duration, DurationMs, DurationNs, DurationNanos decode.Record
	Attributes, SpanAttributes, Tags                           decode.Record
	Status, StatusCode                                         decode.Record
	StatusMessage, StatusDescription                           decode.Record
	Events, SpanEvents, Logs, Annotations                      decode.Record
	Links, References                                          decode.Record
	Resource, ResourceAttributes                               decode.Record
	Scope, InstrumentationScope, InstrumentationLibrary        decode.Record
	Children, ChildSpans, Spans                                decode.Record
	TraceState, ServiceName                                    decode.Record

	Process, ProcessID, Processes                            decode.Record // Jaeger's
	LocalEndpoint, RemoteEndpoint, Shared, BinaryAnnotations decode.Record // Zipkin's
	RootTraceName                                            decode.Record // of a result of Tempo's search, which has only parts of some spans
}

// ids are the members of a span context, a link or a reference.
type ids struct {
	TraceID, SpanID, IsRemote, Remote, Context, SpanContext, RefType, Attributes decode.Record
}

func (f *fields) read(object decode.Record) {
	decode.Fields(object, f)
	var context ids
	either(&f.Context, f.SpanContext)
	decode.Fields(f.Context, &context)
	either(&f.TraceID, context.TraceID)
	either(&f.SpanID, context.SpanID)
	either(&f.Parent, f.ParentSpanContext, f.ParentSpanID, f.ParentID)
	either(&f.Name, f.OperationName, f.SpanName)
	either(&f.Start, f.StartTimeUnixNano, f.StartTime, f.StartTimeNs, f.StartNs, f.StartTimeMs, f.StartedAt)
	either(&f.End, f.EndTimeUnixNano, f.EndTime, f.EndTimeNs, f.EndNs, f.EndTimeMs, f.EndedAt, f.FinishTime)
	either(&f.Status, f.StatusCode)
	either(&f.StatusMessage, f.StatusDescription)
	either(&f.Events, f.SpanEvents, f.Logs, f.Annotations)
	either(&f.Resource, f.ResourceAttributes)
	either(&f.Attributes, f.SpanAttributes)
	// Log records have a timestamp too, and the runs of LLM tools an id and tags.
	isZipkin := f.LocalEndpoint.Exists() || f.Timestamp.Exists() && f.hasDuration()
	if !f.SpanID.Exists() && (isZipkin || f.Attributes.Exists()) {
		f.SpanID = f.ID
	}
	if !f.Start.Exists() && (isZipkin || f.Timestamp.Exists() && f.ID.Exists() && f.Tags.IsObject()) {
		f.Start = f.Timestamp
	}
	if !f.Attributes.Exists() && f.SpanID.Exists() {
		f.Attributes = f.Tags
	}
	f.Attributes = unquote(f.Attributes)
}

func (f *fields) hasDuration() bool {
	return f.Duration.Exists() || f.DurationMs.Exists() || f.DurationNs.Exists() || f.DurationNanos.Exists()
}

// isSpan is true also of a span that lacks its id or its times, so that it is rejected and not passed over.
func (f *fields) isSpan() bool {
	if !f.SpanID.Exists() {
		return f.Start.Exists() && f.Name.Exists() && f.Attributes.Exists() && !f.Spans.Exists()
	}
	return f.Start.Exists() || f.End.Exists() || f.LocalEndpoint.Exists() || f.Name.Exists() && f.Kind.Exists()
}

// problem says why a span cannot be read without losing what it says, or is empty.
func (f *fields) problem(object decode.Record) string {
	_, hasEnd := f.end()
	switch {
	case f.BinaryAnnotations.Exists():
		return "the span is in Zipkin's v1 format; download it from /api/v2"
	case f.Attributes.Exists() && f.Attributes.Type != gjson.JSON:
		return "the span's attributes are text, and not JSON"
	case f.Start.Exists() && !hasEnd && f.hasDuration():
		return "the span has no end time, and its duration is no number, or has no known unit"
	}
	problem := ""
	if !f.Attributes.Exists() || !f.Parent.Exists() && !f.References.Exists() {
		object.ForEach(func(key, value decode.Record) bool {
			problem = cmp.Or(problem, f.unread(key.Str, value))
			return true
		})
	}
	return problem
}

// unread judges a member of a span that lacks attributes or a parent, which another name may hide.
func (f *fields) unread(key string, value decode.Record) string {
	if decode.HasField[fields](key) {
		return ""
	}
	isFilled := value.IsObject() && strings.Contains(value.Raw, ":")
	key = strings.ToLower(key)
	switch {
	case !f.Attributes.Exists() && (isFilled || strings.Contains(key, ".") || strings.Contains(key, "token")):
		return "the span has details, but not under attributes or tags"
	case !f.Parent.Exists() && strings.HasPrefix(key, "parent") && strings.HasSuffix(key, "id") && value.String() != "":
		return "the span names its parent, but not under parent_span_id or parent_id"
	}
	return ""
}

// start returns Unix nanoseconds, or 0.
func (f *fields) start() uint64 {
	if f.isMicros() {
		return f.Start.Uint() * 1e3
	}
	return nanos(f.Start)
}

// isMicros is for Jaeger's and Zipkin's times that are too early for their size to tell their unit.
func (f *fields) isMicros() bool {
	return f.Start.Type == gjson.Number && f.Start.Num < 1e9 && (f.OperationName.Exists() || f.LocalEndpoint.Exists())
}

// end takes a duration that names no unit to have that of the start.
func (f *fields) end() (end uint64, ok bool) {
	if f.End.Exists() {
		return nanos(f.End), true
	}
	start := f.start()
	after := func(duration decode.Record, unit float64) (uint64, bool) {
		count, err := strconv.ParseFloat(strings.TrimSpace(duration.String()), 64)
		if err != nil {
			return 0, false
		}
		return start + uint64(max(math.Round(count*unit), 0)), true
	}
	switch epoch := f.Start.Float(); {
	case start == 0:
		return 0, true
	case f.DurationMs.Exists():
		return after(f.DurationMs, 1e6)
	case f.DurationNs.Exists():
		return after(f.DurationNs, 1)
	case f.DurationNanos.Exists():
		return after(f.DurationNanos, 1)
	case f.Duration.IsArray():
		return start + nanos(f.Duration), true
	case epoch > 0:
		return after(f.Duration, math.Round(float64(start)/epoch))
	}
	return 0, false
}

// nanos reads a time, also JavaScript's [seconds, nanos] and protobuf's {seconds, nanos}.
func nanos(time decode.Record) uint64 {
	switch {
	case time.IsArray():
		return time.Get("0").Uint()*1e9 + time.Get("1").Uint()
	case time.IsObject():
		return time.Get("seconds").Uint()*1e9 + time.Get("nanos").Uint()
	}
	return decode.Time(time)
}

// apiKinds are the kinds as the JavaScript and Python APIs number them, which is not as OTLP does.
var apiKinds = map[string]string{"0": "1", "1": "2", "2": "3", "3": "4", "4": "5"}

// kind returns the span's kind as JSON, or "" where nothing tells how it is numbered.
func (f *fields) kind() string {
	switch {
	case !f.Kind.Exists():
		return f.SpanKind.Raw
	case f.Kind.Type != gjson.Number || f.StartTimeUnixNano.Exists():
		return f.Kind.Raw
	case f.Start.IsArray() || f.Timestamp.Exists() || f.Context.Exists():
		return apiKinds[f.Kind.Raw]
	}
	return ""
}
