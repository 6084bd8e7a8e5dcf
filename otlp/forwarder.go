package otlp

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	// batchSize is the size at which a batch is full. maxRequest is under gRPC's usual 4 MiB.
	batchSize  = 1 << 20
	maxRequest = 4<<20 - 64<<10
	// linger is how long a batch waits to fill.
	linger   = 20 * time.Millisecond
	inFlight = 4
)

// Queue is where a Forwarder takes records from.
type Queue interface {
	// Next returns the next records, which are then the caller's. It waits for some until ctx is done
	// or until fires, and then returns none.
	Next(ctx context.Context, until <-chan time.Time) []Record
	// Done settles the oldest Receipt.Total() items that Next has returned.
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
func (f *Forwarder) batches(ctx context.Context) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		var batch []Record
		var size int
		var until <-chan time.Time
		flush := func() bool {
			full := batch
			batch, size, until = nil, 0, nil
			return len(full) == 0 || yield(join(full))
		}
		for ctx.Err() == nil {
			records := f.queue.Next(ctx, until)
			if len(records) == 0 && ctx.Err() == nil && !flush() {
				return
			}
			for _, record := range records {
				batch, size = append(batch, record), size+len(record.Request)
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
