package pipeline

import (
	"context"
	"errors"
	"time"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/assemble"
	"tracefixd/sampler"
	"tracefixd/sampler/park"
	"tracefixd/span"
)

const (
	// restAfter is how long nothing must come in before disk and memory are given back.
	restAfter = 2 * time.Second
	// compactStep bounds the old state that one Tick writes again. Under load, each request does its share.
	compactStep = 2 << 20
)

// recover brings back what the spool and the lot held.
func (p *Pipeline) recover() error {
	now := p.Now()
	if p.Spool != nil {
		if err := p.Spool.Recover(now, p.sampled.splicer, p.sampled.assembler); err != nil {
			return err
		}
	}
	if p.Lot != nil {
		p.recovering = true
		defer func() { p.recovering = false }()
		countsTokens := p.Sampler().Keep.TokensOver > 0
		if err := p.Lot.Recover(func(s *span.Span) {
			if countsTokens {
				p.unsampled.addSpan(s, now, true)
			}
		}, func() { p.unsampled.release(now) }); err != nil {
			return err
		}
		p.unsampled.assembler.Flush(now) // a part that left later would be metered again
	}
	for _, count := range p.Snapshot().Waiting {
		p.counts.Recovered += count
	}
	return nil
}

// Tick sends what is overdue, recalls kept runs, and gives back disk. Call it a few times a second, from one goroutine.
func (p *Pipeline) Tick(ctx context.Context) error {
	var err error
	p.change(func(now time.Time) {
		p.sampled.assembler.Tick(now)
		p.unsampled.assembler.Tick(now)
		if p.Spool != nil && now.Sub(p.lastRequest) > restAfter {
			p.Spool.Rest(p.sampled.bytes())
			p.Spool.Compact(p.sampled.bytes(), compactStep)
		}
	})
	if p.Lot != nil {
		err = errors.Join(p.recall(ctx), p.expireParked())
	}
	if p.Spool != nil {
		err = errors.Join(err, p.Spool.Trim(ctx))
	}
	return err
}

// Flush sends everything that waits, and returns once that is durable. Parked spans stay.
func (p *Pipeline) Flush(ctx context.Context) error {
	var err error
	if p.Lot != nil {
		p.change(p.sampled.assembler.Flush)  // it may make spans that are parked
		if p.Sampler().Keep.TokensOver > 0 { // tokens that are yet to be counted may keep a run
			p.change(p.unsampled.flush)
		}
		err = p.recall(ctx)
	}
	return errors.Join(err, p.await(ctx, p.change(p.sampled.flush)))
}

// expireParked gives parked spans a quarter of the store, and only what sampled spans do not need.
func (p *Pipeline) expireParked() error {
	room := p.Lot.MaxSize()
	if p.Spool != nil {
		room = min(room, p.Spool.Unused())
	}
	p.mu.Lock()
	expired, floor := p.Lot.Expire(p.Now(), room)
	p.counts.Dropped[metrics.SampledOut] += expired
	p.mu.Unlock()
	return p.Lot.Trim(floor)
}

// recall moves the runs that have a reason to be kept from the lot to the sampled lane.
func (p *Pipeline) recall(ctx context.Context) error {
	for more := true; more; {
		p.mu.Lock()
		recall := p.Lot.Wanted()
		p.mu.Unlock()
		if recall == nil {
			return nil
		}
		if err := p.Lot.Fetch(ctx, recall); err != nil {
			return err
		}
		if err := p.await(ctx, p.change(func(now time.Time) { p.readmit(recall, now) })); err != nil {
			return err
		}
		p.change(func(time.Time) { p.Lot.Finish(recall) })
		more = recall.More
	}
	return nil
}

func (p *Pipeline) readmit(recall *park.Recall, now time.Time) {
	p.counts.Dropped[metrics.SampledOut] += p.Lot.Take(recall)
	var unpacker span.Unpacker
	var s span.Span
	for _, run := range recall.Runs {
		for _, packed := range run.Spans {
			if packed.IsMemo() {
				memo, _ := assemble.DescribePacked(packed)
				p.sampled.assembler.Add(&memo, now)
				continue
			}
			_ = unpacker.Unpack(packed, &s) // it has passed the store's checksum
			if s.Part == nil || !s.Part.Fragment {
				sampler.MarkRecalled(&s, run.Reason, run.Partial)
				if p.counts.Recalled++; p.Account != nil {
					p.events.Received(&s, s.Origin.Service(), account.Waiting, run.Reason.String())
				}
			}
			p.sampled.addSpan(&s, now, true)
		}
	}
}

func isRecalled(s *span.Span) bool { return s.Attrs.Get(sampler.KeyReason) != nil }
