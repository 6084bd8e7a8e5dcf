package otlp

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/span"
)

// Record is a piece of a queue that is ready to send.
type Record struct {
	Signal span.Signal
	// Request is an encoded Export...ServiceRequest. The Forwarder never writes to it.
	Request []byte
	// Count is the number of items, such as spans, in Request.
	Count int
}

func encode(traces ptrace.Traces) Record {
	request, _ := (&ptrace.ProtoMarshaler{}).MarshalTraces(traces) // it cannot fail
	return Record{Signal: span.Traces, Request: request, Count: traces.SpanCount()}
}

// payload is one export request, held as it is sent: compressed, it takes a fraction of the memory.
type payload struct {
	body        []byte
	compression Compression
	// size is the length before compression.
	size, count int
}

var gzipWriters = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // it fails only on an unknown level
	return writer
}}

// join makes one request of records. Protobuf messages merge on concatenation.
func join(compression Compression, records ...Record) payload {
	p := payload{compression: compression}
	requests := make([][]byte, len(records))
	for i, record := range records {
		requests[i] = record.Request
		p.size += len(record.Request)
		p.count += record.Count
	}
	if compression == Uncompressed {
		p.body = bytes.Join(requests, nil)
		return p
	}
	var compressed bytes.Buffer
	writer := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	writer.Reset(&compressed)
	for _, request := range requests {
		_, _ = writer.Write(request) // a bytes.Buffer takes every write
	}
	_ = writer.Close()
	p.body = bytes.Clone(compressed.Bytes()) // without the buffer's spare room
	return p
}

// request returns the request uncompressed. The caller must not write to it.
func (p payload) request() []byte {
	if p.compression == Uncompressed {
		return p.body
	}
	request := make([]byte, p.size)
	reader, _ := gzip.NewReader(bytes.NewReader(p.body)) // join wrote it, so it reads
	_, _ = io.ReadFull(reader, request)
	return request
}

// split divides the spans evenly among at most parts requests. Each span keeps its resource and scope.
// It returns none if the request does not decode.
func (p payload) split(parts int) []payload {
	whole, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(p.request())
	if err != nil {
		return nil
	}
	var result []payload
	each := (whole.SpanCount() + parts - 1) / parts
	left := whole.SpanCount()
	part, room := ptrace.NewTraces(), each
	for _, resource := range whole.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			var list ptrace.SpanSlice
			for i, s := range scope.Spans().All() {
				if i == 0 || room == each {
					list = appendScope(part, resource, scope)
				}
				s.MoveTo(list.AppendEmpty())
				room--
				left--
				if room == 0 || left == 0 {
					result = append(result, join(p.compression, encode(part)))
					part, room = ptrace.NewTraces(), each
				}
			}
		}
	}
	return result
}

// appendScope adds a copy of resource and scope to traces, and returns its empty list of spans.
func appendScope(traces ptrace.Traces, resource ptrace.ResourceSpans, scope ptrace.ScopeSpans) ptrace.SpanSlice {
	newResource := traces.ResourceSpans().AppendEmpty()
	newResource.SetSchemaUrl(resource.SchemaUrl())
	resource.Resource().CopyTo(newResource.Resource())
	newScope := newResource.ScopeSpans().AppendEmpty()
	newScope.SetSchemaUrl(scope.SchemaUrl())
	scope.Scope().CopyTo(newScope.Scope())
	return newScope.Spans()
}
