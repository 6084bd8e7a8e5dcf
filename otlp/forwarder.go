package otlp

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"tracefixd/span"
)

const (
	// batchSize is in stored bytes, which are fewer than OTLP's; maxRequest is in OTLP's, under gRPC's usual 4 MiB.
	batchSize  = 512 << 10
	maxRequest = 4<<20 - 64<<10
	// linger is how long a batch waits to fill.
	linger   = 20 * time.Millisecond
	inFlight = 4
)

// Queue is where a Forwarder takes spans from.
type Queue interface {
	// Next returns the next spans. It waits for some until ctx is done or until fires, and then returns none.
	Next(ctx context.Context, until <-chan time.Time) []span.Outgoing
	// Done settles the oldest spans that Next has returned.
	Done(Receipt)
}

// Receipt counts the spans of a batch by what became of them.
type Receipt struct {
	Forwarded int
	// Rejected were dropped by the backend in a partial success; Refused made it refuse a request, and are set aside.
	Rejected, Refused int
	Unreadable        int
}

// Total counts all the spans.
func (r Receipt) Total() int { return r.Forwarded + r.Rejected + r.Refused + r.Unreadable }

// Add adds other to r.
func (r *Receipt) Add(other Receipt) {
	*r = Receipt{r.Forwarded + other.Forwarded, r.Rejected + other.Rejected, r.Refused + other.Refused, r.Unreadable + other.Unreadable}
}

// SetAside saves a refused request, and returns where.
type SetAside func(suffix string, request []byte) (path string, err error)

// Forwarder delivers a queue's spans, for as long as it takes.
type Forwarder struct {
	queue    Queue
	client   atomic.Pointer[Client]
	setAside SetAside
	noisyLog zerolog.Logger
	health   health
}

// NewForwarder returns a Forwarder that owns client.
func NewForwarder(client *Client, queue Queue, setAside SetAside, log zerolog.Logger) *Forwarder {
	f := &Forwarder{queue: queue, setAside: setAside, noisyLog: log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute})}
	f.health.log = log
	f.client.Store(client)
	return f
}

// SetClient has later attempts use client. Those under way may finish.
func (f *Forwarder) SetClient(client *Client) {
	old := f.client.Swap(client)
	time.AfterFunc(old.config.Timeout, func() { _ = old.Close() })
}

// Run delivers until ctx is done. A batch that is cut short stays in the queue.
func (f *Forwarder) Run(ctx context.Context) {
	defer func() { _ = f.client.Load().Close() }()
	// Batches are sent side by side, and settled in order.
	results := make(chan chan Receipt, inFlight-1)
	go func() {
		defer close(results)
		for batch := range f.batches(ctx) {
			result := make(chan Receipt, 1)
			results <- result
			go func() {
				defer close(result)
				if receipt, err := f.deliver(ctx, batch); err == nil {
					result <- receipt
				}
			}()
		}
	}()
	inOrder := true
	for result := range results {
		receipt, settled := <-result
		if inOrder = inOrder && settled; inOrder {
			f.queue.Done(receipt)
		}
	}
}

// batches cuts the queue into batches of about batchSize.
func (f *Forwarder) batches(ctx context.Context) iter.Seq[[]span.Outgoing] {
	return func(yield func([]span.Outgoing) bool) {
		var batch []span.Outgoing
		var size int
		var until <-chan time.Time
		flush := func() bool {
			full := batch
			batch, size, until = make([]span.Outgoing, 0, len(full)), 0, nil
			return len(full) == 0 || yield(full)
		}
		for ctx.Err() == nil {
			spans := f.queue.Next(ctx, until)
			if len(spans) == 0 && ctx.Err() == nil && !flush() {
				return
			}
			for _, s := range spans {
				batch, size = append(batch, s), size+len(s.Body)+len(s.Edit)
				if size >= batchSize && !flush() {
					return
				}
			}
			if until == nil && len(batch) > 0 {
				until = time.After(linger)
			}
		}
	}
}
