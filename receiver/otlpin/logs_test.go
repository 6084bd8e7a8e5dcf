package otlpin_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"pgregory.net/rapid"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
	"tracefixd/span"
)

// logRecorder takes the log records that are not named "other".
type logRecorder struct {
	recorder
	records []span.LogRecord
}

var logsJSON, logsProto = otlpin.LogFormats(otlpin.Diversion{
	TakeLog: func(_ int, record *span.LogRecord, sink decode.Sink) bool {
		if record.EventName == "other" {
			return false
		}
		kept := *record
		clone := (&span.Span{Attrs: append(span.Attrs{{Key: "body", Value: kept.Body}}, kept.Attrs...)}).Clone()
		kept.Body, kept.Attrs = clone.Attrs[0].Value, clone.Attrs[1:]
		kept.SeverityText, kept.EventName = strings.Clone(kept.SeverityText), strings.Clone(kept.EventName)
		got := sink.(*logRecorder)
		got.records = append(got.records, kept)
		return true
	},
})

func decodeLogs(t rapid.TB, format decode.Format, options decode.Options, body []byte) *logRecorder {
	t.Helper()
	var got logRecorder
	if err := format.Decode(body, options, &got); err != nil {
		t.Fatalf("%s: %v", format.Name, err)
	}
	return &got
}

func TestLogsAgreeWithPdataOnEveryField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		logs := plog.NewLogs()
		drawOrigins(t, logs.ResourceLogs().AppendEmpty,
			func(rl plog.ResourceLogs) plog.ScopeLogs { return rl.ScopeLogs().AppendEmpty() },
			func(sl plog.ScopeLogs) { drawLogRecord(t, sl.LogRecords().AppendEmpty()) })
		check := func(format decode.Format, oracle plog.Unmarshaler, body []byte) {
			read, err := oracle.UnmarshalLogs(body)
			if err != nil {
				t.Fatal(err)
			}
			got := decodeLogs(t, format, options, body)
			got.wantAsPdata(t, diff(fromPdataLogs(read), got.records))
		}
		body, _ := new(plog.ProtoMarshaler).MarshalLogs(logs)
		check(logsProto, new(plog.ProtoUnmarshaler), body)
		body, _ = new(plog.JSONMarshaler).MarshalLogs(logs)
		check(logsJSON, new(plog.JSONUnmarshaler), body)
		check(logsJSON, new(plog.JSONUnmarshaler), shuffled(t, body))
	})
}

func drawLogRecord(t *rapid.T, r plog.LogRecord) {
	if upTo(t, 1) == 1 {
		r.SetTraceID(pcommon.TraceID(drawBytes(t, 16)))
		r.SetSpanID(pcommon.SpanID(drawBytes(t, 8)))
	}
	if upTo(t, 1) == 1 {
		r.SetTimestamp(drawTime(t))
	}
	if upTo(t, 1) == 1 {
		r.SetObservedTimestamp(drawTime(t))
	}
	r.SetSeverityNumber(plog.SeverityNumber(upTo(t, 24)))
	r.SetSeverityText(drawText(t))
	r.SetEventName(drawText(t))
	r.SetFlags(plog.LogRecordFlags(drawCount(t)))
	r.SetDroppedAttributesCount(drawCount(t))
	drawValue(t, r.Body(), 3)
	drawMap(t, r.Attributes(), 3)
}

func fromPdataLogs(logs plog.Logs) (records []span.LogRecord) {
	for _, rl := range logs.ResourceLogs().All() {
		for _, sl := range rl.ScopeLogs().All() {
			origin := fromOrigin(rl.Resource(), rl.SchemaUrl(), sl.Scope(), sl.SchemaUrl())
			for _, r := range sl.LogRecords().All() {
				records = append(records, span.LogRecord{
					Origin: origin, TraceID: span.TraceID(r.TraceID()), SpanID: span.ID(r.SpanID()), Flags: uint32(r.Flags()),
					Time: uint64(r.Timestamp()), ObservedTime: uint64(r.ObservedTimestamp()),
					Severity: uint8(r.SeverityNumber()), SeverityText: r.SeverityText(), EventName: r.EventName(),
					Body: fromValue(r.Body()), Attrs: fromMap(r.Attributes()), DroppedAttrs: r.DroppedAttributesCount(),
				})
			}
		}
	}
	return records
}

func logsOf(records ...string) string {
	return `{"resourceLogs":[{"scopeLogs":[{"logRecords":[` + strings.Join(records, ",") + `]}]}]}`
}

