package store

import (
	"errors"
	"slices"
)

// evict moves the least recently used entries out of memory, if the cache is over its size. Finished
// traces are seldom asked for again, so they go first, and never take more than a sixteenth:
// they are then archived while they are still in the processor's cache.
func (t *Table[S]) evict() {
	t.mu.Lock()
	limit := t.config.MaxMemory
	if t.largest != nil {
		limit += t.largest.summary.Memory
	}
	var leaving []*Entry[S]
	// Each makes room for more than it must, so that writes come in batches.
	if room := min(limit/16, limit-t.open.memory); t.finished.memory > room {
		leaving = t.lockOldest(leaving, &t.finished, t.finished.memory-room/2)
	}
	if t.open.memory > limit {
		leaving = t.lockOldest(leaving, &t.open, t.open.memory-limit*7/8)
	}
	t.mu.Unlock()
	t.moveOut(leaving)
}

// lockOldest locks entries from the front of a list that take that much memory. The caller holds t.mu.
func (t *Table[S]) lockOldest(locked []*Entry[S], from *lru, memory int) []*Entry[S] {
	for element := from.Front(); element != nil && memory > 0; element = element.Next() {
		if e := element.Value.(*Entry[S]); !e.locked && e != t.largest {
			e.locked = true
			locked = append(locked, e)
			memory -= e.summary.Memory
		}
	}
	return locked
}

// moveOut archives or indexes locked entries, and takes them out of memory. On an error they stay.
func (t *Table[S]) moveOut(entries []*Entry[S]) {
	if len(entries) == 0 {
		return
	}
	defer t.unlock(entries)
	var open, finished []*Entry[S]
	for _, e := range entries {
		if e.summary.Due == Never {
			finished = append(finished, e)
		} else {
			open = append(open, e)
		}
	}
	t.save(open, nil)
	err := t.reindex(open, finished)
	for _, e := range open {
		e.loaded = err != nil
	}
	finished = slices.DeleteFunc(finished, func(e *Entry[S]) bool { return e.indexed.isSet })
	now := t.config.Now()
	var snapshot []byte
	for _, e := range finished {
		if e.summary.Stored > 0 {
			snapshot = appendSnapshot(snapshot[:0], e.State)
			t.archive.add(e.ID, snapshot, now)
		}
		t.dropChain(e)
		e.loaded = false
	}
	for _, e := range entries {
		if !e.loaded && t.config.Recycle != nil {
			t.config.Recycle(e.State)
		}
	}
	err = errors.Join(err, t.archive.log.SyncIfLarge(), t.SyncIfLarge())

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range finished {
		t.count(e.summary, -1)
	}
	t.failure = err
}

// reindex notes in the index where some locked entries are, and takes others out of it.
func (t *Table[S]) reindex(noted, removed []*Entry[S]) error {
	changes := make([]indexChange, 0, len(noted))
	for _, e := range noted {
		changes = append(changes, indexChange{e.indexed, location{e.ID, e.chain, e.summary}})
	}
	for _, e := range removed {
		if e.indexed.isSet {
			changes = append(changes, indexChange{e.indexed, location{id: e.ID}})
		}
	}
	if err := t.index.update(changes); err != nil {
		return err
	}
	for _, e := range noted {
		e.indexed = indexed{true, e.summary.Due}
	}
	for _, e := range removed {
		e.indexed = indexed{}
	}
	return nil
}
