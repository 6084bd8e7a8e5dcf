package pipeline

import (
	"slices"

	"github.com/klauspost/compress/s2"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
	"tracefixd/receiver/decode"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/span/wire"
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
	signal     span.Signal
	rejections tally
	rejected   []account.Entry
	claims     claimCounts
	// toCorrect lists the traces with a model call that a client's span in it knows better.
	toCorrect []span.TraceID
	intake    [span.SignalCount]metrics.Intake
	// isRecall says that its records were mapped long ago, under any policy.
	isRecall bool

	metrics otlp.Record
	chunks  []chunk
	draft   []byte // the chunk in the making
	origins origins
	// recordBytes is the length of all its records, and lastTrace the trace of the latest that may be sent.
	recordBytes int
	lastTrace   span.TraceID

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

func (p *Pipeline) newRequest(format string) *Request {
	r := p.requests.Get()
	r.stages, r.format, r.isOn = p.stages.Load(), format, p.options.Usage != nil
	return r
}

func (r *Request) recycle() {
	const maxSpareOrigins = 1024
	if len(r.chunks) > 1 || cap(r.origins.encoded) > maxSpareOrigins {
		return
	}
	if len(r.chunks) == 1 {
		r.draft = r.chunks[0].items
	}
	*r = Request{
		pipeline: r.pipeline, draft: wire.Emptied(r.draft), origins: r.origins.emptied(),
		labeller: r.labeller, mapping: r.mapping, event: r.event, record: wire.Emptied(r.record),
	}
	r.pipeline.requests.Put(r)
}

// policyOf returns the id of the content policy that the request's records of a signal have been through, or 0.
func (r *Request) policyOf(signal span.Signal) uint64 {
	if r.isRecall {
		return 0
	}
	return r.forms[signal].widest.PolicyID()
}

// newItem starts the item of a span or a log record.
func (r *Request) newItem(id span.TraceID, origin *span.Origin) (it item) {
	it.traceID, it.origin = id, r.origins.enter(origin, r.mapper)
	return it
}

// service returns that of the latest item.
func (r *Request) service() string { return r.origins.latest().service }

// add adds an item with as much of its span as its route needs.
func (r *Request) add(it *item, s *span.Span) {
	r.record, it.isPart = r.record[:0], s.Part != nil
	switch {
	case it.route == dropped:
	case it.route.maySend() || it.isPart:
		r.record = s.Append(r.record)
	default:
		r.record = s.AppendOutline(r.record)
	}
	it.record = view.String(r.record)
	if it.route.maySend() {
		origin := r.origins.latest()
		origin.bytes += len(it.record)
		if it.traceID != r.lastTrace {
			origin.traces++
		}
		r.lastTrace = it.traceID
	}
	r.addItem(it)
}

func (r *Request) addItem(it *item) {
	r.draft = it.append(r.draft)
	r.recordBytes += len(it.record)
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
	r.origins.finish(r.mapper)
}

// size estimates the bytes that a finished request adds to the store.
func (r *Request) size() int64 {
	size := int64(r.recordBytes + r.origins.size)
	if r.mapper.Content() != semconv.ContentNone {
		return 2 * size // at most, for a copy without the content
	}
	return size
}

// appendItems appends the items of a chunk. They may be views into *buffer, which is reused.
func (c chunk) appendItems(items []item, buffer *[]byte) []item {
	encoded := c.items
	if c.compressed {
		*buffer, _ = s2.Decode((*buffer)[:cap(*buffer)], encoded) // it has never left memory
		encoded = *buffer
	}
	return readItems(items, view.String(encoded))
}

// borrow returns the record of an item with its origin.
func (r *Request) borrow(it *item) span.Borrowed {
	if it.origin == noOrigin {
		return span.Borrowed{Origin: span.NoOrigin, Record: it.record}
	}
	return span.Borrowed{Origin: r.origins.packed(it.origin), Record: it.record}
}
