package otlpin

import (
	"slices"
	"sync"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// builder is the state of decoding one body, in either encoding.
type builder struct {
	options   decode.Options
	sink      decode.Sink
	diversion Diversion
	collector Collector
	isLarge   bool
	// origin is that of the latest span, and isOwned whether its spans go to diversion.TakeSpan.
	origin  *span.Origin
	isOwned bool
	// signal is that of the records being read. It changes only with options.AnySignal.
	signal span.Signal

	// err is the first reason to give up on the body. Readers stop at it.
	err      error
	position int
	depth    int
	// hasUnknown is set by an unknown field where spans could have been.
	hasUnknown bool

	notes
	// budget is the number of values that the current span, resource or scope may still have.
	budget int
	// originBudget keeps a large resource under many scopes from costing their product.
	originBudget int

	span    span.Span
	log     span.LogRecord
	ids     spanIDs
	linkIDs []spanIDs
	// open holds the lists being read, innermost last. Finished lists move to closed.
	open, closed span.Attrs
	// text holds the strings of the current span that are not in the body as they stand.
	text []byte
	// lasting is set while an origin is read, which must not use the room that spans reuse.
	lasting bool
}

// notes is what was found wrong so far. A span inherits the notes on what encloses it.
type notes struct {
	repairs span.Repairs
	// problem is why the span is rejected.
	problem string
}

var builders = sync.Pool{New: func() any { return new(builder) }}

func newBuilder(options decode.Options, sink decode.Sink, diversion Diversion, bodySize int) *builder {
	b := builders.Get().(*builder)
	b.options, b.sink, b.diversion = options, sink, diversion
	b.isLarge = bodySize > 4<<20 // more than an SDK's batch, even with content
	b.originBudget = options.MaxAttributes + bodySize/4
	return b
}

// release keeps b's room for another body, unless it is large, and drops every view into this one.
func (b *builder) release() {
	const maxValues, maxText = 8192, 256 << 10
	s := &b.span
	if cap(s.Attrs)+cap(s.Events)+cap(s.Links)+cap(b.open)+cap(b.closed) > maxValues || cap(b.text) > maxText {
		return
	}
	*b = builder{
		span: span.Span{
			Attrs: wiped(s.Attrs), Events: wiped(s.Events), Links: wiped(s.Links), Stripped: wiped(s.Stripped),
		},
		linkIDs: wiped(b.linkIDs), open: wiped(b.open), closed: wiped(b.closed), text: b.text[:0],
	}
	builders.Put(b)
}

func wiped[S ~[]E, E any](s S) S {
	clear(s[:cap(s)])
	return s[:0]
}

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// expect reports whether records of the signal may come next.
func (b *builder) expect(signal span.Signal) bool {
	if b.options.AnySignal {
		b.signal = signal
	}
	return b.signal == signal
}

// descend enters one level of nesting, which the caller leaves with b.depth--.
func (b *builder) descend() {
	b.depth++
	if b.depth > b.options.MaxDepth {
		b.fail(decode.DepthError(b.options))
	}
}

// spend reports whether there is room for one more value.
func (b *builder) spend() bool {
	b.budget--
	if b.budget == -1 {
		b.problem = decode.AttributesError(b.options).Error()
	}
	return b.budget >= 0
}

// closeList returns the values added to b.open since it had length mark.
func (b *builder) closeList(mark int) span.Attrs {
	list := b.open[mark:]
	b.open = b.open[:mark]
	switch {
	case len(list) == 0:
		return nil
	case b.lasting:
		return slices.Clone(list)
	}
	b.closed = append(b.closed, list...)
	return slices.Clip(b.closed[len(b.closed)-len(list):])
}

// room returns size bytes that last as long as what is being read.
func (b *builder) room(size int) []byte {
	if b.lasting {
		return make([]byte, size)
	}
	if size > cap(b.text)-len(b.text) {
		const maxSpare = 1 << 20
		b.text = make([]byte, 0, size+min(2*cap(b.text), maxSpare))
	}
	b.text = b.text[:len(b.text)+size]
	return b.text[len(b.text)-size:]
}

// beginOrigin precedes the reading of a resource or a scope, and endOrigin follows it.
func (b *builder) beginOrigin() { b.lasting, b.budget = true, b.options.MaxAttributes }
func (b *builder) endOrigin()   { b.lasting = false }

// chargeOrigin accounts for an origin that has spans.
func (b *builder) chargeOrigin(origin *span.Origin) {
	b.originBudget -= countValues(origin.Resource) + countValues(origin.ScopeAttrs)
	if b.originBudget < 0 {
		b.fail(decode.AttributesError(b.options))
	}
}

func countValues(attrs span.Attrs) int {
	count := len(attrs)
	for i := range attrs {
		count += countValues(attrs[i].Items)
	}
	return count
}

// beginRecord empties b.span, and returns the notes that endRecord restores.
func (b *builder) beginRecord(origin *span.Origin) notes {
	b.position++
	b.budget = b.options.MaxAttributes
	b.span.Reset()
	b.span.Origin = origin
	b.ids, b.linkIDs, b.closed, b.text = spanIDs{}, b.linkIDs[:0], b.closed[:0], b.text[:0]
	return b.notes
}

// endRecord completes a span or a log record, and hands it on.
func (b *builder) endRecord(outer notes) {
	switch {
	case b.err != nil:
	case b.problem != "":
		b.sink.Reject(b.position, b.problem)
	case b.signal == span.Logs:
		b.deliverLog()
	default:
		b.deliver()
	}
	b.notes = outer
}

func (b *builder) deliver() {
	s := &b.span
	s.Repairs = b.repairs | b.ids.resolve(&s.TraceID, &s.ID, &s.Parent) | rescaleTimes(s)
	s.TraceText = b.ids.readableTrace
	for i := range s.Links {
		s.Repairs |= b.linkIDs[i].resolve(&s.Links[i].TraceID, &s.Links[i].ID, new(span.ID))
	}
	if s.Origin != b.origin && b.diversion.OwnsSpans != nil {
		b.origin, b.isOwned = s.Origin, b.diversion.OwnsSpans(s.Origin)
	}
	if b.isOwned {
		b.diversion.TakeSpan(b.position, s, b.sink)
		return
	}
	if b.diversion.New == nil || s.Origin.Scope != b.diversion.Scope {
		b.sink.Span(b.position, s)
		return
	}
	if b.collector == nil {
		b.collector = b.diversion.New()
	}
	b.collector.Add(b.sink, b.position, s, b.ids.trace, b.ids.span, b.ids.parent)
}

func (b *builder) addLink(link span.Link, ids spanIDs) {
	b.span.Links = append(b.span.Links, link)
	b.linkIDs = append(b.linkIDs, ids)
}

// enum returns number if it is at most last, and otherwise 0, which means "not set".
func (b *builder) enum(number uint64, last uint8) uint8 {
	if number > uint64(last) {
		b.repairs |= span.RepairEnum
		return 0
	}
	return uint8(number)
}
