// Package spool makes the pipeline durable. Each commit holds the spans that
// are ready to send together with the changes of state that made them so;
// recovery replays both, and recomputes nothing that was sent.
package spool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tracefixd/otlp"
	"tracefixd/setting"
	"tracefixd/span/view"
	"tracefixd/store"
)

// State is something in memory that keeps a journal.
type State interface {
	// Journal appends what has changed, for the record at position.
	Journal(b []byte, position uint64) []byte
	// Floor returns the oldest position still needed, if any is.
	Floor() (position uint64, needed bool)
	// Rewrite has the next Journal raise the Floor toward position, writing about size bytes.
	Rewrite(position uint64, size int)
	Replay(record string, position uint64, now time.Time) error
}

// Spool is the queue to the backend, and the journal of the States. It is an otlp.Queue.
//
// Recover, Commit and Compact use the States, so their callers hold whatever guards those.
type Spool struct {
	store       *store.Store
	log         *store.Log
	segmentSize int64
	states      []State

	mu sync.Mutex
	// last is the checkpoint of the latest commit.
	last      checkpoint
	delivered mark
	reader
	receipts otlp.Receipt
	// compactTo is the position that an idle compaction is raising the floor to.
	compactTo uint64
	// oldestEnd is where the oldest segment ends, unless it is the only one.
	oldestEnd uint64

	syncedFloor uint64 // used only by Trim
}

// Open opens the spool in a store.
func Open(s *store.Store) (*Spool, error) {
	const largestSegment = 16 << 20
	segmentSize := min(s.MaxSize()/8, largestSegment)
	log, err := s.OpenLog("spool", segmentSize)
	return &Spool{store: s, log: log, segmentSize: segmentSize}, err
}

// Close seals the spool.
func (s *Spool) Close() error { return s.log.Close() }

// StateRoom is the most memory that the States may hold, so that their journal leaves room for the queue.
func (s *Spool) StateRoom() int64 { return s.store.MaxSize() / 4 }

// Recover rebuilds the states, which must be given in the same order each time. Damaged records are passed over.
func (s *Spool) Recover(now time.Time, states ...State) error {
	defer s.log.Rest()
	s.states = states
	first := s.log.First()
	end, _ := s.log.Synced()
	found := false
	for position := end; position > first && !found; position-- {
		err := s.read(position-1, func(kind byte, content []byte) {
			if kind == checkpointSection {
				s.last, found = readCheckpoint(view.String(content)), true
			}
		})
		if err != nil {
			return err
		}
	}
	s.delivered = s.last.delivered
	s.delivered.position = min(max(s.delivered.position, first), end)
	s.reader = reader{next: s.delivered, settled: s.delivered.spans}
	for position := max(s.last.floor, first); position < end; position++ {
		var malformed error
		err := s.read(position, func(kind byte, content []byte) {
			if i := int(kind - firstStateSection); i < len(states) {
				malformed = errors.Join(malformed, states[i].Replay(view.String(content), position, now))
			}
		})
		if err = errors.Join(err, malformed); err != nil {
			return fmt.Errorf("recover record %d of the store: %w", position, err)
		}
	}
	return nil
}

// read visits a record's sections, or none if it is lost.
func (s *Spool) read(position uint64, each func(kind byte, content []byte)) error {
	record, err := s.log.Read(position)
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrTrimmed) {
		return nil
	}
	sections(record, each)
	return err
}

// Commit empties the outbox into the log, with the states' changes.
// It returns the end to Wait for, which also covers all earlier commits.
func (s *Spool) Commit(outbox *Outbox, now time.Time) (end uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer outbox.reset()
	return s.log.Append(func(b []byte, position uint64) []byte {
		start := len(b)
		b = slices.Grow(b, len(outbox.bytes)*9/8) // with room for the states, so that a large outbox is copied once
		b = appendSection(b, outboxSection, func(b []byte) []byte { return append(b, outbox.bytes...) })
		next := checkpoint{floor: position, delivered: s.delivered, at: now}
		next.queued = mark{position + 1, s.last.queued.spans + int64(outbox.spans), s.last.queued.bytes + int64(len(outbox.bytes))}
		for i, state := range s.states {
			b = appendSection(b, byte(firstStateSection+i), func(b []byte) []byte { return state.Journal(b, position) })
			if floor, needed := state.Floor(); needed {
				next.floor = min(next.floor, floor)
			}
		}
		if len(b) == start && next.delivered.spans == s.last.delivered.spans && !s.freesDisk(next.floor) {
			return b
		}
		s.last = next
		return appendSection(b, checkpointSection, next.append)
	})
}

// Wait returns once the commits up to end are synced.
func (s *Spool) Wait(ctx context.Context, end uint64) error { return s.log.Wait(ctx, end) }

// Room returns why no more spans should be taken in, or nil.
func (s *Spool) Room() error {
	if s.Size() >= s.store.MaxSize() && s.Status().Queued > 0 {
		return fmt.Errorf("the store has reached store.max_size (%s); the backend is down or slow", setting.Size(s.store.MaxSize()))
	}
	return s.log.Room()
}

// RoomFor is for a request that the disk's reserve may not cover. A commit that cannot be written holds up all later ones.
func (s *Spool) RoomFor(bytes int) error {
	const covered = 1 << 20
	if bytes <= covered {
		return nil
	}
	return s.log.RoomFor(bytes)
}

// Unused returns what is left of the store's limit, or 0 when the disk is nearly full.
func (s *Spool) Unused() int64 {
	if s.log.Room() != nil {
		return 0
	}
	return s.store.MaxSize() - s.Size()
}

// Position returns where the next commit will most likely be; it may be one later.
func (s *Spool) Position() uint64 { return s.log.Position() }

// Size returns the spool's bytes on disk.
func (s *Spool) Size() int64 { return s.log.SizeFrom(0) }

// Status describes the queue.
type Status struct {
	Queued, Bytes int64
	// Oldest is when the oldest queued span was queued, if that is known.
	Oldest time.Time
	// Spans at positions before Delivered are no longer queued.
	Delivered uint64
	// Receipts adds up what became of the spans that have left the queue. Lost records count as unreadable.
	Receipts otlp.Receipt
}

// Status returns the state of the queue.
func (s *Spool) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{Queued: s.last.queued.spans - s.settled, Bytes: s.last.queued.bytes - s.delivered.bytes, Delivered: s.delivered.position, Receipts: s.receipts}
	if len(s.out) > 0 {
		status.Oldest = s.out[0].queuedAt
	}
	return status
}
