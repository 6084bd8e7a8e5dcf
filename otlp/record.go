package otlp

import (
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Signal is a kind of telemetry.
type Signal uint8

// The signals.
const (
	Traces Signal = iota
)

// Record is a piece of a queue that is ready to send.
type Record struct {
	Signal Signal
	// Request is an encoded Export...ServiceRequest. The Forwarder never writes to it.
	Request []byte
	// Count is the number of items, such as spans, in Request.
	Count int
}

// join makes one record of several. Protobuf messages merge on concatenation.
func join(records []Record) Record {
	if len(records) == 1 {
		return records[0]
	}
	size := 0
	for _, record := range records {
		size += len(record.Request)
	}
	joined := Record{Signal: records[0].Signal, Request: make([]byte, 0, size)}
	for _, record := range records {
		joined.Request = append(joined.Request, record.Request...)
		joined.Count += record.Count
	}
	return joined
}

// halve divides a record's spans in two. Each keeps its resource and scope.
func halve(record Record) (first, second Record, err error) {
	traces, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(record.Request)
	if err != nil {
		return first, second, err
	}
	rest := ptrace.NewTraces()
	traces.CopyTo(rest)
	count := traces.SpanCount()
	return keepSpans(traces, 0, count/2), keepSpans(rest, count/2, count), nil
}

// keepSpans removes all spans but those at the positions [from, to), and encodes what is left.
func keepSpans(traces ptrace.Traces, from, to int) Record {
	position := -1
	traces.ResourceSpans().RemoveIf(func(resource ptrace.ResourceSpans) bool {
		resource.ScopeSpans().RemoveIf(func(scope ptrace.ScopeSpans) bool {
			scope.Spans().RemoveIf(func(ptrace.Span) bool {
				position++
				return position < from || position >= to
			})
			return scope.Spans().Len() == 0
		})
		return resource.ScopeSpans().Len() == 0
	})
	return encode(traces)
}

func encode(traces ptrace.Traces) Record {
	request, _ := (&ptrace.ProtoMarshaler{}).MarshalTraces(traces) // it cannot fail
	return Record{Signal: Traces, Request: request, Count: traces.SpanCount()}
}
