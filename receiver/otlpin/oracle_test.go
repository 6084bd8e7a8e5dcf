package otlpin_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
	"tracefixd/span"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line is parsed later, and wins
	os.Exit(m.Run())
}

var options = decode.Options{MaxDepth: 64, MaxAttributes: 1000}

// recorder keeps copies of spans exactly as they were decoded.
type recorder struct {
	spans []*span.Span
	decode.Outcome
}

func (*recorder) Filter(*span.Span) {}
func (*recorder) Memo(*span.Memo)   {}

func (r *recorder) Span(_ int, s *span.Span) {
	clone := s.Clone()
	clone.TraceText = string([]byte(s.TraceText))
	r.spans = append(r.spans, clone)
}

func mustDecode(t rapid.TB, format decode.Format, body []byte) *recorder {
	t.Helper()
	var got recorder
	if err := format.Decode(body, options, &got); err != nil {
		t.Fatalf("%s: %v", format.Name, err)
	}
	return &got
}

func diff[T any](want, got T) string {
	return cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.AllowUnexported(span.Value{}, span.Usage{}))
}

// agreeWithPdata checks that body decodes to what pdata reads in it, with no repair.
func agreeWithPdata(t rapid.TB, format decode.Format, oracle ptrace.Unmarshaler, body []byte) {
	t.Helper()
	traces, err := oracle.UnmarshalTraces(body)
	if err != nil {
		t.Fatal(err)
	}
	got := mustDecode(t, format, body)
	got.wantAsPdata(t, diff(fromPdata(traces), got.spans))
}

func (r *recorder) wantAsPdata(t rapid.TB, difference string) {
	t.Helper()
	if difference != "" || r.Rejected > 0 {
		t.Fatalf("%s (-pdata +ours):\n%s", r.Message(), difference)
	}
}

func TestAgreesWithPdataOnEveryField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		traces := drawTraces(t)
		body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
		agreeWithPdata(t, otlpin.Proto, new(ptrace.ProtoUnmarshaler), body)
		body, _ = new(ptrace.JSONMarshaler).MarshalTraces(traces)
		agreeWithPdata(t, otlpin.JSON, new(ptrace.JSONUnmarshaler), body)
		agreeWithPdata(t, otlpin.JSON, new(ptrace.JSONUnmarshaler), shuffled(t, body))
	})
}

func TestAgreesWithPdataOnRealCaptures(t *testing.T) {
	files, _ := filepath.Glob("../../testdata/frameworks/*/traces.otlp.jsonl")
	if len(files) == 0 {
		t.Fatal("no captures")
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			for line := range bytes.Lines(readFile(t, file)) {
				agreeWithPdata(t, otlpin.JSON, new(ptrace.JSONUnmarshaler), line)
			}
		})
	}
}

// shuffled prints body over many lines, with the members of every object in any order.
func shuffled(t *rapid.T, body []byte) []byte {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	var parts [][]byte
	switch {
	case body[0] == '{' && json.Unmarshal(body, &members) == nil:
		for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(members))).Draw(t, "order") {
			parts = append(parts, append([]byte(`"`+key+`" : `), shuffled(t, members[key])...))
		}
		return slices.Concat([]byte("{\r\n"), bytes.Join(parts, []byte(" ,\r\n")), []byte(" }"))
	case body[0] == '[' && json.Unmarshal(body, &elements) == nil:
		for _, element := range elements {
			parts = append(parts, shuffled(t, element))
		}
		return slices.Concat([]byte("[\n"), bytes.Join(parts, []byte(",\n")), []byte("\t]"))
	}
	return body
}

func drawTraces(t *rapid.T) ptrace.Traces {
	traces := ptrace.NewTraces()
	drawOrigins(t, traces.ResourceSpans().AppendEmpty,
		func(rs ptrace.ResourceSpans) ptrace.ScopeSpans { return rs.ScopeSpans().AppendEmpty() },
		func(ss ptrace.ScopeSpans) { drawSpan(t, ss.Spans().AppendEmpty()) })
	return traces
}