// protoLog has an observed time and nothing else.
const protoLog = "\x59\x00\x00\x00\x00\x00\x00\x00\x18"

func TestLogsAreRepairedAsSpansAre(t *testing.T) {
	body := `{"resource_logs":{"instrumentationLibraryLogs":{"logs":{"time_unix_nano":1700000000123,"body":"text",` +
		`"severityNumber":"SEVERITY_NUMBER_WARN2","traceId":"0xAB","spanId":"cd","attributes":{"n":1}}}}}`
	want := []span.LogRecord{{
		Origin: &span.Origin{}, TraceID: span.TraceID{15: 0xAB}, SpanID: span.ID{7: 0xCD}, Time: 1700000000123e6,
		Severity: 14, Body: span.Str("text"), Attrs: span.Attrs{{Key: "n", Value: span.Int(1)}},
		Repairs: span.RepairKeys | span.RepairValue | span.RepairTime | span.RepairEnum | span.RepairID,
	}}
	if d := diff(want, decodeLogs(t, logsJSON, options, []byte(body)).records); d != "" {
		t.Error(d)
	}
}

func TestALogRecordFailsAlone(t *testing.T) {
	crowded := `{"body":[` + strings.Repeat("1,", options.MaxAttributes) + `1]}`
	got := decodeLogs(t, logsJSON, options, []byte(logsOf(`{}`, `7`, `{"eventName":"other"}`, crowded, `{}`)))
	for _, want := range []string{"2: the record is not a JSON", "3: the log record is not an event", "4: the input exceeds"} {
		if len(got.records) != 2 || !strings.Contains(got.Message(), want) {
			t.Errorf("got %d records and %q, want %q", len(got.records), got.Message(), want)
		}
	}
}

func TestLogRefusals(t *testing.T) {
	deep := logsOf(`{"body":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`)
	wantLimit(t, logsJSON.Decode([]byte(deep), options, new(logRecorder)), "receiver.max_depth")
	check := func(format decode.Format, body []byte, want error) {
		t.Helper()
		if err := format.Decode(body, options, new(logRecorder)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", body, err, want)
		}
	}
	check(logsJSON, []byte(oneSpan), otlpin.ErrTraces)
	check(logsJSON, []byte(`{"resourceLogs":[{"scopeLogs":[{"spans":[{}]}]}]}`), otlpin.ErrMisplacedLogs)
	check(logsProto, protoOf(field(1, "a trace id")+"\x39"+protoLog[1:]), otlpin.ErrTraces)
	check(logsProto, []byte(oneSpan), decode.ErrOtherFormat)
}

func TestAFileMayHoldBothSignals(t *testing.T) {
	both := options
	both.AnySignal = true
	for format, body := range map[*decode.Format][]byte{
		&logsJSON:  []byte(oneSpan + "\n" + logsOf(`{}`) + "\n" + oneSpan),
		&logsProto: slices.Concat(protoOf(plainProto), protoOf(protoLog), protoOf(plainProto)),
	} {
		if got := decodeLogs(t, *format, both, body); len(got.spans) != 2 || len(got.records) != 1 || got.Rejected > 0 {
			t.Errorf("%s: %d spans, %d log records, %q", format.Name, len(got.spans), len(got.records), got.Message())
		}
	}
}

// FuzzLogs checks that the body is left unchanged, and that no record is lost from a body that pdata reads too.
func FuzzLogs(f *testing.F) {
	f.Add([]byte(logsOf(`{"timeUnixNano":"1","body":{"kvlistValue":{"values":[{"key":"a"}]}},"attributes":{"a":[NaN]}}`)))
	f.Add(protoOf(protoLog + field(5, field(1, "text")) + field(6, field(1, "key"), field(2, field(5, field(1))))))
	f.Fuzz(func(t *testing.T, body []byte) {
		before := string(body)
		_ = logsJSON.Decode(body, options, new(logRecorder)) // most bodies are refused
		var got logRecorder
		err := logsProto.Decode(body, options, &got)
		if string(body) != before {
			t.Fatal("the body was changed")
		}
		logs, oracleErr := new(plog.ProtoUnmarshaler).UnmarshalLogs(body)
		if count := len(got.records) + got.Rejected; err == nil && oracleErr == nil && count < logs.LogRecordCount() {
			t.Fatalf("got %d records, and pdata %d", count, logs.LogRecordCount())
		}
	})
}
