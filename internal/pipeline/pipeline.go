// Package pipeline takes a span through the stages. The daemon and `fix` both run it.
package pipeline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"tracefixd/internal/spool"
	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/decode"
	"tracefixd/sampler"
	"tracefixd/sampler/park"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/wire"
	"tracefixd/splice"
)

// Config is the stages' configuration.
type Config struct {
	Sampler sampler.Config
	Semconv semconv.Config
	Splice  splice.Config
}

// Options connect a Pipeline.
type Options struct {
	Formats []*decode.Format
	// Spool makes the pipeline durable, and takes the spans to send. Without one they go to Emit, if that is set.
	Spool *spool.Spool
	Emit  func([]span.Outgoing)
	// Lot is needed for sampler.keep.
	Lot *park.Lot
	// Account, if set, is given the events of each commit. It must copy what it keeps.
	Account func(account.Events)
	// Usage, if set, counts tokens and calls before sampling.
	Usage *metrics.Usage
	// Now is the clock.
	Now func() time.Time
}

// stages are what a reload replaces. They are safe for concurrent use.
type stages struct {
	sampler *sampler.Sampler
	mapper  *semconv.Mapper
	rules   splice.Rules
	hits    []atomic.Int64
}

// Pipeline is safe for concurrent use.
type Pipeline struct {
	Options
	stages  atomic.Pointer[stages]
	batches sync.Pool

	// mu guards the rest. It is not held while decoding, mapping, syncing or deleting files.
	mu        sync.Mutex
	maxMemory int
	// sampled leads to the backend. unsampled only works out which spans count tokens.
	sampled, unsampled *lane
	outbox             spool.Outbox
	events             account.Events
	counts             metrics.Snapshot
	lastRequest        time.Time
	// position is where the outbox will be in the queue.
	position uint64
	// recovering keeps what is replayed from being metered again.
	recovering bool
}

// New returns a Pipeline with all that its spool and lot held.
func New(config Config, options Options) (*Pipeline, error) {
	p := &Pipeline{Options: options, maxMemory: int(config.Splice.MaxMemory)}
	p.batches.New = func() any { return &batch{pipeline: p} }
	p.counts.Received, p.counts.Rejections = map[metrics.Source]int64{}, map[string]int64{}
	if p.Spool != nil {
		p.maxMemory = min(p.maxMemory, int(p.Spool.StateRoom()))
	}
	p.sampled, p.unsampled = p.newLane(config.Splice, true), p.newLane(config.Splice, false)
	p.Reload(config)
	return p, p.recover()
}

// Reload replaces the rules, the sampler and the content policy. A request sees all the old or all the new.
func (p *Pipeline) Reload(config Config) {
	rules := config.Splice.Rules
	next := &stages{sampler.New(config.Sampler), semconv.New(config.Semconv), rules, make([]atomic.Int64, len(rules))}
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := p.stages.Swap(next); old != nil {
		for i := range min(len(rules), len(old.rules)) {
			if rules[i].String() == old.rules[i].String() {
				next.hits[i].Add(old.hits[i].Load())
			}
		}
	}
	if p.Lot != nil {
		p.Lot.SetKeep(config.Sampler.Keep)
	}
	if p.unsampled.maxMemory = 0; config.Sampler.Rate < 1 {
		p.unsampled.maxMemory = p.maxMemory / 4
	}
	p.sampled.maxMemory = p.maxMemory - p.unsampled.maxMemory
}

// Sampler returns the current sampler.
func (p *Pipeline) Sampler() *sampler.Sampler { return p.stages.Load().sampler }

// Ingest takes one request through the stages, and returns once its spans are durable.
func (p *Pipeline) Ingest(ctx context.Context, format *decode.Format, body []byte, options decode.Options) (decode.Outcome, error) {
	if err := p.Ready(); err != nil {
		return decode.Outcome{}, unavailable(err)
	}
	b, err := p.prepare(format, body, options)
	if err != nil {
		return decode.Outcome{}, err
	}
	if p.Spool != nil {
		if err := p.Spool.RoomFor(b.size); err != nil {
			p.recycle(b)
			return decode.Outcome{}, unavailable(err)
		}
	}
	outcome := b.outcome
	written := p.change(func(now time.Time) { p.admit(b, now) })
	p.recycle(b)
	if err := p.await(ctx, written); err != nil {
		return decode.Outcome{}, unavailable(err)
	}
	return outcome, nil
}

// Add is Ingest for part of a larger input: no trace is judged whole before the next Tick or Flush.
func (p *Pipeline) Add(format *decode.Format, body []byte, options decode.Options) (decode.Outcome, error) {
	b, err := p.prepare(format, body, options)
	if err != nil {
		return decode.Outcome{}, err
	}
	defer p.recycle(b)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.admit(b, p.Now()); p.Lot != nil {
		p.Lot.Commit()
	}
	return b.outcome, nil
}

// Ready returns why the pipeline cannot take spans at the moment, or nil.
func (p *Pipeline) Ready() error {
	if p.Spool == nil {
		return nil
	}
	return p.Spool.Room()
}

func unavailable(cause error) error {
	return &decode.UnavailableError{Cause: cause, RetryAfter: time.Second}
}

// ticket is what to wait for until a change is durable.
type ticket struct{ spool, lot uint64 }

// change runs apply, releases the spans that can go, and commits it all as one.
func (p *Pipeline) change(apply func(now time.Time)) (written ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.Now()
	if p.Spool != nil {
		p.position = p.Spool.Position()
	}
	apply(now)
	p.sampled.release(now)
	p.unsampled.release(now)

	if p.Spool != nil {
		written.spool = p.Spool.Commit(&p.outbox, now)
	} else if spans := p.outbox.Take(); len(spans) > 0 {
		p.Emit(spans)
	}
	if p.Lot != nil {
		written.lot = p.Lot.Commit()
	}
	if len(p.events) > 0 {
		p.Account(p.events)
		p.events = wire.Emptied(p.events)
	}
	return written
}

func (p *Pipeline) await(ctx context.Context, written ticket) (err error) {
	if p.Spool != nil {
		err = p.Spool.Wait(ctx, written.spool)
	}
	if p.Lot != nil && err == nil {
		err = p.Lot.Wait(ctx, written.lot)
	}
	return err
}
