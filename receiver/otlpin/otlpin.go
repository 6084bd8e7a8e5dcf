// Package otlpin decodes OTLP traces and logs, in JSON and protobuf, and repairs
// those that are almost OTLP. It reuses one record, whose strings are views into the body.
package otlpin

import (
	"errors"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// JSON and Proto are the two encodings of OTLP, with no scope diverted.
var JSON, Proto = Formats(Diversion{}) //nolint:revive // one call makes both

// Errors for a body of another signal than the one that was expected.
var (
	ErrTraces  = errors.New("the body holds OTLP traces, which belong at /v1/traces")
	ErrLogs    = errors.New("the body holds OTLP logs, which belong at /v1/logs")
	ErrMetrics = errors.New("the body holds OTLP metrics, which belong at /v1/metrics, and of which no trace can be made")
)

// Diversion says which records do not go straight to the sink.
type Diversion struct {
	// The spans of the instrumentation scope Scope go to a Collector. New is called once for each body that has any.
	Scope string
	New   func() Collector
	// The spans of an origin for which OwnsSpans holds go to TakeSpan, which keeps nothing of them.
	OwnsSpans func(origin *span.Origin) bool
	TakeSpan  func(position int, s *span.Span, sink decode.Sink)
	// Mend completes what TakeSpan and TakeLog leave waiting. It is the Mender of the format otlp-logs.
	Mend span.Mender
	// TakeLog is offered every log record, and keeps nothing of it. A decode.LogSink then gets the record too.
	TakeLog func(position int, record *span.LogRecord, sink decode.Sink) (taken bool)
}

// Collector works on spans that make sense only together with the rest of their request.
type Collector interface {
	// Add copies what it needs of s. The texts are the ids as spelled, or empty where they were proper.
	// It may hand spans on already, to bound its memory.
	Add(sink decode.Sink, position int, s *span.Span, traceText, spanText, parentText string)
	// Flush hands the rest on when the body has been read.
	Flush(sink decode.Sink)
}

// Formats returns the two encodings of OTLP traces.
func Formats(diversion Diversion) (json, proto decode.Format) {
	json, proto = diversion.formats("otlp", span.Traces)
	json.Recognizes = recognizes
	return json, proto
}

// LogFormats returns the two encodings of OTLP logs.
func LogFormats(diversion Diversion) (json, proto decode.Format) {
	json, proto = diversion.formats("otlp-logs", span.Logs)
	json.Mend = diversion.Mend
	json.Recognizes = func(record decode.Record) bool { return decode.Field(record, "resourceLogs").Exists() }
	return json, proto
}

func (d Diversion) formats(name string, signal span.Signal) (json, proto decode.Format) {
	json = decode.Format{Name: name, Signal: signal, Encoding: decode.OTLPJSON, Decode: d.decoder(signal, readJSON)}
	proto = decode.Format{Name: name + "-proto", Signal: signal, Encoding: decode.OTLPProto, Decode: d.decoder(signal, readProto)}
	return json, proto
}

func (d Diversion) decoder(signal span.Signal, read func(b *builder, body []byte) error) decode.Func {
	return func(body []byte, options decode.Options, sink decode.Sink) error {
		b := newBuilder(options, sink, d, len(body))
		b.signal = signal
		err := read(b, body)
		if err == nil && b.collector != nil {
			b.collector.Flush(sink)
		}
		b.release()
		return err
	}
}

func recognizes(record decode.Record) bool {
	for _, request := range [...]decode.Record{record, decode.Field(record, "trace"), decode.Field(record, "result")} {
		if decode.Field(request, "resourceSpans").Exists() || decode.Field(request, "batches").IsArray() {
			return true
		}
	}
	return false
}
