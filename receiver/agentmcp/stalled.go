package agentmcp

import (
	"cmp"
	"database/sql"
	"maps"
	"slices"
	"time"

	"tracefixd/receiver/decode"
)

// A task whose process has died is "running" for good. Its rows so far are delivered once it has stalled.
// It stays open all the same: if it does end, the calls that have been sent are known for duplicates.

// stall is how long a running task must have had no event, and how often such tasks are looked for.
const stall = 15 * time.Minute

// readStalled makes a body of the tasks that have stalled since the last one that was delivered.
func (r *reading) readStalled(db *snapshot) {
	lastEvents := r.lastEventsOfRunning(db)
	until := uint64(r.now.Add(-stall).UnixNano())
	maps.DeleteFunc(lastEvents, func(_ string, at uint64) bool { return at > until })
	order := func(id string) stalledTask { return stalledTask{lastEvents[id], id} }
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(lastEvents)), func(id string) bool { return order(id).compare(r.Stalled) <= 0 })
	slices.SortFunc(ids, func(a, b string) int { return order(a).compare(order(b)) })

	turn := ids[:min(len(ids), window)]
	b := newBatch(db)
	b.load(turn)
	b.loadAncestors(turn)
	b.indexEvents(turn, 0)
	var written int
	r.body, written = b.write(turn, "")
	if written > 0 {
		r.Stalled = order(turn[written-1])
	}
	r.more = written < len(ids)
}

// lastEventsOfRunning returns the time of the last event of each open task that runs and has one.
func (r *reading) lastEventsOfRunning(db *snapshot) map[string]uint64 {
	times := map[string]uint64{}
	db.each(func(rows *sql.Rows) error {
		var id string
		var created sql.NullString
		err := rows.Scan(&id, &created)
		times[id] = max(times[id], decode.ParseTime(created.String))
		return err
	}, "SELECT task_id, created_at FROM task_events WHERE task_id IN (SELECT id FROM tasks WHERE status = 'running' AND id"+inList+")",
		list(r.Open))
	return times
}

// stalledTask is a place in the order in which tasks stall.
type stalledTask struct {
	LastEvent uint64 `json:"last_event"`
	ID        string `json:"id"`
}

func (t stalledTask) compare(other stalledTask) int {
	return cmp.Or(cmp.Compare(t.LastEvent, other.LastEvent), cmp.Compare(t.ID, other.ID))
}
