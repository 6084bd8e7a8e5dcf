package otlp

import (
	"slices"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/wire"
)

// SpanRoom returns about how many bytes of spans share a record with origins of the given size.
// Every record repeats its origins, so large ones get large records.
func SpanRoom(originSize int) int { return max(512<<10, originSize) }

// Builder makes records of spans whose form is final. Each names a resource once. Its zero value is ready.
//
// A record is under 4 MiB, unless one span with twice its origin is larger.
type Builder struct {
	// Signal may be Logs too, whose requests have the same fields down to their items.
	Signal  span.Signal
	records []Record
	// requests holds those of the records, end to end.
	requests []byte

	// The spans that are in no record yet, by resource and then by scope.
	resources []resourceSpans
	scopes    []scopeSpans
	// The positions in those lists. last is that of the scope used last.
	resourceAt map[span.Shared]int
	scopeAt    map[span.PackedOrigin]int
	last       int

	spanSize, originSize int

	scratch span.Span
}

// resourceSpans has the positions of a resource's first and last scope.
type resourceSpans struct{ first, last int }

type scopeSpans struct {
	origin span.PackedOrigin
	// spans are fields of a ScopeSpans message.
	spans []byte
	count int
	// next is the position of its resource's next scope, or 0.
	next int
}

// The fields of ExportTraceServiceRequest, ResourceSpans and ScopeSpans that hold their lists.
const (
	resourceSpansField = 1
	scopeSpansField    = 2
	spansField         = 2
)

// Add copies a span in, with its edit applied.
func (b *Builder) Add(packed span.Borrowed, edit *span.Edit) {
	b.AddItem(packed.Origin, func(fields []byte) []byte { return edit.AppendFinal(fields, packed, &b.scratch) })
}

// AddItem adds a span or a log record, whose fields encode appends.
func (b *Builder) AddItem(origin span.PackedOrigin, encode func([]byte) []byte) {
	scope := b.scopeOf(origin)
	before := len(scope.spans)
	spans, start := tagged.BeginLong(scope.spans, spansField)
	scope.spans = tagged.End(encode(spans), start)
	scope.count++
	b.spanSize += len(scope.spans) - before
	if b.spanSize >= SpanRoom(b.originSize) {
		b.finishRecords()
	}
}

// scopeOf returns where the next span of an origin goes.
func (b *Builder) scopeOf(origin span.PackedOrigin) *scopeSpans {
	known := b.last < len(b.scopes) && b.scopes[b.last].origin == origin
	if !known {
		b.last, known = b.scopeAt[origin]
	}
	if !known || len(b.scopes[b.last].spans) >= SpanRoom(origin.Size()) {
		b.addScope(origin)
	}
	return &b.scopes[b.last]
}

func (b *Builder) addScope(origin span.PackedOrigin) {
	if b.scopeAt == nil {
		b.scopeAt = map[span.PackedOrigin]int{}
		b.resourceAt = map[span.Shared]int{}
	}
	b.last = len(b.scopes)
	b.scopeAt[origin] = b.last
	b.scopes = slices.Grow(b.scopes, 1)[:b.last+1] // with the buffer of an earlier record
	b.scopes[b.last].origin = origin
	b.originSize += len(origin.Scope.Value())
	if position, known := b.resourceAt[origin.Resource]; known {
		resource := &b.resources[position]
		b.scopes[resource.last].next = b.last
		resource.last = b.last
		return
	}
	b.resourceAt[origin.Resource] = len(b.resources)
	b.resources = append(b.resources, resourceSpans{b.last, b.last})
	b.originSize += len(origin.Resource.Value())
}

// finishRecords puts all spans into records. It cuts only now that they are sorted by resource,
// so that large resources which take turns are not repeated for each turn.
func (b *Builder) finishRecords() {
	var scopes []*scopeSpans
	size := 0
	for _, resource := range b.resources {
		for position, more := resource.first, true; more; more = position != 0 {
			scope := &b.scopes[position]
			position = scope.next
			if size > 0 && size+scope.sizeAfter(scopes) > 2*SpanRoom(scope.origin.Size()) {
				b.records = append(b.records, b.recordOf(scopes, size))
				scopes, size = scopes[:0], 0
			}
			size += scope.sizeAfter(scopes)
			scopes = append(scopes, scope)
		}
	}
	if size > 0 {
		b.records = append(b.records, b.recordOf(scopes, size))
	}
	for i := range b.scopes {
		b.scopes[i] = scopeSpans{spans: wire.Emptied(b.scopes[i].spans)}
	}
	clear(b.resourceAt)
	clear(b.scopeAt)
	b.resources, b.scopes = b.resources[:0], b.scopes[:0]
	b.spanSize, b.originSize = 0, 0
}

// recordOf encodes scopes that are sorted by resource, and take at most size bytes.
func (b *Builder) recordOf(scopes []*scopeSpans, size int) Record {
	record := Record{Signal: b.Signal}
	if len(b.records) == 0 {
		b.requests = wire.Emptied(b.requests)
	}
	if size > cap(b.requests)-len(b.requests) {
		b.requests = make([]byte, 0, size+size/4) // the earlier records keep the old room
	}
	request := b.requests[len(b.requests):]
	for len(scopes) > 0 {
		resource := scopes[0].origin.Resource
		length := len(resource.Value())
		count := 0
		for ; count < len(scopes) && scopes[count].origin.Resource == resource; count++ {
			length += tagged.Size(scopeSpansField, scopes[count].size())
		}
		request = tagged.Header(request, resourceSpansField, length)
		request = append(request, resource.Value()...)
		for _, scope := range scopes[:count] {
			request = tagged.Header(request, scopeSpansField, scope.size())
			request = append(request, scope.origin.Scope.Value()...)
			request = append(request, scope.spans...)
			record.Count += scope.count
		}
		scopes = scopes[count:]
	}
	record.Request, b.requests = slices.Clip(request), b.requests[:len(b.requests)+len(request)]
	return record
}

func (s *scopeSpans) size() int { return len(s.origin.Scope.Value()) + len(s.spans) }

// sizeAfter returns the most that s adds to a record of the given scopes.
func (s *scopeSpans) sizeAfter(scopes []*scopeSpans) int {
	const longestHeader = 6
	size := tagged.Size(scopeSpansField, s.size())
	if len(scopes) == 0 || scopes[len(scopes)-1].origin.Resource != s.origin.Resource {
		size += longestHeader + len(s.origin.Resource.Value())
	}
	return size
}

// IsEmpty reports whether nothing has been added since the last Take.
func (b *Builder) IsEmpty() bool { return len(b.scopes)+len(b.records) == 0 }

// Take empties the Builder, and returns its records. They are valid until its next use.
func (b *Builder) Take() []Record {
	b.finishRecords()
	records := b.records
	b.records = nil
	return records
}
