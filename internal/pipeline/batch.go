package pipeline

import (
	"errors"
	"slices"
	"unique"

	"tracefixd/internal/status/account"
	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/span/wire"
	"tracefixd/splice"
)

// batch is one request on its way through the stages that need no lock. It is a decode.Sink.
type batch struct {
	pipeline *Pipeline
	*stages
	format  string
	outcome decode.Outcome

	items   []item
	bodies  []byte
	size    int // of all the items' bodies
	origins []origin
	events  account.Events

	dialects   []tally
	rejections []tally
	sampledOut int64

	mapping semconv.Scratch
	labels  []byte
}

// item is a span that has left its request.
type item struct {
	splice.Arrival
	// part is set if the span goes to the assembler first.
	part            *assemble.Arrival
	origin          int32
	sampled, failed bool
}

type origin struct {
	*span.Origin
	service string
	packed  unique.Handle[string]
}

type tally struct {
	name  string
	count int64
}

func count(tallies *[]tally, name string) {
	at := slices.IndexFunc(*tallies, func(t tally) bool { return t.name == name })
	if at < 0 {
		at, *tallies = len(*tallies), append(*tallies, tally{name: name})
	}
	(*tallies)[at].count++
}

// prepare decodes a body. What it returns holds no view into it.
func (p *Pipeline) prepare(format *decode.Format, body []byte, options decode.Options) (*batch, error) {
	b := p.batches.Get().(*batch)
	b.stages, b.format = p.stages.Load(), format.Name
	err := format.Decode(body, options, b)
	if err == nil {
		err = b.packOrigins(len(body))
	}
	if err != nil {
		p.recycle(b)
		return nil, err
	}
	return b, nil
}

func (p *Pipeline) recycle(b *batch) {
	const maxSpareItems = 8192
	if cap(b.items) > maxSpareItems {
		return
	}
	clear(b.items)
	clear(b.origins)
	*b = batch{
		pipeline: p, items: b.items[:0], bodies: wire.Emptied(b.bodies), origins: b.origins[:0], events: wire.Emptied(b.events),
		dialects: b.dialects[:0], mapping: b.mapping, labels: b.labels,
	}
	p.batches.Put(b)
}

// Span takes one span through the stages, in order.
func (b *batch) Span(position int, s *span.Span) {
	isFragment, provisional := s.Part != nil && s.Part.Fragment, s.Part != nil && s.Part.Provisional
	if err := s.Tidy(); err != nil && !isFragment {
		b.reject(position, err.Error(), rejectionKind(err))
		return
	}
	origin, sampled := b.originOf(s), provisional || b.sampler.Samples(s)
	service := b.origins[origin].service
	parks := !sampled && b.sampler.Keep.Any()
	if stored := sampled || parks; stored || b.pipeline.Usage != nil {
		b.mapper.Map(s, &b.mapping) // before anything is copied, so that content never is
		if stored {
			s.TidyText()
			b.rules.FilterMessages(s)
		}
		b.items = append(b.items, item{origin: origin, sampled: sampled})
		it := &b.items[len(b.items)-1]
		b.describe(it, s, service)
		if sampled && !isFragment {
			b.sampler.Mark(s)
		}
		if stored || s.Part != nil {
			it.Packed.Body = b.copyOut(s)
		}
	}
	b.outcome.Accepted++
	if isFragment { // a record to its sender, but no span to the counters
		return
	}

	count(&b.dialects, s.Dialect)
	fate := account.Waiting
	if parks {
		fate = account.Parked
	} else if !sampled {
		fate = account.SampledOut
		b.sampledOut++
	}
	if b.pipeline.Account != nil {
		b.events.Received(s, service, fate, "")
	}
}

// Memo takes a note for a Mender.
func (b *batch) Memo(m *span.Memo) {
	sampled := m.Provisional || b.sampler.Samples(&span.Span{TraceID: m.TraceID, TraceText: m.TraceText})
	it := item{part: new(assemble.DescribeMemo(m)), sampled: sampled}
	it.TraceID, it.Packed = m.TraceID, it.part.Packed
	b.size += len(it.Packed.Body)
	b.items = append(b.items, it)
}

// copyOut encodes s. A large request fills a series of buffers, since its items would keep every outgrown one alive.
func (b *batch) copyOut(s *span.Span) string {
	const bufferSize = 1 << 20
	if len(b.bodies) > bufferSize*7/8 {
		b.bodies = make([]byte, 0, bufferSize)
	}
	start := len(b.bodies)
	b.bodies = s.Append(b.bodies)
	b.size += len(b.bodies) - start
	return view.String(b.bodies[start:])
}

func (b *batch) describe(it *item, s *span.Span, service string) {
	it.Arrival, it.failed = splice.Describe(s), s.Status == span.StatusError
	if s.Part != nil {
		it.part = new(assemble.Describe(s))
		return // it is judged and metered once it is mended
	}
	if it.sampled {
		it.Verdict = b.judge(s)
	}
	if usage := b.pipeline.Usage; usage != nil {
		it.Tag = usage.Tag(s, service, &b.labels)
	}
}

func (s *stages) judge(sp *span.Span) splice.Verdict {
	verdict := s.rules.Match(sp)
	if verdict.Rule > 0 {
		s.hits[verdict.Rule-1].Add(1)
	}
	return verdict
}

// originOf returns the position in b.origins of the span's origin. Decoders give their spans origin by origin.
func (b *batch) originOf(s *span.Span) int32 {
	if last := len(b.origins) - 1; last < 0 || b.origins[last].Origin != s.Origin {
		b.origins = append(b.origins, origin{Origin: s.Origin, service: s.Origin.Service()})
	}
	return int32(len(b.origins) - 1)
}

var errOriginsTooLarge = errors.New("the request repeats a large resource under very many scopes; send it in parts")

// packOrigins comes last because a decoder may complete an origin after its spans.
func (b *batch) packOrigins(bodySize int) error {
	budget := 16*bodySize + 1<<20
	packed := map[*span.Origin]unique.Handle[string]{}
	for i := range b.origins {
		o := &b.origins[i]
		var done bool
		if o.packed, done = packed[o.Origin]; done {
			continue
		}
		o.Tidy()
		b.mapper.MapOrigin(o.Origin)
		o.packed = o.Pack()
		packed[o.Origin] = o.packed
		if budget -= len(o.packed.Value()); budget < 0 {
			return errOriginsTooLarge
		}
	}
	return nil
}

// Reject counts a record that its decoder could not read.
func (b *batch) Reject(position int, reason string) { b.reject(position, reason, "unreadable") }

func (b *batch) reject(position int, reason, kind string) {
	b.outcome.Reject(position, reason)
	count(&b.dialects, "")
	count(&b.rejections, kind)
}

func rejectionKind(err error) string {
	if errors.Is(err, span.ErrNoTime) {
		return "no_time"
	}
	return "no_id"
}
