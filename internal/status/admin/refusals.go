package admin

import (
	"maps"
	"slices"
	"sync"
	"time"

	"tracefixd/receiver"
)

// Refusals counts the requests that were turned away, and keeps the latest of a few kinds. Its zero value is ready.
type Refusals struct {
	mu     sync.Mutex
	counts map[string]int64
	kinds  []refusal // the latest first
}

// refusal is the latest of Count refusals with one reason and path.
type refusal struct {
	receiver.Refusal
	At    time.Time
	Count int64
}

// Add notes a refusal. A sender that keeps failing takes one place, and so hides no other.
func (r *Refusals) Add(added receiver.Refusal) {
	const mostKinds = 10
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[string]int64{}
	}
	r.counts[added.Reason]++
	latest := refusal{added, time.Now(), 1}
	at := slices.IndexFunc(r.kinds, func(k refusal) bool { return k.Reason == added.Reason && k.Path == added.Path })
	if at >= 0 {
		latest.Count += r.kinds[at].Count
		r.kinds = slices.Delete(r.kinds, at, at+1)
	}
	r.kinds = slices.Insert(r.kinds[:min(len(r.kinds), mostKinds-1)], 0, latest)
}

// Counts returns the number of refusals by reason.
func (r *Refusals) Counts() map[string]int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.counts)
}

func (r *Refusals) latest() []refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.kinds)
}
