package pipeline

import (
	"errors"
	"iter"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/decode"
	"tracefixd/sampler"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/splice"
)

// Prepare takes a body through the stages that need no trace. The Request holds no view into the body.
func (p *Pipeline) Prepare(format *decode.Format, body []byte, options decode.Options) (*Request, error) {
	r := p.newRequest(format.Name)
	r.signal = format.Signal
	if err := format.Decode(body, options, r); err != nil {
		r.recycle()
		return nil, err
	}
	r.finish()
	return r, nil
}

// Span takes one span through the stages that need no trace, in order.
func (r *Request) Span(position int, s *span.Span) {
	isFragment := s.Part != nil && s.Part.Fragment // a record to its sender, but no span
	if err := s.Tidy(); err != nil && !isFragment {
		r.reject(position, err.Error(), rejectionKind(err))
		r.noteRejected(s, err)
		return
	}
	if position > 0 { // position is 0 for a span that a mender made
		r.Outcome.Accepted++
	}
	it := r.newItem(s.TraceID, s.Origin)
	it.route = r.route(s, s.Part != nil && s.Part.Provisional)
	switch {
	case it.route == metered && s.Part == nil:
		r.mapper.Measure(s, &r.mapping)
	case it.route != dropped:
		r.mapper.Map(s, &r.mapping) // before anything is copied, so that content never is
	}
	if it.route.maySend() {
		s.TidyText() // after mapping, so that prompts are never scanned
		r.rules.FilterMessages(s, r.countHit)
	}
	if s.Part == nil { // a part is completed, judged, labelled and noted once it is mended
		if it.route != dropped {
			r.mapper.Complete(s, r.pipeline.splice.Inherit, &r.mapping)
		}
		it.verdict = r.judge(s, it.route)
		it.labels = r.labelsOf(s, r.service(), it.route)
		if id := r.pipeline.noteCall(s, r.service()); !id.IsZero() {
			r.toCorrect = append(r.toCorrect, id)
		}
	} else if r.pipeline.options.Usage != nil {
		r.pipeline.options.Usage.Expect(s, r.service())
	}
	if it.route == sampled && !isFragment {
		r.sampler.Mark(s) // after the rules, which never see it
	}
	if !isFragment {
		r.describe(&it, s, "")
	}
	r.claims.add(s)
	r.add(&it, s)
}

// Filter applies the content policy to what a record that must wait has of content.
func (r *Request) Filter(s *span.Span) {
	r.mapper.Map(s, &r.mapping)
	s.TidyText()
	r.rules.FilterMessages(s, r.countHit)
}

// Memo takes a note for a Mender.
func (r *Request) Memo(m *span.Memo) {
	route := r.route(&span.Span{TraceID: m.TraceID, TraceText: m.TraceText}, m.Provisional)
	if route != dropped {
		r.addItem(memoItem(m.TraceID, route, m.Pack().Record))
	}
}

// Reject counts a record that its decoder could not read.
func (r *Request) Reject(position int, reason string) {
	if r.signal == span.Traces {
		r.reject(position, reason, "unreadable")
		return
	}
	r.Outcome.Reject(position, reason)
	r.intake[r.signal].Received++
	r.intake[r.signal].Dropped[metrics.IntakeRejected]++
}

func (r *Request) reject(position int, reason, kind string) {
	r.Outcome.Reject(position, reason)
	r.rejections.add(kind, 1)
}

func rejectionKind(err error) string {
	if errors.Is(err, span.ErrNoTime) {
		return "no_time"
	}
	return "no_id"
}

// route says what a span is needed for.
type route uint8

const (
	dropped route = 0
	// sampled is for the backend. The other two are for unsampled spans, and may be combined.
	sampled route = 1
	parked  route = 2 // in case sampler.keep wants its run
	metered route = 4 // to count its tokens once
	// logged is for a log record, which goes straight to the queue.
	logged route = 8
)