type resourceRecords interface {
	Resource() pcommon.Resource
	SetSchemaUrl(string)
}

type scopeRecords interface {
	Scope() pcommon.InstrumentationScope
	SetSchemaUrl(string)
}

// drawOrigins draws the resources and scopes of a request of any signal.
func drawOrigins[R resourceRecords, S scopeRecords](t *rapid.T, addResource func() R, addScope func(R) S, addRecord func(S)) {
	for range upTo(t, 2) {
		r := addResource()
		r.SetSchemaUrl(drawText(t))
		r.Resource().SetDroppedAttributesCount(drawCount(t))
		drawMap(t, r.Resource().Attributes(), 2)
		for range upTo(t, 2) {
			s := addScope(r)
			s.SetSchemaUrl(drawText(t))
			s.Scope().SetName(drawText(t))
			s.Scope().SetVersion(drawText(t))
			s.Scope().SetDroppedAttributesCount(drawCount(t))
			drawMap(t, s.Scope().Attributes(), 2)
			for range upTo(t, 3) {
				addRecord(s)
			}
		}
	}
}

func drawSpan(t *rapid.T, s ptrace.Span) {
	s.SetTraceID(pcommon.TraceID(drawBytes(t, 16)))
	s.SetSpanID(pcommon.SpanID(drawBytes(t, 8)))
	if upTo(t, 1) == 1 {
		s.SetParentSpanID(pcommon.SpanID(drawBytes(t, 8)))
	}
	s.TraceState().FromRaw(drawText(t))
	s.SetName(drawText(t))
	s.SetKind(ptrace.SpanKind(upTo(t, 5)))
	s.SetFlags(drawCount(t))
	s.SetStartTimestamp(drawTime(t))
	s.SetEndTimestamp(drawTime(t))
	s.Status().SetCode(ptrace.StatusCode(upTo(t, 2)))
	s.Status().SetMessage(drawText(t))
	s.SetDroppedAttributesCount(drawCount(t))
	s.SetDroppedEventsCount(drawCount(t))
	s.SetDroppedLinksCount(drawCount(t))
	drawMap(t, s.Attributes(), 3)
	for range upTo(t, 2) {
		event := s.Events().AppendEmpty()
		event.SetName(drawText(t))
		event.SetTimestamp(drawTime(t))
		event.SetDroppedAttributesCount(drawCount(t))
		drawMap(t, event.Attributes(), 2)
	}
	for range upTo(t, 2) {
		link := s.Links().AppendEmpty()
		link.SetTraceID(pcommon.TraceID(drawBytes(t, 16)))
		link.SetSpanID(pcommon.SpanID(drawBytes(t, 8)))
		link.TraceState().FromRaw(drawText(t))
		link.SetFlags(drawCount(t))
		link.SetDroppedAttributesCount(drawCount(t))
		drawMap(t, link.Attributes(), 2)
	}
}

func drawMap(t *rapid.T, m pcommon.Map, depth int) {
	for range upTo(t, 3) {
		drawValue(t, m.PutEmpty(drawText(t)), depth)
	}
}

func drawValue(t *rapid.T, v pcommon.Value, depth int) {
	switch kind := upTo(t, 7); {
	case kind == 0:
		v.SetStr(drawText(t))
	case kind == 1:
		v.SetInt(rapid.Int64().Draw(t, "int"))
	case kind == 2:
		v.SetDouble(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)})).Draw(t, "double"))
	case kind == 3:
		v.SetBool(upTo(t, 1) == 1)
	case kind == 4:
		v.SetEmptyBytes().FromRaw(drawBytes(t, upTo(t, 5)))
	case kind == 5 && depth > 0:
		drawMap(t, v.SetEmptyMap(), depth-1)
	case kind == 6 && depth > 0:
		items := v.SetEmptySlice()
		for range upTo(t, 3) {
			drawValue(t, items.AppendEmpty(), depth-1)
		}
	}
}

func upTo(t *rapid.T, most int) int { return rapid.IntRange(0, most).Draw(t, "n") }
func drawCount(t *rapid.T) uint32   { return rapid.Uint32().Draw(t, "count") }

