package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
	"tracefixd/span/wire"
)

// Journal is a Log of commits. A commit holds the records that are ready to send together with the changes of
// state that made them so, so recovery decides nothing again. It is safe for concurrent use.
type Journal struct {
	*Log

	mu     sync.Mutex
	last   checkpoint // of the latest commit
	queues []*Queue
	notes  noteKeeper
	// The latest frame starts at frameStart, with queuedBefore before it.
	frameStart   uint64
	queuedBefore [span.SignalCount]totals

	// What lay between these at the start is damaged, and no later frame counts its items.
	intactEnd, openedEnd uint64

	syncedFloor uint64 // only the Table's upkeep uses it
}

// The fields of a commit. A frame is one or more commits, each ending with its checkpoint.
const (
	commitRecord     = 1
	commitEntries    = 2 // a Table's blocks
	commitShared     = 3 // the blocks that those refer to
	commitCheckpoint = 4
	commitContent    = 5 // the record before it, with its content
	commitErased     = 6 // zeros, where entries or content were
	commitNotes      = 7
)

// The fields of a record.
const (
	recordSignal  = 1
	recordCount   = 2
	recordRequest = 3
	recordPolicy  = 4
)

// OpenJournal opens the journal with the given name, which may take about maxSize bytes.
func (s *Store) OpenJournal(name string, maxSize int64) (*Journal, error) {
	log, err := s.openLog(name, segmentSizeFor(maxSize))
	if err != nil {
		return nil, err
	}
	j := &Journal{Log: log}
	found := false
	end := log.End()
	for _, start := range slices.Backward(log.starts()) {
		err := log.eachFrame(start, end, func(payload []byte, at uint64) {
			j.last, found = lastCheckpoint(payload), true
			j.intactEnd = at + uint64(len(payload))
		})
		if err != nil {
			return nil, errors.Join(err, log.close())
		}
		if found {
			break
		}
		end = start
	}
	j.syncedFloor, j.openedEnd = j.last.floor, log.End()
	return j, nil
}

// segmentSizeFor returns segments that are a small share of maxSize, and few enough to stay open.
func segmentSizeFor(maxSize int64) int64 {
	const usual, fewest, most = 8 << 20, 16, 256
	return max(min(maxSize/fewest, usual), maxSize/most)
}

// Close syncs the journal, and closes its files.
func (j *Journal) Close() error {
	if j.notes.ring != nil {
		j.notes.ring.Close()
	}
	return errors.Join(j.Sync(context.Background(), j.End()), j.close())
}

// Clock returns the time of the latest commit, from which a new process goes on counting.
func (j *Journal) Clock() time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last.clock
}

// changes are a Table's share of a commit.
type changes struct {
	entries, shared []byte
	// retain counts the entries that later ones will build on.
	retain int
}

// commit appends records and changes as one. It returns the position of the entries, and the end to Sync.
func (j *Journal) commit(now time.Duration, records []otlp.Record, c changes) (entriesAt, end uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	notes := j.notes.takeUnsaved(j.End())
	size, queuedBefore := len(notes)+len(c.entries)+len(c.shared), j.last.queued
	for _, record := range records {
		size += record.Size()
		j.last.queued[record.Signal].items += int64(record.Count)
		j.last.queued[record.Signal].bytes += int64(record.Size())
	}
	j.last.clock = max(j.last.clock, now)
	j.last.written = time.Now()
	j.last.cursors = j.last.cursors[:0]
	for _, q := range j.queues {
		j.last.cursors = append(j.last.cursors, q.delivered)
	}
	end = j.append(c.retain, func(b []byte, position uint64) []byte {
		const framing = 1024
		start := len(b)
		if start == frameHeader {
			j.frameStart, j.queuedBefore = position-frameHeader, queuedBefore
		}
		b = wire.Grow(b, size+framing)
		for _, record := range records {
			b = appendRecord(b, commitRecord, record)
			if record.WithContent != nil {
				b = appendRecord(b, commitContent, *record.WithContent)
			}
		}
		b = tagged.Text(b, commitNotes, notes)
		b = tagged.Text(b, commitEntries, c.entries)
		entriesAt = position + uint64(len(b)-start-len(c.entries))
		b = tagged.Text(b, commitShared, c.shared)
		return j.last.append(b)
	})
	return entriesAt, end
}

func appendRecord(b []byte, number tagged.Number, record otlp.Record) []byte {
	var room [48]byte
	head := tagged.Uint(room[:0], recordSignal, record.Signal)
	head = tagged.Uint(head, recordCount, record.Count)
	head = tagged.Uint(head, recordPolicy, record.Policy)
	head = tagged.Header(head, recordRequest, len(record.Request))
	b = tagged.Header(b, number, len(head)+len(record.Request))
	return append(append(b, head...), record.Request...)
}

// readRecords returns the records of one signal in a frame's payload, as views into it.
func readRecords(payload []byte, signal span.Signal) (records []otlp.Record) {
	for commit := tagged.Read(view.String(payload)); commit.Next(); {
		switch commit.Number() {
		case commitRecord:
			records = append(records, readRecord(commit.Text()))
		case commitContent:
			records[len(records)-1].WithContent = new(readRecord(commit.Text()))
		}
	}
	return slices.DeleteFunc(records, func(record otlp.Record) bool { return record.Signal != signal })
}

func readRecord(message string) (record otlp.Record) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case recordSignal:
			record.Signal = span.Signal(r.Uint())
		case recordCount:
			record.Count = int(r.Uint())
		case recordPolicy:
			record.Policy = r.Uint()
		case recordRequest:
			record.Request = slices.Clip(view.Bytes(r.Text()))
		}
	}
	return record
}

// checkpoint records the cursors and a new floor, if either has moved, and deletes the segments before them all.
// Every commit has the cursors, so they alone are worth a sync only once none has come for the given time.
// It erases the content in those that stay only for queues that want none.
// Whatever replaced the entries before floor must be durable, or earlier in this journal.
func (j *Journal) checkpoint(ctx context.Context, now, quiet time.Duration, floor uint64) error {
	starts := j.starts()
	j.mu.Lock()
	moved := floor != j.last.floor
	j.last.floor = floor
	for _, q := range j.queues {
		saved, _ := j.last.cursor(q.id)
		moved = moved || q.delivered.items != saved.items && now-j.last.clock >= quiet
	}
	needed := min(floor, j.oldestCursor(anyQueue))
	contentNeeded := min(floor, j.oldestCursor(wantsContent))
	j.mu.Unlock()

	if moved || len(starts) > 1 && starts[1] <= needed {
		j.commit(now, nil, changes{})
	}
	err := j.Sync(ctx, j.End())
	if err == nil {
		if len(starts) > 0 {
			j.moveNotes(starts[len(starts)-1]) // no floor is after it
		}
		j.syncedFloor = floor
	}
	// While nothing can be written, deleting what has been delivered is how room comes back.
	if err == nil || errors.Is(err, ErrDiskFull) {
		err = errors.Join(err, j.trim(min(needed, j.syncedFloor)))
	}
	if err != nil {
		return err
	}
	return j.eraseContent(contentNeeded)
}

// oldestCursor returns the first position that one of some queues has yet to deliver. The caller holds j.mu.
func (j *Journal) oldestCursor(among func(QueueConfig) bool) uint64 {
	position := j.End()
	for _, q := range j.queues {
		if among(q.config) {
			position = min(position, q.delivered.position)
		}
	}
	return position
}

func anyQueue(QueueConfig) bool       { return true }
func wantsContent(c QueueConfig) bool { return c.WantsContent }
func keepsOldest(c QueueConfig) bool  { return !c.DropsOldest }