func (r route) maySend() bool { return r&(sampled|parked) != 0 }

func (r *Request) route(s *span.Span, isProvisional bool) (to route) {
	if isProvisional || r.sampler.Samples(s) {
		return sampled
	}
	if r.sampler.Keep.Any() {
		to |= parked
	}
	if r.pipeline.options.Usage != nil || r.pipeline.options.Account != nil || r.sampler.Keep.NeedsUsage() {
		to |= metered
	}
	return to
}

// judge returns the verdict of the rules. An unsampled span has none: it is judged if its run is recalled.
func (s *stages) judge(sp *span.Span, to route) (verdict splice.Verdict) {
	if to == sampled {
		verdict = s.rules.Match(sp)
	}
	s.countHit(verdict)
	return verdict
}

func (s *stages) countHit(verdict splice.Verdict) {
	if verdict.Rule > 0 {
		s.hits[verdict.Rule-1].Add(1)
	}
}

// labeller makes the labels of the usage metrics.
type labeller struct {
	isOn   bool
	labels []byte
}

// labelsOf returns labels that are valid until the next call.
func (l *labeller) labelsOf(s *span.Span, service string, to route) string {
	if !l.isOn || to == dropped {
		return ""
	}
	l.labels = metrics.AppendLabels(l.labels[:0], s, service)
	return view.String(l.labels)
}

// describe gives an item what the counters and the account need. recalled is why its unsampled run is kept, or "".
func (r *Request) describe(it *item, s *span.Span, recalled string) {
	it.isSpan, it.isRecalled, it.failed = true, recalled != "", s.Status == span.StatusError
	it.dialect, it.isClientsOwn = s.Dialect, s.Tokens.IsExact && s.Parent.IsZero()
	if r.pipeline.options.Account == nil {
		return
	}
	fate := account.SampledOut
	if it.route == sampled {
		fate = account.Waiting
	} else if it.route&parked != 0 {
		fate = account.Parked
	}
	r.event = r.event[:0]
	var arrival account.Arrival
	r.describeArrival(&arrival, s, r.service(), it.verdict)
	r.event.Received(&arrival, fate, recalled)
	it.event, it.rank = view.String(r.event), arrival.Rank()
}

// addRecalled takes the records of a kept run, which were mapped and stripped before they were parked.
func (r *Request) addRecalled(id span.TraceID, records []span.Packed, reason sampler.Reason, partial bool) {
	for packed, s := range unpack(records) {
		if s == nil {
			if !r.addRecalledLog(packed) {
				r.addItem(memoItem(id, sampled, packed.Record))
			}
			continue
		}
		it := r.newItem(s.TraceID, s.Origin)
		it.route = sampled
		r.origins.latest().cleaned = packed.Origin
		if s.Part == nil {
			it.verdict = r.judge(s, sampled)
		}
		if s.Part == nil || !s.Part.Fragment {
			sampler.MarkRecalled(s, reason, partial)
			r.describe(&it, s, reason.String())
		}
		r.add(&it, s)
	}
}

// addMade takes the spans and memos that a Mender has made, as if a decoder had.
func (r *Request) addMade(records []span.Packed) {
	var m span.Memo
	for packed, s := range unpack(records) {
		if s == nil {
			m.Decode(packed.Record)
			r.Memo(&m)
		} else {
			r.Span(0, s)
		}
	}
}

// unpack yields each record with its span, which is reused, or with nil if it is a memo.
func unpack(records []span.Packed) iter.Seq2[span.Packed, *span.Span] {
	return func(yield func(span.Packed, *span.Span) bool) {
		var unpacker span.Unpacker
		var reused span.Span
		for _, packed := range records {
			var s *span.Span
			if !span.Borrowed(packed).IsMemo() {
				s = &reused
				unpacker.Unpack(packed, s)
			}
			if !yield(packed, s) {
				return
			}
		}
	}
}
