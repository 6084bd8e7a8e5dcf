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

func decodeRows(body []byte, options decode.Options, sink decode.Sink) error {
	tables := tables{sink: sink}
	err := decode.Records(body, options, sink, tables.read)
	switch {
	case err != nil && isFeed(body):
		return errFeed
	case err != nil:
		return err
	case tables.rows == 0 && tables.refusal != nil:
		return tables.refusal
	}
	for _, t := range tables.tasks {
		t.pairEvents()
	}
	tables.linkAll()
	w := writer{sink: sink, origin: span.NewOrigin(options.ServiceOr(formatName), scope), maxEvents: options.MaxAttributes}
	// Roots go last, as they end last: a trace is taken for whole once its root has come.
	for _, roots := range [...]bool{false, true} {
		for _, t := range tables.tasks {
			if (t.root == t.id) == roots {
				w.writeOrHold(t, &tables)
			}
		}
	}
	return nil
}

func (w *writer) writeOrHold(t *task, body *tables) {
	switch {
	case t.context:
	case t.complete:
		w.task(t)
	case t.hasAllRows() && t.isLinked():
		p := t.asParent()
		tellChildren(w.sink, p, nil, true, func(key span.ID) bool { return body.byKey[key] != nil })
		w.sink.Memo(groupOf(t.key).Address(decode.NewMemo(kindSent, span.WaitRemember, p.facts), true))
		w.task(t)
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
