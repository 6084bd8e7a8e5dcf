package store

import (
	"context"
	"time"

	"tracefixd/otlp"
)

// Queue is one destination's way through a Journal's records. It is an otlp.Queue. The Journal's lock guards it.
type Queue struct {
	journal *Journal
	// Everything before delivered has left the queue, and Next goes on at next.
	delivered, next cursor
	// inFlight lists the frames between the two, oldest first.
	inFlight []frameInFlight
	// done counts the items that have ever left the queue.
	done     int64
	receipts otlp.Receipt
	// unreadable says that reading fails, and that this has been logged.
	unreadable bool
}

type frameInFlight struct {
	end     cursor
	written time.Time
	// lost counts the items of the damaged frames just before this one.
	lost int64
}

// Queue returns the queue of the destination with the given name. A new one starts with the next commit.
// Open every queue before the first commit, which forgets the others.
func (j *Journal) Queue(name string) *Queue {
	j.mu.Lock()
	defer j.mu.Unlock()
	start := j.last.cursor(name)
	if start.name != name {
		start = cursor{name, j.End(), j.last.queued}
	}
	q := &Queue{journal: j, delivered: start, next: start, done: start.items}
	j.queues = append(j.queues, q)
	return q
}

// Next returns the records of the next synced frame that has any. Only one goroutine may call it.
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
	if q.next.position < durable && q.next.items == q.journal.last.queued.items {
		q.pass(frameInFlight{end: cursor{q.next.name, durable, q.next.totals}})
	}
	return q.next.position < durable
}

func (q *Queue) readFrame() ([]otlp.Record, error) {
	payload, next, err := q.journal.readFrame(q.next.position)
	if err != nil && !q.unreadable {
		q.journal.store.log.Error().Err(err).Msg("cannot read from store.dir; delivery waits for it")
	}
	q.unreadable = err != nil
	if err != nil {
		return nil, err
	}
	frame := frameInFlight{end: cursor{q.next.name, next, q.next.totals}}
	records := readRecords(payload)
	if payload != nil {
		last := lastCheckpoint(payload)
		frame.end.totals, frame.written = last.queued, last.written
		frame.lost = last.queued.items - q.next.items
		for _, record := range records {
			frame.lost -= int64(record.Count)
		}
	}
	q.journal.mu.Lock()
	defer q.journal.mu.Unlock()
	q.pass(frame)
	return records, nil
}

// pass moves next past a frame. One without items joins the frame before it.
func (q *Queue) pass(frame frameInFlight) {
	if last := len(q.inFlight) - 1; last >= 0 && frame.end.items == q.next.items {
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
	q.done += int64(receipt.Total())
	q.advance()
}

// advance moves delivered past the frames that are done.
func (q *Queue) advance() {
	for len(q.inFlight) > 0 {
		oldest := &q.inFlight[0]
		q.done += oldest.lost
		q.receipts.Unreadable += int(oldest.lost)
		oldest.lost = 0
		if q.done < oldest.end.items {
			return
		}
		q.delivered = oldest.end
		q.inFlight = q.inFlight[1:]
	}
}

// QueueStatus describes a Queue.
type QueueStatus struct {
	Items, Bytes int64
	// Oldest is when the oldest item was queued, if that is known.
	Oldest time.Time
	// Delivered is the position in the journal before which nothing is queued.
	Delivered uint64
	// Receipts adds up what became of the items that have left since the start. Damaged ones count as unreadable.
	Receipts otlp.Receipt
}

// Status returns the state of the queue.
func (q *Queue) Status() QueueStatus {
	q.journal.mu.Lock()
	defer q.journal.mu.Unlock()
	queued := q.journal.last.queued
	status := QueueStatus{
		Items: queued.items - q.done, Bytes: queued.bytes - q.delivered.bytes,
		Delivered: q.delivered.position, Receipts: q.receipts,
	}
	if len(q.inFlight) > 0 {
		status.Oldest = q.inFlight[0].written
	}
	return status
}
