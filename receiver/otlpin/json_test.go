package otlpin_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
	"tracefixd/span"
)

const (
	traceHex = "9b5e50a8db5613a749b1352b9446c5a8"
	spanHex  = "fbff9d7b9e90843f"
	start    = 1798805340000000000
	// plain is a valid span's fields. A field given again after them wins.
	plain = `"traceId":"` + traceHex + `","spanId":"` + spanHex + `","name":"n","startTimeUnixNano":"1798805340000000000","endTimeUnixNano":"1798805341000000000"`
)

func requestOf(spans string) string {
	return `{"resourceSpans":[{"resource":{},"scopeSpans":[{"scope":{},"spans":[` + spans + `]}]}]}`
}

var oneSpan = requestOf("{" + plain + "}")

// decodeFields decodes the plain span with more fields, and checks its repairs.
func decodeFields(t *testing.T, fields string, want span.Repairs) *span.Span {
	t.Helper()
	got := mustDecode(t, otlpin.JSON, []byte(requestOf("{"+plain+","+fields+"}")))
	if len(got.spans) != 1 {
		t.Fatalf("%s: %d spans; %s", fields, len(got.spans), got.Message())
	}
	s := got.spans[0]
	if s.TidyText(); s.Repairs != want {
		t.Errorf("%s: repairs %v, want %v", fields, s.Repairs.Names(), want.Names())
	}
	return s
}

func TestTraceIDSpellings(t *testing.T) {
	check := func(spelling, want string, repairs span.Repairs) {
		t.Helper()
		if s := decodeFields(t, `"traceId":`+spelling, repairs); s.TraceID.String() != want || s.TraceText != "" {
			t.Errorf("%s: got %s (text %q), want %s", spelling, s.TraceID, s.TraceText, want)
		}
	}
	check(`"`+strings.ToUpper(traceHex)+`"`, traceHex, 0)
	check(`"0x`+traceHex+`"`, traceHex, span.RepairID)
	check(`" `+traceHex+`\n"`, traceHex, span.RepairID)
	check(`"9b5e50a8-db56-13a7-49b1-352b9446c5a8"`, traceHex, span.RepairID)
	check(`"m15QqNtWE6dJsTUrlEbFqA=="`, traceHex, span.RepairID)
	check(`"m15QqNtWE6dJsTUrlEbFqA"`, traceHex, span.RepairID)
	check(`"OWI1ZTUwYThkYjU2MTNhNzQ5YjEzNTJiOTQ0NmM1YTg="`, traceHex, span.RepairID)
	check(`"9b1352b9446c5a8"`, "000000000000000009b1352b9446c5a8", span.RepairID)
	check(`"{9B5E50A8-DB56-13A7-49B1-352B9446C5A8}"`, "9b5e50a8db5613a749b1352b9446c5a8", span.RepairID)
	check(`"urn:uuid:9b5e50a8-db56-13a7-49b1-352b9446c5a8"`, "9b5e50a8db5613a749b1352b9446c5a8", span.RepairID)
	check(`"undefined"`, strings.Repeat("0", 32), span.RepairID)
}

func TestSpanIDSpellings(t *testing.T) {
	for spelling, want := range map[string]string{
		`"+/+de56QhD8="`:                   spanHex,
		`"-_-de56QhD8"`:                    spanHex,
		`[251,255,157,123,158,144,132,63]`: spanHex,
		`{"type":"Buffer","data":[251,255,157,123,158,144,132,63]}`: spanHex,
		`"00000000000000000000000000000000"`:                        "0000000000000000",
		`"2a"`:                                                      "000000000000002a",
		`"0"`:                                                       "0000000000000000",
		`"None"`:                                                    "0000000000000000",
		`false`:                                                     "0000000000000000",
		`"step:1"`:                                                  span.DeriveID(traceHex, "step:1").String(),
	} {
		s := decodeFields(t, `"spanId":`+spelling+`,"parentSpanId":`+spelling+`,"links":[{"spanId":`+spelling+`,"traceId":"`+traceHex+`"}]`, span.RepairID)
		if s.ID.String() != want || s.Parent != s.ID || s.Links[0].ID != s.ID {
			t.Errorf("%s: id %s, parent %s, link %s, want %s", spelling, s.ID, s.Parent, s.Links[0].ID, want)
		}
	}
}

