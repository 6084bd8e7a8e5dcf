package store

import (
	"context"
	"slices"
	"time"

	"tracefixd/otlp"
	"tracefixd/span/wire"
)

// Queue is one destination's way through a Journal's records of one signal. It is an otlp.Queue.
type Queue struct {
	journal *Journal
	id      QueueID
	// unreadable says that reading fails, and that this has been logged.
	unreadable bool
	// payload is that of the latest frame.
	payload []byte

	// The Journal's lock guards the rest.
	config QueueConfig
	isNew  bool
	// The queue was at start when it was opened. Everything before delivered has left it, and Next goes on at next.
	start, delivered, next cursor
	// inFlight lists the frames between the last two, oldest first.
	inFlight []frameInFlight
	// handed counts the items that Next has returned. Of those, the first settled are Done, and the first dropped are off the disk.
	handed, settled, dropped int64
	receipts                 otlp.Receipt
}

// QueueConfig says what a Queue needs of the disk.
type QueueConfig struct {
	// WantsContent keeps the content of records until the queue has delivered them.
	WantsContent bool
	// DropsOldest gives up records before the store is full.
	DropsOldest bool
	// OnGap, if set, is told of what the queue passes over. It must not use the Journal.
	OnGap func(Gap)
}

// Gap is the commits that end after From and by To, which a queue does not deliver.
type Gap struct {
	QueueID
	From, To uint64
	Cause    GapCause
}

// GapCause is why there is a Gap.
type GapCause uint8

// The causes. The numbers are stored on disk.
const (
	GapGivenUp GapCause = iota
	GapDamaged
	GapBeforeQueue
)

func (q *Queue) noteGap(from, to uint64, cause GapCause) {
	if q.config.OnGap != nil && from < to {
		q.config.OnGap(Gap{q.id, from, to, cause})
	}
}

type frameInFlight struct {
	end     cursor
	written time.Time
	// handed is the Queue's count with this frame.
	handed int64
}

// Queue opens a queue. A new one starts with the commits that are not yet synced.
func (j *Journal) Queue(id QueueID) *Queue {
	j.mu.Lock()
	defer j.mu.Unlock()
	start, found := j.last.cursor(id)
	durable, _ := j.durableEnd()
	switch {
	case found:
	case durable == j.End():
		start = cursor{id, durable, j.last.queued[id.Signal]}
	default:
		start = cursor{id, j.frameStart, j.queuedBefore[id.Signal]}
	}
	q := &Queue{journal: j, id: id, start: start, delivered: start, next: start, isNew: !found}
	j.queues = append(j.queues, q)
	return q
}

// KeepQueues forgets every queue but those given, open or not, and returns how many items each of them still had.
// Call it before the first commit, which would forget the queues that are not open without a word.
func (j *Journal) KeepQueues(ids []QueueID) (backlogs map[QueueID]int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	backlogs = map[QueueID]int64{}
	j.last.cursors = slices.DeleteFunc(j.last.cursors, func(c cursor) bool {
		if !slices.Contains(ids, c.QueueID) {
			backlogs[c.QueueID] = j.last.queued[c.Signal].items - c.items
		}
		return !slices.Contains(ids, c.QueueID)
	})
	j.queues = slices.DeleteFunc(j.queues, func(q *Queue) bool {
		if !slices.Contains(ids, q.id) {
			backlogs[q.id] = q.items()
		}
		return !slices.Contains(ids, q.id)
	})
	return backlogs
}

// Configure may be called at any time.
func (q *Queue) Configure(config QueueConfig) {
	q.journal.mu.Lock()
	defer q.journal.mu.Unlock()
	q.config = config
	if j := q.journal; !q.isNew && q.start.position <= j.intactEnd {
		q.noteGap(j.intactEnd, j.openedEnd, GapDamaged)
	}
	if q.isNew {
		q.isNew = false
		q.noteGap(0, q.start.position, GapBeforeQueue)
	}
}

