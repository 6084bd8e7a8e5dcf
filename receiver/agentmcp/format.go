// Package agentmcp turns the rows of @adhd/agent-mcp's tables tasks, task_events
// and task_usage into one trace a root task, and follows its SQLite file.
package agentmcp

import (
	"bytes"
	"errors"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const (
	formatName = "agent-mcp"
	scope      = "@adhd/agent-mcp"
)

// Format reads rows of the three tables, in any order and in any number of requests.
var Format = decode.Format{Name: formatName, Decode: decodeRows, Recognizes: recognizes, Mend: mend}

const sendRows = "; send rows of tasks, task_events and task_usage, or set receiver.agent_mcp.database"

var (
	errFeed  = errors.New("agent-mcp's SSE feed has no times or tokens" + sendRows)
	errReply = errors.New("a task's reply to its caller has no times" + sendRows)
)

// maxRows bounds the rows that are in memory at once. A request with more is read as several, which give the same traces.
const maxRows = 48 << 10

func decodeRows(body []byte, options decode.Options, sink decode.Sink) error {
	w := writer{sink: sink, origin: span.NewOrigin(options.ServiceOr(formatName), scope), maxEvents: options.MaxAttributes}
	rows := tables{sink: sink}
	err := decode.Records(body, options, sink, func(position int, record decode.Record) {
		if rows.rows == maxRows {
			rows.isPartial = true
			w.writeAll(&rows)
			rows = tables{sink: sink, isPartial: true}
		}
		rows.read(position, record)
	})
	switch {
	case err != nil && isFeed(body):
		return errFeed
	case err != nil:
		return err
	case rows.rows == 0 && !rows.isPartial && rows.refusal != nil:
		return rows.refusal
	}
	w.writeAll(&rows)
	return nil
}

func (w *writer) writeAll(rows *tables) {
	for _, t := range rows.tasks {
		t.pairEvents()
		t.isFinished = !rows.isPartial && (t.context || t.complete)
	}
	rows.linkAll()
	// Roots go last, as they end last: a trace is taken for whole once its root has come.
	for _, roots := range [...]bool{false, true} {
		for _, t := range rows.tasks {
			if (t.root == t.id) == roots {
				w.writeOrHold(t, rows)
			}
		}
	}
}

func (w *writer) writeOrHold(t *task, body *tables) {
	switch {
	case t.isFinished:
		w.task(t)
		if t.hasLeft { // earlier rows of it may wait
			w.sink.Memo(groupOf(t.key).Address(w.remember(t, t.asParent()), true))
		}
	case t.leavesAtOnce():
		p := t.asParent()
		tellChildren(w.sink, p, nil, true, func(key span.ID) bool { return body.byKey[key] != nil })
		w.awaitChildren(p, body)
		w.task(t)
		w.sink.Memo(groupOf(t.key).Address(w.remember(t, p), true))
	default:
		w.hold(t)
	}
}

func isFeed(body []byte) bool {
	text := bytes.TrimSpace(decode.Text(body))
	return bytes.HasPrefix(text, []byte("event:")) || bytes.HasPrefix(text, []byte("data:"))
}

func recognizes(record decode.Record) bool {
	var r row
	decode.Fields(record, &r)
	return r.table() != noTable
}