func drawText(t *rapid.T) string {
	return rapid.OneOf(rapid.StringN(0, 12, -1), rapid.SampledFrom([]string{`a"b\`, "NaN", "line\n{", "\x00😀\u2028"})).Draw(t, "text")
}

func drawBytes(t *rapid.T, size int) []byte {
	return rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "bytes")
}

// drawTime leaves out the times that are more likely to be in another unit.
func drawTime(t *rapid.T) pcommon.Timestamp {
	return pcommon.Timestamp(rapid.OneOf(rapid.Uint64Range(1, 1e9), rapid.Uint64Min(1e16)).Draw(t, "time"))
}

func fromPdata(traces ptrace.Traces) (spans []*span.Span) {
	for _, rs := range traces.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			origin := fromOrigin(rs.Resource(), rs.SchemaUrl(), ss.Scope(), ss.SchemaUrl())
			for _, s := range ss.Spans().All() {
				spans = append(spans, fromSpan(origin, s))
			}
		}
	}
	return spans
}

func fromOrigin(resource pcommon.Resource, resourceSchema string, scope pcommon.InstrumentationScope, scopeSchema string) *span.Origin {
	return &span.Origin{
		Resource: fromMap(resource.Attributes()), ResourceSchema: resourceSchema, ResourceDropped: resource.DroppedAttributesCount(),
		Scope: scope.Name(), ScopeVersion: scope.Version(), ScopeSchema: scopeSchema,
		ScopeAttrs: fromMap(scope.Attributes()), ScopeDropped: scope.DroppedAttributesCount(),
	}
}

func fromSpan(origin *span.Origin, s ptrace.Span) *span.Span {
	out := &span.Span{
		Origin: origin, TraceID: span.TraceID(s.TraceID()), ID: span.ID(s.SpanID()), Parent: span.ID(s.ParentSpanID()),
		TraceState: s.TraceState().AsRaw(), Name: s.Name(), Kind: span.Kind(s.Kind()), Flags: s.Flags(),
		Start: uint64(s.StartTimestamp()), End: uint64(s.EndTimestamp()),
		Status: span.Status(s.Status().Code()), StatusMessage: s.Status().Message(), Attrs: fromMap(s.Attributes()),
		DroppedAttrs: s.DroppedAttributesCount(), DroppedEvents: s.DroppedEventsCount(), DroppedLinks: s.DroppedLinksCount(),
	}
	for _, e := range s.Events().All() {
		out.Events = append(out.Events, span.Event{
			Time: uint64(e.Timestamp()), Name: e.Name(), Attrs: fromMap(e.Attributes()), DroppedAttrs: e.DroppedAttributesCount(),
		})
	}
	for _, l := range s.Links().All() {
		out.Links = append(out.Links, span.Link{
			TraceID: span.TraceID(l.TraceID()), ID: span.ID(l.SpanID()), TraceState: l.TraceState().AsRaw(),
			Flags: l.Flags(), Attrs: fromMap(l.Attributes()), DroppedAttrs: l.DroppedAttributesCount(),
		})
	}
	return out
}

func fromMap(m pcommon.Map) (attrs span.Attrs) {
	for key, value := range m.All() {
		attrs.Add(key, fromValue(value))
	}
	return attrs
}

func fromValue(v pcommon.Value) span.Value {
	switch v.Type() {
	case pcommon.ValueTypeStr:
		return span.Str(v.Str())
	case pcommon.ValueTypeInt:
		return span.Int(v.Int())
	case pcommon.ValueTypeDouble:
		return span.Double(v.Double())
	case pcommon.ValueTypeBool:
		return span.Bool(v.Bool())
	case pcommon.ValueTypeBytes:
		return span.Bytes(string(v.Bytes().AsRaw()))
	case pcommon.ValueTypeMap:
		return span.Map(fromMap(v.Map()))
	case pcommon.ValueTypeSlice:
		var items span.Attrs
		for _, item := range v.Slice().All() {
			items.Add("", fromValue(item))
		}
		return span.Array(items)
	default:
		return span.Value{}
	}
}
