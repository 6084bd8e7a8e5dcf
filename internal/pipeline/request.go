package pipeline

import (
	"slices"

	"github.com/klauspost/compress/s2"

	"tracefixd/internal/status/account"
	"tracefixd/receiver/decode"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
	"tracefixd/span/wire"
	"tracefixd/splice"
)

// Request is the spans of one body, mapped and encoded, on their way to their traces. It is a decode.Sink.
//
// It holds them as bytes, in chunks that are taken on one at a time, so that a large
// request needs little more memory than its body did, however many spans it has.
type Request struct {
	Outcome decode.Outcome

	pipeline *Pipeline
	*stages
	format     string
	rejections tally

	chunks  []chunk
	draft   []byte // the chunk in the making
	origins []origin
	// size estimates the bytes that the request adds to the store.
	size int

	// Scratch space.
	labeller
	mapping semconv.Scratch
	event   account.Events
	record  []byte
}

// chunk is a series of encoded items.
type chunk struct {
	items      []byte
	compressed bool
}

// The chunks after the first few are compressed.
const chunkSize, plainChunks = 1 << 20, 4

// origin is packed only when the decoder has returned, since that may complete it after its spans.
type origin struct {
	*span.Origin
	service string
	packed  span.PackedOrigin
}

// item is a span, a fragment or a memo of a Request. Its strings are borrowed.
type item struct {
	traceID span.TraceID
	route   route
	origin  int // its position in Request.origins, or noOrigin
	record  string
	isPart  bool // or a memo
	verdict splice.Verdict
	labels  string

	// The rest is only for what counts as a span.
	isSpan, isRecalled, failed bool
	dialect                    string
	event                      string // for the account
}

const noOrigin = -1

func (p *Pipeline) newRequest(format string) *Request {
	r := p.requests.Get().(*Request)
	r.stages, r.format, r.isOn = p.stages.Load(), format, p.options.Usage != nil
	return r
}

func (r *Request) recycle() {
	const maxSpareOrigins = 1024
	if len(r.chunks) > 1 || cap(r.origins) > maxSpareOrigins {
		return
	}
	if len(r.chunks) == 1 {
		r.draft = r.chunks[0].items
	}
	clear(r.origins)
	*r = Request{
		pipeline: r.pipeline, draft: wire.Emptied(r.draft), origins: r.origins[:0],
		labeller: r.labeller, mapping: r.mapping, event: r.event, record: wire.Emptied(r.record),
	}
	r.pipeline.requests.Put(r)
}

// newItem starts the item of a span. Decoders give their spans origin by origin.
func (r *Request) newItem(s *span.Span) item {
	if last := len(r.origins) - 1; last < 0 || r.origins[last].Origin != s.Origin {
		r.origins = append(r.origins, origin{Origin: s.Origin, service: r.serviceOf(s.Origin)})
	}
	return item{traceID: s.TraceID, origin: len(r.origins) - 1, isPart: s.Part != nil}
}

// serviceOf returns an origin's service as the content policy leaves it, for the metrics and the account.
func (r *Request) serviceOf(o *span.Origin) string {
	name := o.Service()
	if last := len(r.origins) - 1; last >= 0 && r.origins[last].Service() == name {
		return r.origins[last].service
	}
	alone := span.NewOrigin(name, "")
	r.mapper.MapOrigin(alone)
	return alone.Service()
}

// service returns that of the latest item.
func (r *Request) service() string { return r.origins[len(r.origins)-1].service }

// add adds an item with as much of its span as its route needs.
func (r *Request) add(it *item, s *span.Span) {
	r.record = r.record[:0]
	switch {
	case it.route == dropped:
	case it.route.maySend() || it.isPart:
		r.record = s.Append(r.record)
	default:
		r.record = s.AppendOutline(r.record)
	}
	it.record = view.String(r.record)
	r.addItem(it)
}

// The fields of an item. The record comes last, and ends it.
const (
	itemTraceID = iota + 1
	itemFlags
	itemOrigin
	itemVerdict
	itemLabels
	itemDialect
	itemEvent
	itemRecord
)

// The bits of itemFlags, above those of its route.
const (
	routeBits = 7
	flagPart  = 1 << (iota + 2)
	flagSpan
	flagRecalled
	flagFailed
)

func bit(flag uint8, set bool) uint8 {
	if set {
		return flag
	}
	return 0
}

