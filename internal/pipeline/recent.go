package pipeline

import (
	"tracefixd/span"
	"tracefixd/splice/usage"
	"tracefixd/store"
)

// recentCalls are the latest model calls of all traces, which outlast a restart.
type recentCalls struct {
	usage.Recent
	// saved is nil if no later start will read it.
	saved *store.Ring
}

func (c *recentCalls) open(disk *store.Store) {
	const mostSaved = 4 << 20
	if !disk.IsTemporary() {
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

// sync makes them outlast a loss of power, while a client's span may depend on them. It must precede each commit.
func (c *recentCalls) sync() {
	if c.saved != nil && c.HasClient() {
		c.saved.Append(c.AppendUnsaved)
		c.saved.Sync()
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
