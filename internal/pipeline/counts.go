package pipeline

import (
	"cmp"
	"maps"
	"slices"

	"tracefixd/internal/status/metrics"
	"tracefixd/span"
	"tracefixd/splice"
)

// unread is the dialect of a span that was rejected or sampled out before it was mapped.
const unread = "unread"

func (p *Pipeline) countBatch(b *batch) {
	for _, t := range b.dialects {
		p.counts.Received[metrics.Source{Format: b.format, Dialect: cmp.Or(t.name, unread)}] += t.count
	}
	for _, t := range b.rejections {
		p.counts.Rejections[t.name] += t.count
		p.counts.Dropped[metrics.Rejected] += t.count
	}
	p.counts.Dropped[metrics.SampledOut] += b.sampledOut
}

func (p *Pipeline) countOutcome(o *splice.Outcome) {
	c := &p.counts
	if missing := int(o.Rule) - len(c.Rules); missing > 0 {
		c.Rules = append(c.Rules, make([]metrics.Rule, missing)...)
	}
	switch o.Fate {
	case splice.Duplicate:
		c.Dropped[metrics.Duplicate]++
		return
	case splice.Spliced:
		c.Dropped[metrics.Spliced]++
		c.Rules[o.Rule-1].Spliced++
	case splice.Pruned:
		c.Dropped[metrics.Pruned]++
		c.Rules[o.Rule-1].Pruned++
	case splice.Sent:
		if o.Edit.Kept != span.NotKept {
			c.Kept[o.Edit.Kept]++
		}
		if p.Spool == nil {
			c.Forwarded++
		}
	}
	if repairs := o.Repairs | o.Edit.Repairs; repairs != 0 {
		c.RepairedSpans++
		for kind := range repairs.Positions() {
			c.Repairs[kind]++
		}
	}
}

// Snapshot returns the pipeline's figures. Those of the receiver and the forwarder are left to the caller.
func (p *Pipeline) Snapshot() metrics.Snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, stages := p.counts, p.stages.Load()
	s.Received, s.Rejections = maps.Clone(s.Received), maps.Clone(s.Rejections)
	s.Rules = slices.Concat(s.Rules, make([]metrics.Rule, max(len(stages.rules)-len(s.Rules), 0)))
	for i := range stages.rules {
		s.Rules[i].Text, s.Rules[i].Hits = stages.rules[i].String(), stages.hits[i].Load()
	}
	s.StrippedKeys = stages.mapper.StrippedKeys()

	held := p.sampled.splicer.Stats()
	parts, _ := p.sampled.assembler.Waiting()
	s.Waiting[metrics.Holding], s.Waiting[metrics.Assembling] = int64(held.Waiting), int64(parts)
	s.Traces, s.Evictions, s.SpliceBytes = int64(held.Traces), int64(held.Evicted), p.sampled.bytes()+p.unsampled.bytes()
	if p.Lot != nil {
		s.Waiting[metrics.Parked], s.StoreBytes = p.Lot.Parked(), p.Lot.Size()
	}
	if p.Spool == nil {
		s.Delivered = 1
		return s
	}
	queue := p.Spool.Status()
	s.Waiting[metrics.Queued], s.QueueBytes, s.Delivered = queue.Queued, queue.Bytes, queue.Delivered
	if !queue.Oldest.IsZero() {
		s.QueueAge = p.Now().Sub(queue.Oldest)
	}
	s.StoreBytes += p.Spool.Size()
	s.Forwarded = int64(queue.Receipts.Forwarded)
	s.Dropped[metrics.BackendRejected] = int64(queue.Receipts.Rejected)
	s.Dropped[metrics.BackendRefused] = int64(queue.Receipts.Refused)
	s.Dropped[metrics.Damaged] = int64(queue.Receipts.Unreadable)
	return s
}
