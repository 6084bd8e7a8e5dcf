package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
	"sync"

	"tracefixd/span/wire"
)

// Log is an append-only series of bytes, in segment files that are deleted whole. A position counts the bytes
// that were ever appended before it. It is safe for concurrent use.
type Log struct {
	store       *Store
	dir         string
	segmentSize int64
	// follows, if set, is synced before each frame of this log is written.
	follows *Log
	// isSeldomRead keeps its full segments out of the system's cache.
	isSeldomRead bool

	mu       sync.Mutex
	segments []*segment // oldest first
	pending  []byte     // the frame that append adds to, or empty
	end      uint64     // of pending
	durable  uint64     // all before it is synced
	roll     bool       // the next frame starts a segment
	failure  error      // why the frame at durable could not be written
	synced   chan struct{}
	spares   spares
	// latest is the frame that ends at durable, until the next is written. Queues mostly want just that one.
	latest []byte

	// writer is held by the caller of Sync that does the writing, and guards the rest.
	writer    chan struct{}
	unwritten []byte // the frame at durable, until it is synced
}

// openLog opens the log with the given name, whose disk comes back in steps of about segmentSize.
func (s *Store) openLog(name string, segmentSize int64) (*Log, error) {
	l := &Log{
		store: s, dir: s.Path(name), segmentSize: segmentSize, roll: true,
		synced: make(chan struct{}), writer: make(chan struct{}, 1),
	}
	if err := l.openSegments(); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", l.dir, err), l.close())
	}
	l.durable = l.end
	return l, nil
}

// append has fill add to the pending frame, and tells it the position of the first byte that it adds.
// The segment that takes the bytes is retained that many times. Nothing is written before a Sync.
func (l *Log) append(retain int, fill func(frame []byte, position uint64) []byte) (end uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) == 0 {
		last := len(l.segments) - 1
		if last < 0 || l.roll || l.segments[last].size() >= l.segmentSize {
			l.segments = append(l.segments, &segment{start: l.end})
			l.roll = false
		}
		l.pending = append(l.pending, make([]byte, frameHeader)...)
		l.end += frameHeader
	}
	before := len(l.pending)
	l.pending = fill(l.pending, l.end)
	l.end += uint64(len(l.pending) - before)
	head := l.segments[len(l.segments)-1]
	head.end = l.end
	head.retained += retain
	return l.end
}

// Sync returns once all before end is durable. What other callers have appended meanwhile shares the sync.
// After an error the bytes stay pending, and the next call tries again.
func (l *Log) Sync(ctx context.Context, end uint64) error {
	if durable, _ := l.durableEnd(); durable >= end {
		return nil
	}
	select {
	case l.writer <- struct{}{}:
		defer func() { <-l.writer }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for l.durable < end { // only the writer changes it
		if err := l.writeFrame(); err != nil {
			return err
		}
	}
	return nil
}

// SyncIfLarge bounds the memory of appends that nobody waits for.
func (l *Log) SyncIfLarge() error {
	const large = 1 << 20
	end := l.End()
	if durable, _ := l.durableEnd(); durable+large > end {
		return nil
	}
	return l.Sync(context.Background(), end)
}

func (l *Log) writeFrame() error {
	l.mu.Lock()
	if l.unwritten == nil {
		l.unwritten, l.pending, l.latest = l.pending, wire.Emptied(l.latest), nil
	}
	target := l.segmentAt(l.durable)
	l.mu.Unlock()

	sealFrame(l.unwritten, l.durable)
	if l.follows != nil {
		if err := l.follows.Sync(context.Background(), l.follows.End()); err != nil {
			return err
		}
	}
	err := l.write(target, l.unwritten, l.durable)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && l.failure == nil {
		l.store.log.Error().Err(err).Msg("cannot write to store.dir; senders are asked to retry")
	} else if err == nil && l.failure != nil {
		l.store.log.Info().Msg("writing to the store again")
	}
	l.failure = err
	if err != nil {
		return err
	}
	l.durable += uint64(len(l.unwritten))
	if wire.Emptied(l.unwritten) != nil {
		l.latest = l.unwritten
	}
	l.unwritten = nil
	close(l.synced)
	l.synced = make(chan struct{})
	return nil
}

// durableEnd returns the end of what is synced, and a channel that is closed when that moves.
func (l *Log) durableEnd() (end uint64, moved <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.durable, l.synced
}

// End returns the position after all that was appended.
func (l *Log) End() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end
}

// CheckRoom returns why the log should not be given that many more bytes, or nil.
func (l *Log) CheckRoom(bytes int64) error {
	l.mu.Lock()
	unsynced := int64(l.end - l.durable)
	l.mu.Unlock()
	return cmp.Or(l.Failure(), l.store.needRoom(admissionReserve+unsynced+bytes))
}

// Failure returns why the latest write failed, or nil.
func (l *Log) Failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

// startSegment has the next frame start a new segment, so that the current one can be trimmed.
func (l *Log) startSegment() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.roll = true
}

// segmentAt returns the last segment that starts at or before position, or nil. The caller holds l.mu.
func (l *Log) segmentAt(position uint64) *segment {
	after := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].start > position })
	if after == 0 {
		return nil
	}
	return l.segments[after-1]
}

// retain changes the count of those who need the segment at position.
func (l *Log) retain(position uint64, change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.segmentAt(position); s != nil {
		s.retained += change
	}
}

// floor returns the start of the oldest segment that is retained, or else of the newest.
func (l *Log) floor() (position uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		position = s.start
		if s.retained > 0 {
			break
		}
	}
	return position
}

// starts lists where the segments start, oldest first.
func (l *Log) starts() []uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	starts := make([]uint64, len(l.segments))
	for i, s := range l.segments {
		starts[i] = s.start
	}
	return starts
}

// Size returns the log's bytes on disk.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 {
		return 0
	}
	return int64(l.end - l.segments[0].start)
}

// trim gives up the segments that end at or before position.
func (l *Log) trim(position uint64) (err error) {
	l.mu.Lock()
	count := 0
	for count < len(l.segments) && l.segments[count].end <= min(position, l.durable) {
		count++
	}
	old := slices.Clone(l.segments[:count])
	l.segments = slices.Delete(l.segments, 0, count)
	l.mu.Unlock()
	for _, s := range old {
		s.reported.Store(true) // a read that this cuts short has found no damage
		err = errors.Join(err, s.close(), l.discard(s))
	}
	return err
}

// close closes the files. What has not been synced is lost.
func (l *Log) close() (err error) {
	err = l.keepSpares(0)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		err = errors.Join(err, s.close())
	}
	return err
}

func (l *Log) path(s *segment) string {
	return filepath.Join(l.dir, fmt.Sprintf("%0*d%s", positionDigits, s.start, segmentSuffix))
}
