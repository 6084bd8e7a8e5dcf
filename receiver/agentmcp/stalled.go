package agentmcp

import (
	"database/sql"
	"time"

	"tracefixd/receiver/decode"
)

// A task whose process has died is "running" for good. Its rows so far are delivered once it has stalled.
// It stays open all the same: if it does end, the calls that have been sent are known for duplicates.

// stall is how long a running task must have had no event, and how often such tasks are looked for.
const stall = 15 * time.Minute

// readStalled makes a body of the stalled tasks that have events which were not delivered.
func (r *reading) readStalled(db *snapshot) {
	lastEvents := r.lastEventsOfRunning(db)
	until := uint64(r.now.Add(-stall).UnixNano())
	var ids []string
	for _, id := range r.Open {
		if at := lastEvents[id]; r.Stalled[id] < at && at <= until {
			ids = append(ids, id)
		}
	}
	turn := ids[:min(len(ids), window)]
	b := newBatch(db)
	b.load(turn)
	b.loadAncestors(turn)
	b.indexEvents(turn, 0)
	var written int
	r.body, written = b.write(turn, "")
	for _, id := range turn[:written] {
		r.Stalled[id] = lastEvents[id]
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
