package otlp

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// At 2 s a reply, 64 requests of 1 MiB carry 55,000 spans of 600 bytes a second.
	minInFlight, maxInFlight = 4, 64
	// cautionTime is how long the window grows slowly after a failure.
	cautionTime = 10 * time.Second

	firstRetry   = 200 * time.Millisecond
	longestRetry = 4 * time.Second
	longestHint  = 10 * time.Minute
)

// window limits the requests in flight, much as TCP's congestion window does. It grows while
// spans wait and replies do not slow down, and shrinks when they slow down or fail.
//
// Each request needs a slot, and slots are given in the order of asking.
type window struct {
	// replies counts the accepted batches.
	replies atomic.Int64

	mu      sync.Mutex
	limit   float64
	taken   int
	waiting []chan struct{}
	// backlog says that the latest batch was full.
	backlog bool
	// baseline is how long a reply takes that does not wait behind many of our other requests.
	baseline time.Duration
	// failures counts the failed requests since the last that was accepted.
	failures                 int
	notBefore, cautiousUntil time.Time
}

// acquire waits for a slot. After an error the window is of no further use.
func (w *window) acquire(ctx context.Context) error {
	granted := make(chan struct{})
	w.mu.Lock()
	w.waiting = append(w.waiting, granted)
	w.grantLocked()
	w.mu.Unlock()
	select {
	case <-granted:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (w *window) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.taken--
	w.grantLocked()
}

func (w *window) grantLocked() {
	for len(w.waiting) > 0 && w.taken < int(w.limit) {
		close(w.waiting[0])
		w.waiting = w.waiting[1:]
		w.taken++
	}
}

func (w *window) setBacklog(backlog bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog = backlog
}

// delay is how long a request must wait in its slot before it is sent. So a backend that
// is down gets minInFlight requests each longestRetry, however many batches are in memory.
func (w *window) delay() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(retryPause(w.failures/minInFlight), time.Until(w.notBefore))
}

// recovered ends the delay that failures have built up.
func (w *window) recovered() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = 0
}

// accepted adapts the window to a batch that the backend took. repliesBefore is w.replies when it was sent.
func (w *window) accepted(repliesBefore int64, took, timeout time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = 0
	served := w.replies.Add(1) - repliesBefore // during this request's flight, itself included
	// A reply that is later than our own requests can explain means that the backend has changed.
	if served <= minInFlight || took > 2*w.baseline*time.Duration(served) {
		w.baseline = took
	}
	// At the rate that the backend has just shown, it answers this many in half of timeout.
	safe := min(float64(served)*float64(timeout/2)/float64(max(took, 1)), maxInFlight)
	switch {
	case took > 2*w.baseline: // the requests only queue up at the backend
		w.limit = max(w.limit-1, minInFlight)
	case w.limit >= safe:
	case !w.backlog && len(w.waiting) <= 1: // the one that waits is the next batch, which is not full
	case time.Now().Before(w.cautiousUntil):
		w.limit = min(w.limit+1/w.limit, safe) // one more each round trip
	default:
		w.limit = min(w.limit+7, safe) // eight times as many each round trip
	}
}

// failed adapts the window to a failure that may be the backend's own.
func (w *window) failed(r reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures++
	w.limit = max(w.limit*3/4, minInFlight)
	now := time.Now()
	w.cautiousUntil = now.Add(cautionTime)
	hinted := now.Add(min(r.wait, longestHint))
	if r.answer == throttled && hinted.After(w.notBefore) {
		w.notBefore = hinted
	}
}

// retryPause grows by half with each failure, from firstRetry to longestRetry, give or take a half.
func retryPause(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	pause := min(float64(firstRetry)*math.Pow(1.5, float64(failures-1)), float64(longestRetry))
	return time.Duration(pause * (0.5 + rand.Float64()))
}

// sleep returns early if ctx is done.
func sleep(ctx context.Context, duration time.Duration) {
	if duration <= 0 {
		return
	}
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
