package otlp

import (
	"slices"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/wire"
)

// recordSize is about how many bytes of spans a Builder puts in one record.
const recordSize = 512 << 10

// Builder makes records of spans whose form is final. Each names a resource once. Its zero value is ready.
type Builder struct {
	records []Record

	// scopes holds the spans of the record in the making, and last is the position of the one used last.
	scopes     []scopeSpans
	positions  map[span.PackedOrigin]int
	last       int
	size       int
	count      int
	originSize int // of the largest origin

	scratch span.Span
}

type scopeSpans struct {
	origin span.PackedOrigin
	// spans are fields of a ScopeSpans message.
	spans []byte
}

// The fields of ExportTraceServiceRequest, ResourceSpans and ScopeSpans that hold their lists.
const (
	resourceSpansField = 1
	scopeSpansField    = 2
	spansField         = 2
)

// Add copies a span in, with its edit applied.
func (b *Builder) Add(packed span.Borrowed, edit *span.Edit) {
	scope := b.scopeOf(packed.Origin)
	before := len(scope.spans)
	spans, start := tagged.Begin(scope.spans, spansField)
	spans = edit.AppendFinal(spans, packed, &b.scratch)
	scope.spans = tagged.End(spans, start)
	b.size += len(scope.spans) - before
	b.count++
	// Every record repeats the resource, so a large one gets large records.
	if b.size >= max(recordSize, b.originSize) {
		b.finishRecord()
	}
}

func (b *Builder) scopeOf(origin span.PackedOrigin) *scopeSpans {
	if b.last < len(b.scopes) && b.scopes[b.last].origin == origin {
		return &b.scopes[b.last]
	}
	var known bool
	b.last, known = b.positions[origin]
	if !known {
		if b.positions == nil {
			b.positions = map[span.PackedOrigin]int{}
		}
		b.last = len(b.scopes)
		b.positions[origin] = b.last
		b.scopes = slices.Grow(b.scopes, 1)[:b.last+1] // with the buffer of an earlier record
		b.scopes[b.last].origin = origin
		b.originSize = max(b.originSize, origin.Size())
	}
	return &b.scopes[b.last]
}

func (b *Builder) finishRecord() {
	if b.count == 0 {
		return
	}
	var resources []span.Shared
	scopesOf := map[span.Shared][]*scopeSpans{}
	for i := range b.scopes {
		resource := b.scopes[i].origin.Resource
		if scopesOf[resource] == nil {
			resources = append(resources, resource)
		}
		scopesOf[resource] = append(scopesOf[resource], &b.scopes[i])
	}
	const framing = 1024
	request := make([]byte, 0, b.size+b.originSize+framing)
	for _, resource := range resources {
		size := len(resource.Value())
		for _, scope := range scopesOf[resource] {
			size += tagged.Size(scopeSpansField, scope.size())
		}
		request = tagged.Header(request, resourceSpansField, size)
		request = append(request, resource.Value()...)
		for _, scope := range scopesOf[resource] {
			request = tagged.Header(request, scopeSpansField, scope.size())
			request = append(request, scope.origin.Scope.Value()...)
			request = append(request, scope.spans...)
			*scope = scopeSpans{spans: wire.Emptied(scope.spans)}
		}
	}
	b.records = append(b.records, Record{Signal: Traces, Request: request, Count: b.count})
	clear(b.positions)
	b.scopes, b.size, b.count, b.originSize = b.scopes[:0], 0, 0, 0
}

func (s *scopeSpans) size() int { return len(s.origin.Scope.Value()) + len(s.spans) }

// Take empties the Builder, and returns its records.
func (b *Builder) Take() []Record {
	b.finishRecord()
	records := b.records
	b.records = nil
	return records
}
