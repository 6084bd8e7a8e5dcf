package receiver

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

var errBusy = errors.New("no room in the budget")

const (
	// ordinarySize covers the batches that SDKs send. Larger requests give way to them.
	ordinarySize = 1 << 20
	// stallTime is how long a body may take over one step while another needs its room.
	stallTime = time.Second
	// longestWait is how long a request waits for room.
	longestWait = 2 * stallTime
	// bulkyTurns is how many bulky decompressors work at once.
	bulkyTurns = 2
	// decodingShare divides the budget. A body of tiny spans takes over ten times its size until it is stored.
	decodingShare = 16
	// plentyShare divides the budget too.
	plentyShare = 16
)

// budget bounds the bytes of all bodies in memory. A body takes its room step by step, as it arrives.
//
// When room runs short, stalled uploads are cut off. Of the half-read bodies that still find none,
// the one that holds most waits and the others are refused, so they never wait for each other.
type budget struct {
	maxRequest, maxTotal int64
	// Decoding takes memory in proportion to a body. These bound the ordinary and the larger bodies that are at it.
	ordinary, large *semaphore.Weighted
	// inflating bounds the bulky decompressors, and packed the bytes that wait for one.
	inflating, packed *semaphore.Weighted

	mu    sync.Mutex
	total int64
	// reading has the bodies that are still arriving.
	reading map[*claim]struct{}
	// first is the largest body that has had to wait, until it is read.
	first *claim
	// nextEviction spaces out the search for stalled bodies.
	nextEviction time.Time
}

// claim is one body's part of the budget. It belongs to the budget's lock.
type claim struct {
	held int64
	// lastStep is when it last got room, or would have if it took that in the usual steps.
	lastStep time.Time
	// interrupt makes the body's reads fail.
	interrupt func()
	evicted   bool
}

func newBudget(config Config) *budget {
	b := &budget{maxRequest: int64(min(config.MaxRequestSize, largestMapping)), reading: map[*claim]struct{}{}}
	b.maxTotal = max(int64(config.MaxInFlight), b.maxRequest)
	b.ordinary = semaphore.NewWeighted(b.maxTotal / decodingShare)
	b.large = semaphore.NewWeighted(b.maxTotal / decodingShare)
	b.inflating = semaphore.NewWeighted(bulkyTurns)
	b.packed = semaphore.NewWeighted(b.maxTotal / 4)
	return b
}

// hasPlentyFor reports whether a body of a known size may take all its room at once, before it has arrived.
func (b *budget) hasPlentyFor(size int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return size > 0 && b.total+size <= min(b.maxTotal/plentyShare, 2*ordinarySize)
}

// grow raises what c holds to size, for a body that is known to reach at least expected bytes.
func (b *budget) grow(c *claim, size, expected int64) error {
	const poll = 5 * time.Millisecond
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.reading, c)          // waiting for room is not stalling
	if b.total > b.maxTotal*3/4 { // before the room is gone, since the evicted take a moment to leave
		b.evictStalled()
	}
	ordinary := expected <= ordinarySize
	for began := time.Now(); !c.evicted; {
		outranked := b.first != nil && b.first != c && b.first.held >= c.held
		givesWay := outranked && !ordinary && b.total > b.maxTotal/2
		if b.fits(c, expected) && !givesWay {
			b.total += size - c.held
			extraSteps := max(size-c.held-1, 0) / longestStep
			c.held, c.lastStep = size, time.Now().Add(time.Duration(extraSteps)*stallTime)
			b.reading[c] = struct{}{}
			return nil
		}
		b.evictStalled()
		mayQueue := ordinary && c.held == 0 // it is in nobody's way
		if outranked && !mayQueue || time.Since(began) >= longestWait {
			break
		}
		if !outranked {
			b.first = c
		}
		b.mu.Unlock()
		time.Sleep(poll)
		b.mu.Lock()
	}
	return errBusy
}

// fits leaves room for smaller requests: twice the body's size, up to a quarter of the budget.
func (b *budget) fits(c *claim, expected int64) bool {
	spare := min(2*expected, b.maxTotal/4, b.maxTotal-b.maxRequest)
	return b.total-c.held+expected+spare <= b.maxTotal
}

func (b *budget) evictStalled() {
	now := time.Now()
	if now.Before(b.nextEviction) {
		return
	}
	b.nextEviction = now.Add(stallTime / 20)
	for c := range b.reading {
		if now.Sub(c.lastStep) >= stallTime {
			delete(b.reading, c)
			c.evicted = true
			c.interrupt()
		}
	}
}

// endReading is called once a body is read or has failed. It reports whether it was cut off as stalled.
func (b *budget) endReading(c *claim) (evicted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.reading, c)
	if b.first == c {
		b.first = nil
	}
	return c.evicted
}

// release follows endReading, once the body's memory is free.
func (b *budget) release(c *claim) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total -= c.held
	c.held = 0
}

// awaitInflating waits until a body of size bytes may have a bulky decompressor. The caller calls done afterwards.
// Those that wait must leave the room that the others need to be inflated into.
func (b *budget) awaitInflating(size int) (done func(), err error) {
	if !b.inflating.TryAcquire(1) {
		weight := min(int64(size), b.maxTotal/4)
		if !b.packed.TryAcquire(weight) {
			return nil, errBusy
		}
		defer b.packed.Release(weight)
		ctx, cancel := context.WithTimeout(context.Background(), longestWait)
		defer cancel()
		if b.inflating.Acquire(ctx, 1) != nil {
			return nil, errBusy
		}
	}
	return func() { b.inflating.Release(1) }, nil
}

// awaitTurn waits until a body of size bytes may be decoded. The caller calls done afterwards.
func (b *budget) awaitTurn(ctx context.Context, size int) (done func(), err error) {
	turns, weight := b.ordinary, min(int64(size), b.maxTotal/decodingShare)
	if size > ordinarySize {
		turns = b.large
	}
	if err := turns.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	return func() { turns.Release(weight) }, nil
}