func TestReadableIDsAreDerivedWithinTheirTrace(t *testing.T) {
	s := decodeFields(t, `"spanId":"llm:1","traceId":"run:7"`, span.RepairID)
	if s.TraceID != decode.TraceID("run:7") || s.ID != decode.SpanID("run:7", "llm:1") || s.TraceText != "run:7" {
		t.Errorf("got %s %s %q", s.TraceID, s.ID, s.TraceText)
	}
}

func TestTimeSpellings(t *testing.T) {
	check := func(spelling string, want uint64, repairs span.Repairs) {
		t.Helper()
		s := decodeFields(t, fmt.Sprintf(`"startTimeUnixNano":%s,"endTimeUnixNano":%[1]s,"events":[{"timeUnixNano":%[1]s}]`, spelling), repairs)
		if s.Start != want || s.End != want || s.Events[0].Time != want {
			t.Errorf("%s: got %d, %d, %d, want %d", spelling, s.Start, s.End, s.Events[0].Time, want)
		}
	}
	check(`1798805340000000001`, start+1, 0)
	check(`"1000"`, 1000, 0)
	check(`1000000000`, 1e9, 0)
	for _, spelling := range []string{
		`1798805340`, `"1798805340000"`, `1798805340000000`, `1.79880534e18`, `1798805340.0`, `"2027-01-01T14:09:00+02:00"`,
		`[1798805340,0]`, `{"seconds":"1798805340"}`, `{"low":` + fmt.Sprint(int32(start&math.MaxInt32|-(start&(1<<31)))) + `,"high":` + fmt.Sprint(start>>32) + `}`,
	} {
		check(spelling, start, span.RepairTime)
	}
	check(`"soon"`, 0, span.RepairTime)
	if s := decodeFields(t, `"startTimeUnixNano":1000000000,"endTimeUnixNano":2000000000`, 0); s.End != 2e9 {
		t.Errorf("a span of one second at the epoch ends at %d", s.End)
	}
}

func TestEnumSpellings(t *testing.T) {
	check := func(fields string, kind span.Kind, status span.Status, repairs span.Repairs) {
		t.Helper()
		if s := decodeFields(t, fields, repairs); s.Kind != kind || s.Status != status {
			t.Errorf("%s: got %s, %s", fields, s.Kind, s.Status)
		}
	}
	check(`"kind":3,"status":{"code":2}`, span.KindClient, span.StatusError, 0)
	check(`"kind":null,"status":null,"links":null`, 0, 0, 0)
	check(`"kind":"SPAN_KIND_CLIENT","status":{"code":"STATUS_CODE_OK"}`, span.KindClient, span.StatusOK, span.RepairEnum)
	check(`"kind":"SpanKind.SERVER","status":"Error"`, span.KindServer, span.StatusError, span.RepairEnum)
	check(`"kind":"4","status":{"status_code":"ERROR"}`, span.KindProducer, span.StatusError, span.RepairEnum|span.RepairKeys)
	check(`"kind":259,"status":{"code":-1}`, 0, 0, span.RepairEnum)
	check(`"kind":"http","status":"not_ok"`, 0, 0, span.RepairEnum)
}

