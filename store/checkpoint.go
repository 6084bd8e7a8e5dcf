package store

import (
	"slices"
	"strings"
	"time"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// checkpoint ends a commit, and says where recovery starts.
type checkpoint struct {
	// clock counts the time that any process has had the store open. Unlike the wall clock, it never jumps.
	clock   time.Duration
	written time.Time
	// floor is the start of the oldest segment that the Table needs.
	floor uint64
	// contentFrom is a position before which there is no content. It is 0 if there has never been any.
	contentFrom uint64
	// notesFrom is the start of the oldest segment with notes that their ring may lack.
	notesFrom uint64
	queued    [span.SignalCount]totals
	cursors   []cursor
}

// totals add up all that was ever queued of one signal before some point.
type totals struct{ items, bytes int64 }

// QueueID names a Queue.
type QueueID struct {
	Destination string
	Signal      span.Signal
}

// cursor is a queue's place in the journal: the start of a frame.
type cursor struct {
	QueueID
	position uint64
	totals
}

// The fields of a checkpoint.
const (
	checkpointClock       = 1
	checkpointWritten     = 2
	checkpointFloor       = 3
	checkpointContentFrom = 4
	checkpointQueued      = 5 // as a cursor without a destination
	checkpointCursor      = 6
	checkpointNotesFrom   = 7
)

// The fields of a cursor.
const (
	cursorDestination = 1
	cursorPosition    = 2
	cursorItems       = 3
	cursorBytes       = 4
	cursorSignal      = 5
)

func (c *checkpoint) cursor(id QueueID) (_ cursor, found bool) {
	at := slices.IndexFunc(c.cursors, func(other cursor) bool { return other.QueueID == id })
	if at < 0 {
		return cursor{}, false
	}
	return c.cursors[at], true
}

func (c *checkpoint) append(b []byte) []byte {
	b, start := tagged.Begin(b, commitCheckpoint)
	b = tagged.Uint(b, checkpointClock, c.clock)
	b = tagged.Uint(b, checkpointWritten, c.written.UnixMilli())
	b = tagged.Uint(b, checkpointFloor, c.floor)
	b = tagged.Uint(b, checkpointContentFrom, c.contentFrom)
	b = tagged.Uint(b, checkpointNotesFrom, c.notesFrom)
	for signal, queued := range c.queued {
		if queued.items > 0 {
			b = cursor{QueueID: QueueID{Signal: span.Signal(signal)}, totals: queued}.append(b, checkpointQueued)
		}
	}
	for _, cursor := range c.cursors {
		b = cursor.append(b, checkpointCursor)
	}
	return tagged.End(b, start)
}

func (c cursor) append(b []byte, number tagged.Number) []byte {
	b, start := tagged.Begin(b, number)
	b = tagged.Text(b, cursorDestination, c.Destination)
	b = tagged.Uint(b, cursorSignal, c.Signal)
	b = tagged.Uint(b, cursorPosition, c.position)
	b = tagged.Uint(b, cursorItems, c.items)
	b = tagged.Uint(b, cursorBytes, c.bytes)
	return tagged.End(b, start)
}

// lastCheckpoint returns the checkpoint of the last commit in a frame's payload.
func lastCheckpoint(payload []byte) (c checkpoint) {
	var message string
	for r := tagged.Read(view.String(payload)); r.Next(); {
		if r.Number() == commitCheckpoint {
			message = r.Text()
		}
	}
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case checkpointClock:
			c.clock = time.Duration(r.Uint())
		case checkpointWritten:
			c.written = time.UnixMilli(int64(r.Uint()))
		case checkpointFloor:
			c.floor = r.Uint()
		case checkpointContentFrom:
			c.contentFrom = r.Uint()
		case checkpointNotesFrom:
			c.notesFrom = r.Uint()
		case checkpointQueued:
			queued := readCursor(r.Text())
			c.queued[queued.Signal] = queued.totals
		case checkpointCursor:
			c.cursors = append(c.cursors, readCursor(r.Text()))
		}
	}
	return c
}

func readCursor(message string) (c cursor) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case cursorDestination:
			c.Destination = strings.Clone(r.Text())
		case cursorSignal:
			c.Signal = span.Signal(r.Uint())
		case cursorPosition:
			c.position = r.Uint()
		case cursorItems:
			c.items = int64(r.Uint())
		case cursorBytes:
			c.bytes = int64(r.Uint())
		}
	}
	return c
}
