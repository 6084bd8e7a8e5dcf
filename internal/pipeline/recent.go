package pipeline

import (
	"sync/atomic"

	"tracefixd/span"
	"tracefixd/splice/usage"
	"tracefixd/store"
)

// recentCalls are the latest model calls of all traces, which outlast a restart.
type recentCalls struct {
	usage.Recent
	// saved is nil if no later start will read it.
	saved *store.Ring
	// synced is ClientChanges at the last sync.
	synced atomic.Uint64
}

func (c *recentCalls) open(disk *store.Store) {
	const mostSaved = 4 << 20
	if !disk.IsTemporary() {
		c.IsSaved = true
		c.saved = disk.OpenRing("calls", min(mostSaved, disk.MaxSize()/64))
		c.saved.Each(c.Apply)
	}
}

// save makes the calls outlast the process.
func (c *recentCalls) save() {
	if c.saved != nil {
		c.saved.Append(c.AppendUnsaved)
		c.saved.Flush()
	}
}

// sync makes them outlast a loss of power, if a client's span depends on them. It must precede each commit.
func (c *recentCalls) sync() {
	if changes := c.ClientChanges(); c.saved != nil && changes != c.synced.Load() {
		c.saved.Append(c.AppendUnsaved)
		c.saved.Sync()
		c.synced.Store(changes)
	}
}

func (c *recentCalls) close() error {
	if c.saved != nil {
		c.saved.Close()
	}
	return nil
}

// ageRecentCalls keeps a call for as long as a client's span can be a batch behind it, and then wait.
func (p *Pipeline) ageRecentCalls() {
	p.recentCalls.Age(p.now(), 2*span.BatchWait(p.splice.Hold))
}
