// Package otlpin decodes OTLP trace requests, in JSON and protobuf, and repairs
// those that are almost OTLP. It reuses one span, whose strings are views into the body.
package otlpin

import (
	"errors"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// JSON and Proto are the two encodings of OTLP, with no scope diverted.
var JSON, Proto = Formats(Diversion{}) //nolint:revive // one call makes both

// Errors for the OTLP signals other than traces.
var (
	ErrLogs    = errors.New("OTLP logs are not supported: tracefixd takes traces only")
	ErrMetrics = errors.New("OTLP metrics are not supported: tracefixd takes traces only")
)

// Diversion sends the spans of one instrumentation scope to a Collector instead of the sink.
type Diversion struct {
	Scope string
	// New is called once for each body that has such spans.
	New func() Collector
}

// maxCollected bounds the memory of a Collector. Further spans are read as if they came in another request.
const maxCollected = 32 << 10

// Collector works on spans that make sense only together with the rest of their request.
type Collector interface {
	// Add copies what it needs of s. The texts are the ids as spelled, or empty where they were proper.
	Add(position int, s *span.Span, traceText, spanText, parentText string)
	// Flush hands the spans on when the body has been read, or maxCollected spans of it.
	Flush(sink decode.Sink)
}

// Formats returns the two encodings of OTLP.
func Formats(diversion Diversion) (json, proto decode.Format) {
	json = decode.Format{Name: "otlp", Encoding: decode.OTLPJSON, Decode: diversion.decoder(readJSON), Recognizes: recognizes}
	proto = decode.Format{Name: "otlp-proto", Encoding: decode.OTLPProto, Decode: diversion.decoder(readProto)}
	return json, proto
}

func (d Diversion) decoder(read func(b *builder, body []byte) error) decode.Func {
	return func(body []byte, options decode.Options, sink decode.Sink) error {
		b := newBuilder(options, sink, d, len(body))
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
