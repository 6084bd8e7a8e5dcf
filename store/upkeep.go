package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tracefixd/setting"
	"tracefixd/span"
)

// Used returns the bytes that count against the limit. The open states count twice: their spans
// are written once more when they are queued. The archive counts only with what it need not give up.
func (t *Table[S]) Used() int64 {
	return t.usedWithoutArchive() + min(t.archive.log.Size(), t.store.MaxSize()/8)
}

func (t *Table[S]) usedWithoutArchive() int64 {
	return t.Size() + t.live() + t.index.size() + t.store.RingsSize()
}

// DiskSize returns the bytes on disk, those of the Journal included.
func (t *Table[S]) DiskSize() int64 {
	return t.Size() + t.sparesSize() + t.index.size() + t.archive.log.Size()
}

// Failure returns why the table cannot write, or nil.
func (t *Table[S]) Failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return cmp.Or(t.failure, t.Log.Failure())
}

// CheckRoom returns why the table should take in no more, or nil.
func (t *Table[S]) CheckRoom() error {
	if err := t.Failure(); err != nil {
		return err
	}
	if t.Used() >= t.store.MaxSize() {
		cause := "the backend is down or slow"
		if 4*t.live() > t.store.MaxSize() {
			cause = "too many spans wait for their traces; raise it, or lower splice.hold"
		}
		return fmt.Errorf("the store has reached store.max_size (%s); %s", setting.Size(t.store.MaxSize()), cause)
	}
	// Waiting spans are written once more when they are queued, so that room is reserved.
	return t.Log.CheckRoom(t.live() + t.index.size())
}

// cursorDelay is how long a moved cursor waits for a commit to carry it.
const cursorDelay = 200 * time.Millisecond

// Maintain gives back the disk that is no longer needed. Call it a few times a second.
// others is the part of the store's limit that is in other use.
func (t *Table[S]) Maintain(ctx context.Context, others int64) error {
	t.upkeep.Lock()
	defer t.upkeep.Unlock()
	now := t.config.Now()
	t.mu.Lock()
	t.failure = nil // evict tries again
	t.mu.Unlock()
	err := t.keepSpares(t.sparesWanted(now, others))
	err = errors.Join(err, t.checkFiles(), t.archive.log.checkFiles(), t.compact(ctx, now))
	t.evict()
	err = errors.Join(err, t.dropOldest(), t.checkpointFloor(ctx, cursorDelay))

	maxSize := t.store.MaxSize()
	room := max(maxSize-others-t.usedWithoutArchive(), maxSize/8)
	forgotten, untrimmed := t.archive.expire(now-t.config.Remember, room)
	if forgotten > 0 {
		t.mu.Lock()
		t.stats.Forgotten += forgotten
		t.mu.Unlock()
		t.store.noisyLog.Warn().Int64("traces", forgotten).
			Msg("finished traces are forgotten before splice.remember has passed; raise store.max_size")
	}
	return errors.Join(err, untrimmed, t.index.closeIfEmpty())
}

// Checkpoint makes all commits and the queues' cursors durable, and deletes the segments that nothing needs.
func (t *Table[S]) Checkpoint(ctx context.Context) error {
	t.upkeep.Lock()
	defer t.upkeep.Unlock()
	return t.checkpointFloor(ctx, 0)
}

func (t *Table[S]) checkpointFloor(ctx context.Context, quiet time.Duration) error {
	floor := t.floor()
	var err error
	if floor != t.syncedFloor {
		err = t.archive.sync(ctx) // it has the only copy of some states before the floor
	} else {
		err = t.archive.log.Sync(ctx, t.archive.log.End())
	}
	if err != nil {
		floor = t.syncedFloor
	}
	return errors.Join(err, t.checkpoint(ctx, t.config.Now(), quiet, floor))
}

// compact frees the oldest segments from the few states that still need them, by writing those again.
func (t *Table[S]) compact(ctx context.Context, now time.Duration) error {
	if t.store.needRoom(indexReserve) != nil {
		return nil
	}
	target := t.planCompaction(now)
	if target == 0 {
		return nil
	}
	var finished []*Entry[S]
	t.mu.Lock()
	for element := t.finished.Front(); element != nil; element = element.Next() {
		if e := element.Value.(*Entry[S]); !e.locked && e.first < target {
			e.locked = true
			finished = append(finished, e)
		}
	}
	t.mu.Unlock()
	t.moveOut(finished)

	ids, err := t.findOpen(func(l location) bool { return l.first < target })
	for len(ids) > 0 && err == nil {
		var tx *Tx[S]
		if tx, err = t.lock(ctx, ids); err != nil {
			break
		}
		for _, e := range tx.Entries {
			e.Rewrite()
		}
		end := t.save(tx.Entries, nil)
		tx.Unlock()
		ids = ids[len(tx.Entries):]
		err = t.Sync(ctx, end)
	}
	return err
}

func (t *Table[S]) isResting(now time.Duration) bool {
	return now-time.Duration(t.lastUsed.Load()) > 2*time.Second
}

// planCompaction returns the position before which states are to be written again, or 0. At rest it starts a segment.
// Under load, outdated entries may take as much as the live ones, so that each byte is rewritten about once.
func (t *Table[S]) planCompaction(now time.Duration) uint64 {
	const leastSlack = 64 << 10
	lastUsed, isResting, holdsContent := t.lastUsed.Load(), t.isResting(now), t.holdsContent()
	t.mu.Lock()
	live := t.stats.Live
	if isResting {
		t.largest = nil
	}
	t.mu.Unlock()
	floor, end := t.floor(), t.End()
	t.Journal.mu.Lock()
	isDelivered, isContentDelivered := t.oldestCursor(anyQueue) == end, t.oldestCursor(wantsContent) == end
	t.Journal.mu.Unlock()

	size, isTight := int64(end-floor), t.Used() > t.store.MaxSize()*3/4 || t.Log.CheckRoom(live) != nil
	allowed := 2*live + 2*t.segmentSize
	hasRested := isResting && t.restedAt != lastUsed
	mayDelete := isDelivered && size > live+live/4 && (holdsContent || size > live+live/4+leastSlack)
	mayErase := holdsContent && size > 2*live && (!isTight || live < leastSlack)
	switch {
	case hasRested && (mayDelete || mayErase && isContentDelivered):
		t.restedAt = lastUsed
		t.startSegment()
		t.commit(now, nil, changes{})
		return end
	case hasRested && mayErase && floor < t.extentAt(end).start:
		return t.extentAt(end).start // so that the content before it can be erased
	case isTight && size < t.Size()-t.segmentSize:
		return 0 // the queue holds the old segments, so rewriting would only take room
	case isTight:
		allowed = live + live/4 + t.segmentSize
	}
	if size <= allowed {
		return 0
	}
	return end - uint64(allowed*3/4)
}

// Oldest returns the open traces that keep the oldest segment on disk, unless that is the only one.
func (t *Table[S]) Oldest() ([]span.TraceID, error) {
	starts := t.starts()
	if len(starts) < 2 {
		return nil, nil
	}
	return t.findOpen(func(l location) bool { return l.first < starts[1] })
}
