package otlpin_test

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"google.golang.org/protobuf/encoding/protowire"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
	"tracefixd/span"
)

func field(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func varint(number protowire.Number, n uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), n))
}

func unhex(text string) string {
	raw, _ := hex.DecodeString(text)
	return string(raw)
}

var plainProto = field(1, unhex(traceHex)) + field(2, unhex(spanHex)) + varint(7, start) + varint(8, start)

func protoOf(spans ...string) []byte {
	for i := range spans {
		spans[i] = field(2, spans[i])
	}
	return []byte(field(1, field(2, spans...)))
}

func TestProtoIDs(t *testing.T) {
	misread, _ := base64.StdEncoding.DecodeString(traceHex)
	for id, want := range map[string]string{
		traceHex:                               traceHex,
		"9b5e50a8-db56-13a7-49b1-352b9446c5a8": traceHex,
		string(misread):                        traceHex,
		"printabl":                             "0000000000000000" + hex.EncodeToString([]byte("printabl")),
		"\x01\x02":                             strings.Repeat("0", 28) + "0102",
		"run:7":                                decode.TraceID("run:7").String(),
		strings.Repeat("\xff", 20):             decode.TraceID(strings.Repeat("ff", 20)).String(),
	} {
		s := mustDecode(t, otlpin.Proto, protoOf(plainProto+field(1, id))).spans[0]
		if s.TraceID.String() != want || s.Repairs != span.RepairID {
			t.Errorf("%q: got %s %v, want %s", id, s.TraceID, s.Repairs.Names(), want)
		}
	}
}

func TestProtoZerosOfAnyLengthAreNoParent(t *testing.T) {
	for size := range 33 {
		if s := mustDecode(t, otlpin.Proto, protoOf(plainProto+field(4, strings.Repeat("\x00", size)))).spans[0]; !s.Parent.IsZero() {
			t.Errorf("%d zeros: parent %s", size, s.Parent)
		}
	}
}

func TestProtoOriginAfterSpansUnderTheOldField(t *testing.T) {
	scopeSpans := field(2, plainProto) + field(1, field(1, "lib")) + field(3, "scope schema")
	resource := field(1, field(1, field(2, field(1, "shop")), field(1, "service.name")))
	s := mustDecode(t, otlpin.Proto, []byte(field(1, field(1000, scopeSpans), resource))).spans[0]
	if s.Origin.Service() != "shop" || s.Origin.Scope != "lib" || s.Origin.ScopeSchema != "scope schema" || s.Repairs != span.RepairKeys {
		t.Errorf("got %+v, repairs %v", s.Origin, s.Repairs.Names())
	}
	if both := mustDecode(t, otlpin.Proto, []byte(field(1, field(1000, scopeSpans), field(2, scopeSpans)))); len(both.spans) != 1 {
		t.Errorf("spans under both fields came %d times", len(both.spans))
	}
}

func TestBadProtoSpanFailsAlone(t *testing.T) {
	for bad, reason := range map[string]string{
		plainProto + "\x2a\x7f":                  "the record is not well-formed protobuf",
		plainProto + varint(5, 1):                "the record is not well-formed protobuf",
		strings.Repeat(field(9), 1001):           "the input exceeds receiver.max_attributes (1000)",
		strings.Repeat(field(11, field(3)), 501): "the input exceeds receiver.max_attributes (1000)",
	} {
		got := mustDecode(t, otlpin.Proto, protoOf(plainProto, bad, plainProto))
		if len(got.spans) != 2 || got.Message() != "record 2: "+reason {
			t.Errorf("%d spans; %s", len(got.spans), got.Message())
		}
	}
}

func TestProtoDepthLimit(t *testing.T) {
	var backwards []byte
	for level := range 400_000 {
		number := protowire.Number(1 + 4*(level%2)) // ArrayValue.values inside AnyValue.array_value
		head := protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.BytesType), uint64(len(backwards)))
		slices.Reverse(head)
		backwards = append(backwards, head...)
	}
	slices.Reverse(backwards)
	wantLimit(t, otlpin.Proto.Decode(protoOf(field(9, field(2, string(backwards)))), options, new(recorder)), "receiver.max_depth")
}

func TestProtoRefusals(t *testing.T) {
	check := func(body []byte, want error) {
		t.Helper()
		if err := otlpin.Proto.Decode(body, options, new(recorder)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", body, err, want)
		}
	}
	check(nil, nil)
	check([]byte(field(1)), nil)
	check(protoOf(field(5, "a name and nothing else")), nil)
	whole := protoOf(plainProto)
	for _, body := range []string{oneSpan, "\n" + oneSpan, field(2, "x"), varint(1, 5), field(1, varint(9, 1)), "\x00\x00", string(whole[:len(whole)-1])} {
		check([]byte(body), decode.ErrOtherFormat)
	}

	logs := plog.NewLogs()
	record := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	record.SetObservedTimestamp(start)
	record.Body().SetStr("hello")
	body, _ := new(plog.ProtoMarshaler).MarshalLogs(logs)
	check(body, otlpin.ErrLogs)

	for _, fill := range []func(pmetric.Metric){
		func(m pmetric.Metric) { m.SetEmptyGauge().DataPoints().AppendEmpty().SetIntValue(1) },
		func(m pmetric.Metric) { m.SetEmptySum().DataPoints().AppendEmpty().SetIntValue(1) },
		func(m pmetric.Metric) { m.SetEmptyHistogram().DataPoints().AppendEmpty().SetCount(1) },
	} {
		metrics := pmetric.NewMetrics()
		metric := metrics.ResourceMetrics().AppendEmpty().ScopeMetrics().AppendEmpty().Metrics().AppendEmpty()
		metric.SetName("requests")
		fill(metric)
		body, _ = new(pmetric.ProtoMarshaler).MarshalMetrics(metrics)
		check(body, otlpin.ErrMetrics)
	}
}
