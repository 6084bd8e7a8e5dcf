package agentmcp

import (
	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// sentTask is what is remembered of a task of which spans have left.
type sentTask struct {
	parent
	// rows are without their content. They are nil if it is certain that none was missing.
	rows   *heldRows
	stored *span.Memo
}

// hasLeft reports whether the task's own span has. s may be nil.
func (s *sentTask) hasLeft() bool { return s != nil && (s.rows == nil || s.rows.hasLeft) }

// remember returns the memo for a task that has just been written.
func (w *writer) remember(t *task, p *parent) *span.Memo {
	s := &sentTask{parent: *p, rows: &heldRows{task: t, maxEvents: w.maxEvents}}
	wait := span.WaitLong
	if t.hasLeft {
		wait = span.WaitWatch // no last row is left to run the Mender
	}
	switch {
	case t.status == completed && t.hasAllRows(): // of another task, no count would show a call that was cut off
		s.rows, wait = nil, span.WaitLong
	case len(t.events) == 0: // no call has left
	case !t.hasLeft:
		wait = span.WaitWeek
		if t.root != "" { // its trace must not be forgotten either
			w.sink.Memo(assemble.Await(decode.TraceID(t.root), t.key, wait))
		}
	case t.row != nil && t.usage != nil && !t.hasEnded():
		wait = span.WaitWeek
	}
	return decode.NewMemo(kindSent, wait, s.facts)
}