// Next returns the records of the next synced frame that has any. They are valid until the next call.
// Only one goroutine may call it.
func (q *Queue) Next(ctx context.Context, until <-chan time.Time) []otlp.Record {
	for {
		durable, moved := q.journal.durableEnd()
		var retry <-chan time.Time
		for retry == nil && q.hasUnread(durable) {
			records, err := q.readFrame()
			if len(records) > 0 {
				return records
			}
			if err != nil {
				retry = time.After(time.Second)
			}
		}
		select {
		case <-moved:
		case <-retry:
		case <-until:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// hasUnread reports whether there may be records before durable. If there are none, it skips to there.
func (q *Queue) hasUnread(durable uint64) bool {
	q.journal.mu.Lock()
	defer q.journal.mu.Unlock()
	if q.next.position < durable && q.next.items == q.journal.last.queued[q.id.Signal].items {
		q.pass(frameInFlight{end: cursor{q.id, durable, q.next.totals}, handed: q.handed})
	}
	return q.next.position < durable
}

func (q *Queue) readFrame() ([]otlp.Record, error) {
	q.journal.mu.Lock()
	from := q.next
	q.journal.mu.Unlock()
	payload, next, err := q.journal.recallFrame(wire.Emptied(q.payload), from.position)
	q.payload = payload
	if err != nil && !q.unreadable {
		q.journal.store.log.Error().Err(err).Msg("cannot read from store.dir; delivery waits for it")
	}
	q.unreadable = err != nil
	if err != nil {
		return nil, err
	}
	frame := frameInFlight{end: cursor{q.id, next, from.totals}}
	if payload != nil {
		last := lastCheckpoint(payload)
		frame.end.totals, frame.written = last.queued[q.id.Signal], last.written
	}
	records, count := readRecords(payload, q.id.Signal), 0
	for _, record := range records {
		count += record.Count
	}

	q.journal.mu.Lock()
	defer q.journal.mu.Unlock()
	if q.next != from { // the frame has been dropped meanwhile
		return nil, nil
	}
	if payload == nil {
		q.noteGap(from.position, next, GapDamaged)
	}
	q.receipts.Unreadable += int(frame.end.items-from.items) - count // those of damaged frames just before this one
	q.handed += int64(count)
	frame.handed = q.handed
	q.pass(frame)
	return records, nil
}

// pass moves next past a frame. One without items joins the frame before it.
func (q *Queue) pass(frame frameInFlight) {
	last := len(q.inFlight) - 1
	if last >= 0 && q.inFlight[last].handed == frame.handed {
		q.inFlight[last].end = frame.end
	} else {
		q.inFlight = append(q.inFlight, frame)
	}
	q.next = frame.end
	q.advance()
}

// Done takes the oldest items that Next has returned out of the queue.
func (q *Queue) Done(receipt otlp.Receipt) {
	q.journal.mu.Lock()
	defer q.journal.mu.Unlock()
	q.receipts.Add(receipt)
	q.settled += int64(receipt.Total())
	q.advance()
}

// advance moves delivered past the frames that are settled or dropped.
func (q *Queue) advance() {
	for len(q.inFlight) > 0 && q.inFlight[0].handed <= max(q.settled, q.dropped) {
		q.delivered = q.inFlight[0].end
		q.inFlight = q.inFlight[1:]
	}
}

// dropBefore gives up all before the start of a frame. The caller holds the Journal's lock.
func (q *Queue) dropBefore(to cursor) {
	q.noteGap(q.delivered.position, to.position, GapGivenUp)
	for _, frame := range q.inFlight {
		if frame.end.items <= to.items {
			q.dropped = frame.handed
		}
	}
	q.advance()
	if q.next.position < to.position {
		q.receipts.Dropped += int(to.items - q.next.items)
		q.next = to
	}
	if q.delivered.position < to.position {
		q.delivered = to
	}
}

// Dropped returns how many of the first items that Next has returned are given up.
func (q *Queue) Dropped() int64 {
	q.journal.mu.Lock()
	defer q.journal.mu.Unlock()
	return q.dropped
}

func (q *Queue) items() int64 {
	return q.journal.last.queued[q.id.Signal].items - q.next.items + q.handed - q.settled
}

// QueueStatus describes a Queue. Its counts balance: Entered = Items + Receipts.Total().
type QueueStatus struct {
	// Entered counts the items that it had when it was opened, and those queued since.
	Entered      int64
	Items, Bytes int64
	// Left counts the items of its signal, since the store was made, that are not or no longer in it.
	Left int64
	// Oldest is when the oldest item was queued, if that is known.
	Oldest time.Time
	// Delivered is the position in the journal before which nothing is queued.
	Delivered uint64
	Receipts  otlp.Receipt
}

// Status returns the state of the queue.
func (q *Queue) Status() QueueStatus {
	q.journal.mu.Lock()
	defer q.journal.mu.Unlock()
	queued := q.journal.last.queued[q.id.Signal]
	status := QueueStatus{
		Entered: queued.items - q.start.items, Items: q.items(), Bytes: queued.bytes - q.delivered.bytes,
		Left: queued.items - q.items(), Delivered: q.delivered.position, Receipts: q.receipts,
	}
	if len(q.inFlight) > 0 {
		status.Oldest = q.inFlight[0].written
	}
	return status
}