func TestValueSpellings(t *testing.T) {
	check := func(spelling string, want span.Value, repairs span.Repairs) {
		t.Helper()
		s := decodeFields(t, `"attributes":[{"value":`+spelling+`,"key":"k"}]`, repairs)
		if d := diff(span.Attrs{{Key: "k", Value: want}}, s.Attrs); d != "" {
			t.Errorf("%s:\n%s", spelling, d)
		}
	}
	check(`{"intValue":9007199254740993}`, span.Int(9007199254740993), 0)
	check(`{"intValue":"1e3"}`, span.Int(1000), 0)
	check(`{"doubleValue":"-Infinity"}`, span.Double(math.Inf(-1)), 0)
	check(`{"future":1,"stringValue":"\ud83d\ude00\u00e9\/\n NaN","intValue":null}`, span.Str("😀é/\n NaN"), 0)
	check(`{"stringValueStrindex":3}`, span.Value{}, 0)
	check(`null`, span.Value{}, 0)
	check(`{"string_value":"a"}`, span.Str("a"), span.RepairKeys)
	check(`{"stringValue":"a\ud83d\u0041\ude00"}`, span.Str("a\uFFFDA\uFFFD"), span.RepairText)
	for spelling, want := range map[string]span.Value{
		`{"doubleValue":NaN}`:  span.Double(math.NaN()),
		`-Infinity`:            span.Double(math.Inf(-1)),
		`{"intValue":1.5}`:     span.Double(1.5),
		`{"intValue":"many"}`:  span.Str("many"),
		`{"boolValue":"True"}`: span.Bool(true),
		`{"stringValue":12}`:   span.Str("12"),
		`{"bytesValue":"!"}`:   span.Str("!"),
		`{"arrayValue":["a"]}`: span.Strings("a"),
		`"a"`:                  span.Str("a"),
		`40`:                   span.Int(40),
		`0.25`:                 span.Double(0.25),
		`["a","b"]`:            span.Strings("a", "b"),
		`{"a":{"b":true}}`:     span.Map(span.Attrs{{Key: "a", Value: span.Map(span.Attrs{{Key: "b", Value: span.Bool(true)}})}}),
	} {
		check(spelling, want, span.RepairValue)
	}
	s := decodeFields(t, `"attributes":{"a":1,"b":{"stringValue":"x"}}`, span.RepairValue)
	if d := diff(span.Attrs{{Key: "a", Value: span.Int(1)}, {Key: "b", Value: span.Str("x")}}, s.Attrs); d != "" {
		t.Error(d)
	}
}

func TestEnvelopes(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(oneSpan + "\r\n")
	older := strings.NewReplacer("resourceSpans", "batches", "scopeSpans", "instrumentation_library_spans").Replace(oneSpan)
	for _, c := range []struct {
		body            string
		spans, rejected int
	}{
		{`{}`, 0, 0},
		{`{"resourceSpans":[],"extra":1}`, 0, 0},
		{`{"resourceSpans":[{"resource":{},"scopeSpans":[{"spans":[null]}]}]}`, 0, 0},
		{"\uFEFF" + oneSpan, 1, 0},
		{utf16, 1, 0},
		{older, 1, 0},
		{`{"resourceSpans":{"scopeSpans":{"spans":{` + plain + `}}}}`, 1, 0},
		{`{"trace":` + older + `,"metrics":{}}`, 1, 0},
		{`{"result":` + oneSpan + `}`, 1, 0},
		{oneSpan + oneSpan, 2, 0},
		{oneSpan + "\r\n\r\n\uFEFF" + oneSpan + "\r\n", 2, 0},
		{"[" + oneSpan + "," + oneSpan + "]", 2, 0},
		{oneSpan + "\n" + oneSpan[:90] + "\n" + oneSpan, 2, 1},
		{oneSpan + "\n" + `{"resourceLogs":[]}`, 1, 1},
		{requestOf(`7,{` + plain + `}`), 1, 1},
	} {
		if got := mustDecode(t, otlpin.JSON, []byte(c.body)); len(got.spans) != c.spans || got.Rejected != c.rejected {
			t.Errorf("%.80q: %d spans, %d rejected", c.body, len(got.spans), got.Rejected)
		}
	}
}

func TestRepairsOfOneSpanStayWithIt(t *testing.T) {
	got := mustDecode(t, otlpin.JSON, []byte(requestOf(`{`+plain+`,"kind":"client"},{`+plain+`}`)))
	if got.spans[0].Repairs == 0 || got.spans[1].Repairs != 0 || got.spans[0].Origin != got.spans[1].Origin {
		t.Errorf("got %+v", got.spans)
	}
}

