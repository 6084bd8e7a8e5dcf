package store

import (
	"errors"
	"slices"
)

// MayDrop reports whether any queue gives up its oldest records for room.
func (j *Journal) MayDrop() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.ContainsFunc(j.queues, func(q *Queue) bool { return q.config.DropsOldest })
}

// dropOldest has the queues that allow it give up their oldest segments, once the store is nearly full.
// They lose nothing that would stay on disk anyway.
func (t *Table[S]) dropOldest() error {
	if !t.MayDrop() {
		return nil
	}
	excess := t.Used() - t.store.MaxSize()*7/8
	if errors.Is(t.Log.CheckRoom(t.live()+t.segmentSize), ErrDiskFull) {
		excess = max(excess, t.segmentSize)
	}
	if excess <= 0 {
		return nil
	}
	starts := t.starts()
	t.Journal.mu.Lock()
	needed := min(t.floor(), t.oldestCursor(keepsOldest))
	t.Journal.mu.Unlock()
	count := 0
	for count+1 < len(starts) && starts[count+1] <= needed && int64(starts[count]-starts[0]) < excess {
		count++
	}
	if count == 0 {
		return nil
	}
	return t.dropSegments(starts[count])
}

// dropSegments has the queues that allow it give up all before the start of a segment.
func (j *Journal) dropSegments(before uint64) error {
	// What was queued by then is in the last frame before it.
	var last checkpoint
	err := j.eachFrame(j.extentAt(before-1).start, before, func(payload []byte, _ uint64) { last = lastCheckpoint(payload) })
	if err != nil || last.written.IsZero() {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, q := range j.queues {
		to := cursor{q.id, before, last.queued[q.id.Signal]}
		if !q.config.DropsOldest || q.delivered.position >= before {
			continue
		}
		if to.items > q.delivered.items {
			j.store.noisyLog.Warn().Str("destination", q.id.Destination).Stringer("signal", q.id.Signal).
				Msg("the store is nearly full, so a destination loses its oldest records, as its when_full says; raise store.max_size")
		}
		q.dropBefore(to)
	}
	return nil
}
