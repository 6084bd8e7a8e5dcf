package otlp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
)

const (
	// batchSize is the size at which a batch is full. maxRequest is under gRPC's usual 4 MiB.
	batchSize  = 1 << 20
	maxRequest = 4<<20 - 64<<10
	// A batch waits to fill for linger, and until spacing has passed since the last. A request costs as much as 100 spans.
	linger, spacing = 20 * time.Millisecond, 250 * time.Millisecond

	// maxHeld bounds the batches in memory. Uncompressed, 25,000 spans/s of 600 bytes for 2 s are 29 MiB.
	maxHeld = 32 << 20
	// maxSplit bounds the parts of batches that are delivered side by side.
	maxSplit = 16 << 20
	// maxUnsettled is how many batches may overtake one that is held up. Each keeps only its receipt.
	maxUnsettled = 1 << 14
)

// Queue is where a Forwarder takes records from.
type Queue interface {
	// Next returns the next records, which are valid until the next call. It waits for some until ctx is done
	// or until fires, and then returns none.
	Next(ctx context.Context, until <-chan time.Time) []Record
	// Done settles the oldest Receipt.Total() items that Next has returned.
	Done(Receipt)
	// Dropped returns how many of the first items that Next has returned are no longer to be retried.
	Dropped() int64
}

// Receipt counts the items of a batch by what became of them.
type Receipt struct {
	Forwarded int
	// Rejected were dropped by the backend in a partial success; Refused made it refuse a request, and are set aside.
	Rejected, Refused int
	// Unreadable were damaged in the queue, and Dropped were given up by it.
	Unreadable, Dropped int
}

// Total counts all the items.
func (r Receipt) Total() int { return r.Forwarded + r.Rejected + r.Refused + r.Unreadable + r.Dropped }

// Add adds other to r.
func (r *Receipt) Add(other Receipt) {
	r.Forwarded += other.Forwarded
	r.Rejected += other.Rejected
	r.Refused += other.Refused
	r.Unreadable += other.Unreadable
	r.Dropped += other.Dropped
}

// Negated returns the receipt that cancels r.
func (r Receipt) Negated() Receipt {
	return Receipt{-r.Forwarded, -r.Rejected, -r.Refused, -r.Unreadable, -r.Dropped}
}

// SetAside saves a refused request, and returns where.
type SetAside func(suffix string, request []byte) (path string, err error)

// Forwarder delivers a queue's records, for as long as it takes.
type Forwarder struct {
	queue Queue
	// item is what the signal is counted in.
	item     string
	client   atomic.Pointer[Client]
	setAside SetAside
	noisyLog zerolog.Logger
	health   health
	window   window
	prober   prober

	// unbatched is what the queue has returned beyond the latest batch, and batched counts the items before it.
	unbatched               []Record
	batched                 int64
	joiner                  joiner
	lastBatch               time.Time
	heldMemory, splitMemory *semaphore.Weighted
	// splitting lets one batch at a time be uncompressed, which takes several times its size.
	splitting sync.Mutex
	// exclusive is a lock that keeps suspects that break connections apart from each other and from probes.
	exclusive chan struct{}
}

// NewForwarder returns a Forwarder that owns client.
func NewForwarder(client *Client, queue Queue, setAside SetAside, log zerolog.Logger) *Forwarder {
	sampled := func() zerolog.Logger { return log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute}) }
	f := &Forwarder{
		queue:       queue,
		item:        client.Signal.Item(),
		setAside:    setAside,
		noisyLog:    sampled(),
		health:      health{items: client.Signal.Item() + "s", log: log, outageLog: sampled(), rejectionLog: sampled()},
		window:      window{limit: minInFlight},
		heldMemory:  semaphore.NewWeighted(maxHeld),
		exclusive:   make(chan struct{}, 1),
		splitMemory: semaphore.NewWeighted(maxSplit),
	}
	f.client.Store(client)
	return f
}

// SetClient has later attempts use client. Those under way may finish.
func (f *Forwarder) SetClient(client *Client) {
	old := f.client.Swap(client)
	time.AfterFunc(old.Timeout, old.Close)
}

func (f *Forwarder) config() *Config { return &f.client.Load().Config }

// Run delivers until ctx is done, and is called once. Batches are sent side by side, and settled
// in order: one that is cut short stays in the queue, with all that came after it.
func (f *Forwarder) Run(ctx context.Context) {
	defer func() { f.client.Load().Close() }()
	results := make(chan chan Receipt, maxUnsettled)
	go func() {
		defer close(results)
		f.startBatches(ctx, results)
	}()
	inOrder := true
	for result := range results {
		receipt, settled := <-result
		inOrder = inOrder && settled
		if inOrder {
			f.queue.Done(receipt)
		}
	}
}

// startBatches starts a delivery whenever the window has a slot, and adds a channel for it to results.
// That gets the batch's receipt, or is closed without one.
func (f *Forwarder) startBatches(ctx context.Context, results chan<- chan Receipt) {
	// The slot comes first, so that batches grow while the backend is the slower side.
	for f.window.acquire(ctx) == nil {
		before := f.batched
		b := &batch{payload: f.nextBatch(ctx)}
		if ctx.Err() != nil {
			return
		}
		b.end = f.batched
		count, weight := int(b.end-before), b.weight()
		if !f.heldMemory.TryAcquire(weight) {
			f.window.release() // the batches that hold the memory may need the slot
			if f.heldMemory.Acquire(ctx, weight) != nil || f.window.acquire(ctx) != nil {
				return
			}
		}
		result := make(chan Receipt, 1)
		go func() {
			defer close(result)
			defer f.heldMemory.Release(weight)
			receipt := f.deliver(ctx, b)
			if b.failures == 0 && receipt.Forwarded == count {
				b.recycle()
			}
			if ctx.Err() == nil {
				receipt.Unreadable += count - receipt.Total()
			}
			if receipt.Total() == count {
				result <- receipt
			}
		}()
		results <- result
	}
}

// nextBatch waits for records, and joins them until they reach batchSize or their time is up.
func (f *Forwarder) nextBatch(ctx context.Context) payload {
	j := &f.joiner
	if j.size < batchSize/4 { // this one will hardly fill early, so waking for each record is not worth it
		sleep(ctx, spacing-linger-time.Since(f.lastBatch))
	}
	if !f.awaitRecord(ctx, nil) {
		return payload{}
	}
	j.start(f.client.Load())
	until := time.After(max(linger, spacing-time.Since(f.lastBatch)))
	for j.size < batchSize && f.awaitRecord(ctx, until) {
		f.batched += int64(f.unbatched[0].Count)
		j.add(j.client.Form(f.unbatched[0]))
		f.unbatched = f.unbatched[1:]
	}
	f.window.setBacklog(j.size >= batchSize)
	f.lastBatch = time.Now()
	return j.finish()
}

// awaitRecord reports whether f.unbatched has one.
func (f *Forwarder) awaitRecord(ctx context.Context, until <-chan time.Time) bool {
	if len(f.unbatched) == 0 {
		f.unbatched = f.queue.Next(ctx, until)
	}
	return len(f.unbatched) > 0
}

// weight is the memory that a batch takes, with its goroutine. The cap lets any batch be sent.
func (b *batch) weight() int64 { return int64(min(cap(b.body)+16<<10, maxHeld)) }