func TestJSONRefusals(t *testing.T) {
	for body, want := range map[string]error{
		``:                                       decode.ErrEmpty,
		`{"spans":[{}]}`:                         decode.ErrOtherFormat,
		`{"result":{"ok":true}}`:                 decode.ErrOtherFormat,
		`"text"`:                                 decode.ErrOtherFormat,
		`{"resourceSpans":"x"}`:                  otlpin.ErrMisplacedSpans,
		`{"resourceSpans":[{"scopeSpan":[{}]}]}`: otlpin.ErrMisplacedSpans,
		`{"resourceLogs":[{}]}`:                  otlpin.ErrLogs,
		`{"resource_metrics":[]}`:                otlpin.ErrMetrics,
	} {
		if err := otlpin.JSON.Decode([]byte(body), options, new(recorder)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", body, err, want)
		}
	}
	broken := []string{oneSpan + " CANARY", `{"CANARY":"\x"}`}
	for size := 1; size < len(oneSpan); size++ {
		broken = append(broken, oneSpan[:size])
	}
	for _, body := range broken {
		if err := otlpin.JSON.Decode([]byte(body), options, new(recorder)); err == nil || err.Error() != "the body is not valid JSON" {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func wantLimit(t *testing.T, err error, setting string) {
	t.Helper()
	if limit, ok := errors.AsType[*decode.LimitError](err); !ok || limit.Setting != setting {
		t.Errorf("got %v, want the limit %s", err, setting)
	}
}

func TestJSONDepthLimit(t *testing.T) {
	for _, depth := range []int{100, 200_000} {
		nested := strings.Repeat(`{"arrayValue":{"values":[`, depth) + strings.Repeat(`]}}`, depth)
		for _, body := range []string{
			requestOf(`{"attributes":[{"value":` + nested + `}]}`),
			requestOf(`{"unknown":` + nested + `}`),
			`{"resourceSpans":[{"scopeSpans":` + nested + `}]}`,
			strings.Repeat(`{"trace":`, depth),
			strings.Repeat("[\n", depth),
		} {
			wantLimit(t, otlpin.JSON.Decode([]byte(body), options, new(recorder)), "receiver.max_depth")
		}
	}
}

func TestSpanWithTooManyValuesFailsAlone(t *testing.T) {
	many := strings.Repeat("{},", options.MaxAttributes) + "{}"
	for _, fields := range []string{`"attributes":[%s]`, `"events":[%s]`, `"links":[%s]`, `"attributes":{"k":[%s]}`} {
		got := mustDecode(t, otlpin.JSON, []byte(requestOf(`{`+plain+`},{`+fmt.Sprintf(fields, many)+`},{`+plain+`}`)))
		if len(got.spans) != 2 || got.Message() != "record 2: the input exceeds receiver.max_attributes (1000)" {
			t.Errorf("%s: %d spans; %s", fields, len(got.spans), got.Message())
		}
	}
}

func TestLargeResourceUnderManyScopesIsRefused(t *testing.T) {
	body := `{"resourceSpans":[{"resource":{"attributes":[` + strings.Repeat("{},", 900) + `{}]},"scopeSpans":[` + strings.Repeat(`{"spans":[{}]},`, 900) + `{}]}]}`
	wantLimit(t, otlpin.JSON.Decode([]byte(body), options, new(recorder)), "receiver.max_attributes")
}

type collector struct{ texts []string }

func (c *collector) Add(_ decode.Sink, position int, _ *span.Span, traceText, spanText, parentText string) {
	c.texts = append(c.texts, fmt.Sprintf("%d %q %q %q", position, traceText, spanText, parentText))
}

func (c *collector) Flush(sink decode.Sink) { sink.Reject(0, strings.Join(c.texts, ", ")) }

func TestDiversion(t *testing.T) {
	format, _ := otlpin.Formats(otlpin.Diversion{Scope: "odd", New: func() otlpin.Collector { return new(collector) }})
	odd := `{"resourceSpans":[{"scopeSpans":[{"spans":[{` + plain + `},{"traceId":"t:1","spanId":"s:2","parentSpanId":"s:1"}],"scope":{"name":"odd"}}]}]}`
	got := mustDecode(t, format, []byte(oneSpan+odd))
	if len(got.spans) != 1 || got.Message() != `record 0: 2 "" "" "", 3 "t:1" "s:2" "s:1"` {
		t.Errorf("%d spans; %s", len(got.spans), got.Message())
	}
}

func TestALateSchemaReachesEveryScope(t *testing.T) {
	scopes := strings.Repeat(`,{"scope":{},"spans":[{`+plain+`}]}`, 200)[1:]
	got := mustDecode(t, otlpin.JSON, []byte(`{"resourceSpans":[{"resource":{},"scopeSpans":[`+scopes+`],"schemaUrl":"late"}]}`))
	if len(got.spans) != 200 {
		t.Fatalf("%d spans came", len(got.spans))
	}
	for i, s := range got.spans {
		if s.Origin.ResourceSchema != "late" || s.Repairs != 0 {
			t.Fatalf("span %d has the schema %q and the repairs %v", i, s.Origin.ResourceSchema, s.Repairs.Names())
		}
	}
}
