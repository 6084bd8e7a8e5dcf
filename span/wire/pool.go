package wire

import (
	"sync"
	"sync/atomic"
)

// Pool is a sync.Pool that always has the value that was put last. A lone sender so finds
// its buffers grown and cached, whichever processor it is on and whatever was collected.
type Pool[T any] struct {
	New func() *T

	latest atomic.Pointer[T]
	others sync.Pool
}

// Get returns a value that was put, or else a new one.
func (p *Pool[T]) Get() *T {
	if value := p.latest.Swap(nil); value != nil {
		return value
	}
	if value, ok := p.others.Get().(*T); ok {
		return value
	}
	return p.New()
}

// Put takes a value back.
func (p *Pool[T]) Put(value *T) {
	if earlier := p.latest.Swap(value); earlier != nil {
		p.others.Put(earlier)
	}
}
