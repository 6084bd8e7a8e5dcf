package pipeline

import (
	"tracefixd/span"
	"tracefixd/store"
)

// keepRecentCalls makes the latest model calls of all traces outlast a restart, if there can be one.
func (p *Pipeline) keepRecentCalls(traces *store.Journal) error {
	const mostSaved = 4 << 20
	disk := p.options.Store
	if disk.IsTemporary() {
		return nil
	}
	p.recentCalls.IsSaved = true
	return traces.KeepNotes(&p.recentCalls, disk.OpenRing("calls", min(mostSaved, disk.MaxSize()/64)))
}

// ageRecentCalls keeps a call for as long as its twin can be a batch behind it, and then wait.
func (p *Pipeline) ageRecentCalls() {
	p.recentCalls.Age(p.now(), 2*span.BatchWait(p.splice.Hold))
}
