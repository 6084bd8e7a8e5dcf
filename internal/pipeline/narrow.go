package pipeline

import (
	"math"
	"sync"

	"go.opentelemetry.io/collector/pdata/pmetric"

	"tracefixd/otlp"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/span/wire"
)

var _, logsProto = otlpin.LogFormats(otlpin.Diversion{})

// narrow holds a record to a Mapper's policy, unless it has been through just that one.
// If a bug prevents that, the result has no Request.
func (s *stages) narrow(record otlp.Record, to *semconv.Mapper) (narrowed otlp.Record) {
	narrowed = otlp.Record{Signal: record.Signal, Count: record.Count, Policy: to.PolicyID()}
	if record.Policy == narrowed.Policy || len(record.Request) == 0 {
		narrowed.Request = record.Request
		return narrowed
	}
	defer func() {
		if cause := recover(); cause != nil {
			decode.LogPanic(s.log.Error(), cause).Msg("a record met a bug in tracefixd, and is lost")
		}
	}()
	n := narrowers.Get().(*narrower)
	n.mapper, n.from, n.builder.Signal = to, record.Policy, record.Signal
	// The pipeline has encoded the request, so it decodes.
	noLimits := decode.Options{MaxDepth: math.MaxInt32, MaxAttributes: math.MaxInt32}
	switch record.Signal {
	case span.Traces:
		_ = otlpin.Proto.Decode(record.Request, noLimits, n)
	case span.Logs:
		_ = logsProto.Decode(record.Request, noLimits, n)
	default:
		metrics, _ := (&pmetric.ProtoUnmarshaler{}).UnmarshalMetrics(record.Request)
		narrowed.Request = s.encodeMetrics(metrics, to, &n.scratch)
	}
	for _, part := range n.builder.Take() {
		narrowed.Request = append(narrowed.Request, part.Request...)
	}
	n.mapper, n.origin, n.record = nil, nil, wire.Emptied(n.record)
	narrowers.Put(n)
	return narrowed
}

// encodeMetrics cleans and encodes metrics.
func (s *stages) encodeMetrics(metrics pmetric.Metrics, mapper *semconv.Mapper, scratch *semconv.Scratch) []byte {
	mapper.MapMetrics(metrics, s.key, scratch)
	request, _ := (&pmetric.ProtoMarshaler{}).MarshalMetrics(metrics) // it cannot fail
	return request
}

// narrower is a decode.Sink that builds a request again under another policy.
type narrower struct {
	mapper *semconv.Mapper
	from   uint64

	builder  otlp.Builder
	scratch  semconv.Scratch
	record   []byte
	origin   *span.Origin // the latest, which packedAs is made of
	packedAs span.PackedOrigin
}

var narrowers = sync.Pool{New: func() any { return &narrower{} }}

func (n *narrower) Span(_ int, s *span.Span) {
	n.mapper.Narrow(s, n.from, &n.scratch)
	n.record = s.Append(n.record[:0])
	unchanged := span.Edit{ID: s.ID, Parent: s.Parent, Counted: s.Tokens.Usage}
	n.builder.Add(span.Borrowed{Origin: n.pack(s.Origin), Record: view.String(n.record)}, &unchanged)
}

func (n *narrower) Log(_ int, record *span.LogRecord, _ bool) {
	n.mapper.MapLog(record, &n.scratch)
	n.builder.AddItem(n.pack(record.Origin), record.Append)
}

func (n *narrower) pack(origin *span.Origin) span.PackedOrigin {
	if origin != n.origin {
		cleaned := *origin
		cleaned.Tidy()
		n.mapper.MapOrigin(&cleaned)
		n.origin, n.packedAs = origin, cleaned.Pack()
	}
	return n.packedAs
}

func (*narrower) Memo(*span.Memo)    {}
func (*narrower) Filter(*span.Span)  {}
func (*narrower) Reject(int, string) {}
