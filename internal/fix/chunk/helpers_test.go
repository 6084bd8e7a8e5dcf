package chunk

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/receiver"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

var (
	otlpJSON, _  = receiver.Lookup("otlp")
	otlpProto, _ = receiver.Lookup("otlp-proto")
)

// tally is a sink that counts.
type tally struct{ decode.Outcome }

func (*tally) Filter(*span.Span) {}
func (*tally) Memo(*span.Memo)   {}

func (t *tally) Span(int, *span.Span) { t.Accepted++ }

func sample(t *testing.T, name string) []byte {
	t.Helper()
	return decodetest.Read(t, "../../../testdata/"+name)
}

// tracesOf returns spans of the service "shop".
func tracesOf(count int) ptrace.Traces {
	traces := ptrace.NewTraces()
	rs := traces.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "shop")
	spans := rs.ScopeSpans().AppendEmpty().Spans()
	for i := range count {
		s := spans.AppendEmpty()
		s.SetName(strings.Repeat("n", 230))
		s.SetStartTimestamp(1798805340e9)
		s.SetTraceID([16]byte{1})
		s.SetSpanID([8]byte{1, byte(i), byte(i >> 8)})
	}
	return traces
}

func protoBody(count int) []byte {
	body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(tracesOf(count))
	return body
}

func jsonBody(count int) []byte {
	body, _ := new(ptrace.JSONMarshaler).MarshalTraces(tracesOf(count))
	return body
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

var zstdEncoder, _ = zstd.NewWriter(nil)

func zstdOf(data []byte) []byte { return zstdEncoder.EncodeAll(data, nil) }

// framed puts a length in front, as the Collector's file exporter does.
func framed(message []byte) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(message)))) + string(message)
}
