package pipeline

import (
	"math"
	"time"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/assemble"
	"tracefixd/sampler/park"
	"tracefixd/span"
	"tracefixd/splice"
)

// lane is the stages that hold spans across requests. Its methods run under the pipeline's lock.
type lane struct {
	p         *Pipeline
	sends     bool
	maxMemory int
	assembler *assemble.Assembler
	splicer   *splice.Splicer
	labels    []byte
	packer    span.Packer
}

func (p *Pipeline) newLane(config splice.Config, sends bool) *lane {
	menders := map[string]span.Mender{}
	for _, format := range p.Formats {
		menders[format.Name] = format.Mend
	}
	l := &lane{p: p, sends: sends}
	durable := sends && p.Spool != nil
	l.assembler = assemble.New(assemble.Config{Hold: config.Hold, Remember: config.Remember, Menders: menders}, durable, l)
	l.splicer = splice.New(config, durable, l.settled)
	return l
}

// admit hands a request's spans to their lanes.
func (p *Pipeline) admit(b *batch, now time.Time) {
	p.lastRequest = now
	if p.Spool != nil {
		p.Spool.Compact(p.sampled.bytes(), 2*b.size)
	}
	p.distribute(b, now)
}

func (p *Pipeline) distribute(b *batch, now time.Time) {
	p.countBatch(b)
	p.events = append(p.events, b.events...)
	parks := b.sampler.Keep.Any()
	for i := range b.items {
		it := &b.items[i]
		if !it.Packed.IsMemo() {
			it.Packed.Origin = b.origins[it.origin].packed
		}
		if it.sampled {
			p.sampled.add(it, now)
			continue
		}
		if parks {
			p.Lot.Add(&park.Span{TraceID: it.TraceID, Start: it.Start, End: it.End, Failed: it.failed, Memo: it.part != nil && (it.part.Memo || it.part.Fragment), Packed: it.Packed})
		}
		if p.Usage != nil || b.sampler.Keep.TokensOver > 0 {
			p.unsampled.add(it, now)
		}
	}
}

func (l *lane) add(it *item, now time.Time) {
	if it.part != nil {
		it.part.Packed = it.Packed
		l.assembler.Add(it.part, now)
		return
	}
	if !l.sends {
		it.Packed.Body = ""
		if it.Tag == 0 && it.Tokens == nil {
			it.Verdict.Action = splice.Splice // only its place in the tree matters
		}
	}
	l.splicer.Add(&it.Arrival, now)
}

// addSpan takes a span that did not come straight from a request. metered says that the usage metrics already have it.
func (l *lane) addSpan(s *span.Span, arrived time.Time, metered bool) {
	it := item{Arrival: splice.Describe(s)}
	it.Packed = l.packer.Pack(s)
	if s.Part != nil {
		it.part = new(assemble.Describe(s))
	} else if l.sends {
		it.Verdict = l.p.stages.Load().judge(s)
	}
	if l.p.Usage != nil && s.Part == nil && !metered {
		it.Tag = l.p.Usage.Tag(s, s.Origin.Service(), &l.labels)
	}
	l.add(&it, arrived)
}

// Ready takes a span from the assembler.
func (l *lane) Ready(was, s *span.Span, arrived time.Time) {
	if l.sends && l.p.Account != nil {
		l.p.events.Mended(account.RefOf(was), s)
	}
	l.addSpan(s, arrived, l.p.recovering || l.sends && isRecalled(s))
}

// Merged counts a part that has gone into another span.
func (l *lane) Merged(was *span.Span) {
	if !l.sends {
		return
	}
	if l.p.counts.Dropped[metrics.Merged]++; l.p.Account != nil {
		l.p.events.Settled(account.RefOf(was), account.Merged, 0, nil, 0)
	}
}

// Made takes a Mender's new spans through the stages, as a request's.
func (l *lane) Made(mender string, spans []*span.Span, rejected int) {
	b := &batch{pipeline: l.p, stages: l.p.stages.Load(), format: mender}
	for _, s := range spans {
		b.Span(0, s)
	}
	for range rejected {
		b.Reject(0, "the rest of its run never came")
	}
	_ = b.packOrigins(math.MaxInt32) // they were admitted once
	l.p.distribute(b, l.p.Now())
}

var fates = [...]account.Fate{splice.Sent: account.Sent, splice.Spliced: account.Spliced, splice.Pruned: account.Pruned, splice.Duplicate: account.Duplicate}

// settled takes a span from the splicer.
func (l *lane) settled(o *splice.Outcome) {
	p := l.p
	if o.Tag != 0 && o.Fate != splice.Duplicate {
		p.Usage.Observe(o.Tag, &o.Edit.Counted, time.Duration(o.End-o.Start), o.Twin)
	}
	if !l.sends {
		if p.Lot != nil && o.Edit.Counted.Reported != 0 {
			p.Lot.Spend(o.TraceID, &o.Edit.Counted)
		}
		return
	}
	if o.Fate == splice.Sent && (p.Spool != nil || p.Emit != nil) {
		p.outbox.Add(o.Packed, &o.Edit)
	}
	if p.countOutcome(o); p.Account != nil {
		p.events.Settled(account.Ref{TraceID: o.TraceID, ID: o.ID, Start: o.Start, End: o.End}, fates[o.Fate], o.Rule, &o.Edit, p.position)
	}
}

// release lets go of what can go. Parts may take a third of the lane's memory, and the splicer has the rest.
func (l *lane) release(now time.Time) {
	l.assembler.Release(now, l.maxMemory/3)
	_, parts := l.assembler.Waiting()
	l.splicer.SetMaxMemory(l.maxMemory - parts)
	l.splicer.Release(now)
}

func (l *lane) flush(now time.Time) {
	l.assembler.Release(now, math.MaxInt)
	l.assembler.Flush(now)
	l.splicer.Flush(now)
}

func (l *lane) bytes() int64 {
	_, parts := l.assembler.Waiting()
	return int64(parts + l.splicer.Stats().Bytes)
}