func (r *Request) addItem(it *item) {
	flags := uint8(it.route) | bit(flagPart, it.isPart || it.origin == noOrigin) | bit(flagSpan, it.isSpan) |
		bit(flagRecalled, it.isRecalled) | bit(flagFailed, it.failed)
	b := tagged.Text(r.draft, itemTraceID, it.traceID[:])
	b = tagged.Uint(b, itemFlags, flags)
	b = tagged.Uint(b, itemOrigin, it.origin-noOrigin)
	b = tagged.Uint(b, itemVerdict, uint32(it.verdict.Rule)<<8|uint32(it.verdict.Action))
	b = tagged.Text(b, itemLabels, it.labels)
	b = tagged.Text(b, itemDialect, it.dialect)
	b = tagged.Text(b, itemEvent, it.event)
	r.draft = append(tagged.Header(b, itemRecord, len(it.record)), it.record...)
	r.size += len(it.record)
	if len(r.draft) >= chunkSize {
		r.finishChunk()
	}
}

func (r *Request) finishChunk() {
	if len(r.chunks) < plainChunks {
		r.chunks, r.draft = append(r.chunks, chunk{items: r.draft}), nil
		return
	}
	r.record = s2.Encode(r.record[:cap(r.record)], r.draft)
	r.chunks, r.draft = append(r.chunks, chunk{slices.Clone(r.record), true}), r.draft[:0]
}

// finish completes the request, once it has all its items.
func (r *Request) finish() {
	if len(r.draft) > 0 {
		r.finishChunk()
	}
	packed := map[*span.Origin]span.PackedOrigin{}
	var previous packedResource
	for i := range r.origins {
		o := &r.origins[i]
		if o.packed == (span.PackedOrigin{}) {
			o.packed = packed[o.Origin]
		}
		if o.packed == (span.PackedOrigin{}) {
			o.packed = r.packOrigin(*o.Origin, &previous)
			packed[o.Origin] = o.packed
		}
		o.Origin, o.service = nil, ""
	}
}

// packedResource is a resource as the decoder gave it, beside its encoding.
type packedResource struct {
	first  *span.Attr
	schema string
	packed span.Shared
}

// packOrigin cleans and encodes an origin. The scopes of one resource share its attributes, which are done only once.
func (r *Request) packOrigin(o span.Origin, previous *packedResource) span.PackedOrigin {
	resource := packedResource{schema: o.ResourceSchema}
	if len(o.Resource) > 0 {
		resource.first = &o.Resource[0]
	}
	isRepeat := resource.first != nil && resource.first == previous.first && resource.schema == previous.schema
	if isRepeat {
		o.Resource = nil
	}
	o.Tidy()
	r.mapper.MapOrigin(&o)
	packed := o.Pack()
	r.size += packed.Size()
	if isRepeat {
		packed.Resource = previous.packed
	}
	resource.packed = packed.Resource
	*previous = resource
	return packed
}

// appendItems appends the items of a chunk. They may be views into *buffer, which is reused.
func (c chunk) appendItems(items []item, buffer *[]byte) []item {
	encoded := c.items
	if c.compressed {
		*buffer, _ = s2.Decode((*buffer)[:cap(*buffer)], encoded) // it has never left memory
		encoded = *buffer
	}
	it := item{origin: noOrigin}
	for r := tagged.Read(view.String(encoded)); r.Next(); {
		switch r.Number() {
		case itemTraceID:
			copy(it.traceID[:], r.Text())
		case itemFlags:
			flags := r.Uint()
			it.route, it.isPart, it.isSpan = route(flags&routeBits), flags&flagPart != 0, flags&flagSpan != 0
			it.isRecalled, it.failed = flags&flagRecalled != 0, flags&flagFailed != 0
		case itemOrigin:
			it.origin += int(r.Uint())
		case itemVerdict:
			it.verdict = splice.Verdict{Action: splice.Action(r.Uint()), Rule: uint16(r.Uint() >> 8)}
		case itemLabels:
			it.labels = r.Text()
		case itemDialect:
			it.dialect = r.Text()
		case itemEvent:
			it.event = r.Text()
		case itemRecord:
			it.record = r.Text()
			items = append(items, it)
			it = item{origin: noOrigin}
		}
	}
	return items
}

// borrow returns the record of an item with its origin.
func (r *Request) borrow(it *item) span.Borrowed {
	if it.origin == noOrigin {
		return span.Borrowed{Origin: span.NoOrigin, Record: it.record}
	}
	return span.Borrowed{Origin: r.origins[it.origin].packed, Record: it.record}
}
