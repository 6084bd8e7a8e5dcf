package agentmcp

import (
	"database/sql"
	"maps"
	"slices"
	"time"

	"tracefixd/receiver/decode"
)

const (
	// window is how many tasks one reading discovers, and how many old and new open ones it checks.
	window = 512
	// patience is how long an ended task waits for its last event, and for its parent to log the call's result.
	patience = 5 * time.Second
)

// progress is the cursor, and what only makes reading cheaper.
type progress struct {
	cursor
	// waiting has an entry for the open tasks among the newest window, and for those that wait out patience.
	waiting map[string]wait
	// events is the last event written before any task after cursor.Last.
	events mark
	// rotation is where in Open the next check of old tasks starts, and unchecked how many are due for one.
	rotation, unchecked int
	// behind says that tasks were ready which the last body had no room for.
	behind bool
}

type wait struct {
	// floor is a rowid below all the task's events. Most versions have no index to find them by.
	floor int64
	// ended is when the task was first seen to have ended.
	ended time.Time
}

func (p *progress) clone() progress {
	clone := *p
	clone.Open, clone.waiting = slices.Clip(p.Open), maps.Clone(p.waiting)
	clone.Stalled = map[string]uint64{}
	maps.Copy(clone.Stalled, p.Stalled)
	return clone
}

// busy reports whether reading again could find something although nothing was written.
func (p *progress) busy() bool {
	for _, w := range p.waiting {
		if !w.ended.IsZero() {
			return true
		}
	}
	return p.unchecked > 0
}

// reading works out the next body, and the progress that holds once it is delivered.
type reading struct {
	progress
	db  *snapshot
	now time.Time

	body           []byte
	more, lostMark bool
}

func (r *reading) read(db *snapshot) {
	r.db = db
	r.checkMarks()
	if !r.behind {
		r.discover()
	}
	checked := r.toCheck()
	b := newBatch(db)
	ended, gone := b.ended(checked)
	for _, id := range checked {
		if w := r.waiting[id]; !w.ended.IsZero() && b.tasks[id] != nil && !isFinal(b.tasks[id].status) {
			delete(r.waiting, id) // it was started again
		}
	}
	b.indexEvents(ended, r.noteEnded(b, ended))
	ready := slices.DeleteFunc(ended, func(id string) bool {
		return !b.isWritten(id) && r.now.Sub(r.waiting[id].ended) < patience
	})
	var written int
	r.body, written = b.write(ready, completeFlag)
	r.behind = written < len(ready)
	r.more = r.more || written > 0
	r.close(append(gone, ready[:written]...))
}

// noteEnded starts the tasks' patience, and returns a rowid below their events and their parents'.
func (r *reading) noteEnded(b *batch, ended []string) (floor int64) {
	floor = r.events.Row
	for _, id := range ended {
		w := r.waiting[id]
		if w.ended.IsZero() {
			w.ended = r.now
			r.waiting[id] = w
		}
		floor = min(floor, w.floor)
		if parent := b.tasks[id].parentID; parent != "" {
			floor = min(floor, r.waiting[parent].floor)
		}
	}
	return floor
}

func (r *reading) checkMarks() {
	if !r.db.holds("task_events", r.events) {
		r.events = mark{}
		for id, w := range r.waiting {
			r.waiting[id] = wait{ended: w.ended}
		}
	}
	if r.db.holds("tasks", r.Last) {
		return
	}
	r.events = mark{}
	r.Last = r.db.mark("SELECT rowid, id FROM tasks WHERE id = ?", r.Last.ID)
	if r.Last == (mark{}) {
		r.Skip, r.lostMark = r.Seen, true
	}
}

// discover opens the next tasks after the cursor.
func (r *reading) discover() {
	found := 0
	r.db.each(func(rows *sql.Rows) error {
		var created sql.NullString
		if err := rows.Scan(&r.Last.Row, &r.Last.ID, &created); err != nil {
			return err
		}
		found++
		if at := decode.ParseTime(created.String); !r.Skip.has(at) {
			r.Seen.include(at)
			r.Open = append(r.Open, r.Last.ID)
			r.waiting[r.Last.ID] = wait{floor: r.events.Row}
		}
		return nil
	}, "SELECT rowid, id, created_at FROM tasks WHERE rowid > ? ORDER BY rowid LIMIT ?", r.Last.Row, window)
	r.more = found == window
	if !r.more {
		r.Skip = period{}
		r.events = r.db.mark("SELECT rowid, id FROM task_events ORDER BY rowid DESC LIMIT 1")
	}
}

// toCheck picks the newest open tasks and a turn of the older ones, so that
// tasks which never end do not make a reading slower.
func (r *reading) toCheck() []string {
	old := max(len(r.Open)-window, 0)
	if r.rotation >= old {
		r.rotation = 0
	}
	turn := r.Open[r.rotation:min(r.rotation+window, old)]
	r.rotation += len(turn)
	r.unchecked = max(min(r.unchecked, old)-len(turn), 0)
	for _, id := range turn {
		if r.waiting[id].ended.IsZero() {
			delete(r.waiting, id)
		}
	}
	return slices.Concat(turn, r.Open[old:])
}

// close takes delivered and deleted tasks out of Open.
func (r *reading) close(ids []string) {
	if len(ids) == 0 {
		return
	}
	closed := make(map[string]bool, len(ids))
	for _, id := range ids {
		closed[id] = true
		delete(r.Stalled, id)
		delete(r.waiting, id)
	}
	r.Open = slices.DeleteFunc(slices.Clone(r.Open), func(id string) bool { return closed[id] })
	r.unchecked = len(r.Open) // the turns have shifted
}
