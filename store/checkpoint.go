package store

import (
	"strings"
	"time"

	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// checkpoint ends a commit, and says where recovery starts.
type checkpoint struct {
	// clock counts the time that any process has had the store open. Unlike the wall clock, it never jumps.
	clock   time.Duration
	written time.Time
	// floor is the start of the oldest segment that the Table needs.
	floor   uint64
	queued  totals
	cursors []cursor
}

// totals add up all that was ever queued before some point.
type totals struct{ items, bytes int64 }

// cursor is a destination's place in the journal: the start of a frame.
type cursor struct {
	name     string
	position uint64
	totals
}

// The fields of a checkpoint.
const (
	checkpointClock   = 1
	checkpointWritten = 2
	checkpointFloor   = 3
	checkpointItems   = 4
	checkpointBytes   = 5
	checkpointCursor  = 6
)

// The fields of a cursor.
const (
	cursorName     = 1
	cursorPosition = 2
	cursorItems    = 3
	cursorBytes    = 4
)

// cursor returns the cursor with the given name, or a zero one.
func (c *checkpoint) cursor(name string) cursor {
	for _, found := range c.cursors {
		if found.name == name {
			return found
		}
	}
	return cursor{}
}

func (c *checkpoint) append(b []byte) []byte {
	b, start := tagged.Begin(b, commitCheckpoint)
	b = tagged.Uint(b, checkpointClock, c.clock)
	b = tagged.Uint(b, checkpointWritten, c.written.UnixMilli())
	b = tagged.Uint(b, checkpointFloor, c.floor)
	b = tagged.Uint(b, checkpointItems, c.queued.items)
	b = tagged.Uint(b, checkpointBytes, c.queued.bytes)
	for _, cursor := range c.cursors {
		var cursorStart int
		b, cursorStart = tagged.Begin(b, checkpointCursor)
		b = tagged.Text(b, cursorName, cursor.name)
		b = tagged.Uint(b, cursorPosition, cursor.position)
		b = tagged.Uint(b, cursorItems, cursor.items)
		b = tagged.Uint(b, cursorBytes, cursor.bytes)
		b = tagged.End(b, cursorStart)
	}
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
		case checkpointItems:
			c.queued.items = int64(r.Uint())
		case checkpointBytes:
			c.queued.bytes = int64(r.Uint())
		case checkpointCursor:
			c.cursors = append(c.cursors, readCursor(r.Text()))
		}
	}
	return c
}

func readCursor(message string) (c cursor) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case cursorName:
			c.name = strings.Clone(r.Text())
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
