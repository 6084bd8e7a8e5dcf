package agentmcp

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"tracefixd/receiver/decode"
)

const (
	// fullBody is the size at which a body takes no further task.
	fullBody = 2 << 20
	// longestText is where a column's text is cut.
	longestText = 64 << 10
)

// batch reads the rows of the tasks to deliver, and of the ancestors that give them their trace and parent.
type batch struct {
	db    *snapshot
	tasks map[string]*storedTask
	out   jx.Encoder
}

type storedTask struct {
	status, parentID string
	events           []int64 // rowids
	hasLastEvent     bool
	// What the body has of the task.
	rowWritten, eventsWritten, delivered bool
}

func newBatch(db *snapshot) *batch { return &batch{db: db, tasks: map[string]*storedTask{}} }

// ended sorts out the tasks that have ended and those that were deleted, and loads the ancestors of the first.
func (b *batch) ended(ids []string) (ended, gone []string) {
	b.load(ids)
	for _, id := range ids {
		if t := b.tasks[id]; t == nil {
			gone = append(gone, id)
		} else if isFinal(t.status) {
			ended = append(ended, id)
		}
	}
	b.loadAncestors(ended)
	return ended, gone
}

func (b *batch) loadAncestors(ids []string) {
	asked := map[string]bool{"": true}
	for level := ids; len(level) > 0; {
		var parents []string
		for _, id := range level {
			if t := b.tasks[id]; t != nil && !asked[t.parentID] {
				asked[t.parentID] = true
				parents = append(parents, t.parentID)
			}
		}
		b.load(parents)
		level = parents
	}
}

func (b *batch) load(ids []string) {
	if len(ids) == 0 {
		return
	}
	b.db.each(func(rows *sql.Rows) error {
		var id string
		t := &storedTask{}
		err := rows.Scan(&id, &t.status, &t.parentID)
		b.tasks[id] = t
		return err
	}, "SELECT id, ifnull(status, ''), ifnull(parent_task_id, '') FROM tasks WHERE id"+inList, list(ids))
}

// indexEvents finds the events of the tasks and their parents, in one pass over the rows above floor.
func (b *batch) indexEvents(ids []string, floor int64) {
	if len(ids) == 0 {
		return
	}
	wanted := slices.Clone(ids)
	for _, id := range ids {
		wanted = append(wanted, b.tasks[id].parentID)
	}
	b.db.each(func(rows *sql.Rows) error {
		var row int64
		var id, kind string
		err := rows.Scan(&row, &id, &kind)
		if t := b.tasks[id]; t != nil {
			t.events = append(t.events, row)
			t.hasLastEvent = t.hasLastEvent || isLastEvent(kind)
		}
		return err
	}, "SELECT rowid, task_id, ifnull(type, '') FROM task_events WHERE rowid > ? AND task_id"+inList, floor, list(wanted))
	// A floor assumes that a task's row is written before its events, which an import need not do.
	if floor > 0 && slices.ContainsFunc(ids, func(id string) bool { return len(b.tasks[id].events) == 0 }) {
		for _, t := range b.tasks {
			t.events = nil
		}
		b.indexEvents(ids, 0)
	}
}

// isWritten reports whether everything about an ended task is written. Its
// status changes before its last event, and that before its parent logs the call's result.
func (b *batch) isWritten(id string) bool {
	t := b.tasks[id]
	parent := b.tasks[t.parentID]
	return t.hasLastEvent && (parent == nil || parent.hasLastEvent)
}

// write returns a body with the first tasks of ids, and how many those are. Their rows get the flag, if any.
func (b *batch) write(ids []string, flag string) (body []byte, written int) {
	if len(ids) == 0 {
		return nil, 0
	}
	hasUsage := b.db.mark("SELECT rowid, name FROM sqlite_schema WHERE name = 'task_usage'") != mark{}
	for ; written < len(ids) && len(b.out.Bytes()) < fullBody; written++ {
		id := ids[written]
		t := b.tasks[id]
		t.delivered = true
		b.rows(flag, "SELECT * FROM tasks WHERE id = ?", id)
		if hasUsage {
			b.rows("", "SELECT * FROM task_usage WHERE task_id = ?", id)
		}
		b.events(t)
		b.events(b.tasks[t.parentID])
	}
	for _, id := range ids[:written] {
		b.ancestors(b.tasks[id])
	}
	return b.out.Bytes(), written
}

func (b *batch) events(t *storedTask) {
	if t != nil && !t.eventsWritten && len(t.events) > 0 {
		t.eventsWritten = true
		b.rows("", "SELECT * FROM task_events WHERE rowid"+inList, list(t.events))
	}
}

// ancestors writes, as context, the rows above t that the body does not deliver.
func (b *batch) ancestors(t *storedTask) {
	for {
		id := t.parentID
		t = b.tasks[id]
		if t == nil || t.delivered || t.rowWritten {
			return
		}
		t.rowWritten = true
		b.rows(contextFlag, "SELECT * FROM tasks WHERE id = ?", id)
	}
}

// rows writes a line for each row, with the column flag, if any, set to true, and with
// whichever of the columns that are read this version has.
// Every value is written as text, which the decoder reads as well as numbers.
func (b *batch) rows(flag, query, arg string) {
	b.db.each(func(rows *sql.Rows) error {
		names, err := rows.Columns()
		if err != nil {
			return err
		}
		values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		b.out.ObjStart()
		for i, name := range names {
			if values[i].Valid && decode.HasField[row](name) {
				b.out.FieldStart(name)
				b.out.Str(cut(values[i].String))
			}
		}
		if flag != "" {
			b.out.FieldStart(flag)
			b.out.Bool(true)
		}
		b.out.ObjEnd()
		b.out.RawStr("\n")
		return nil
	}, query, arg)
}

func cut(text string) string {
	if len(text) <= longestText {
		return text
	}
	return strings.ToValidUTF8(text[:longestText], "")
}
