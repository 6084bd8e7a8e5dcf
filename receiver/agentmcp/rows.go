package agentmcp

import (
	"cmp"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// The columns that are read, of all three tables. resume_token is a secret and must never be one.
const (
	colID = iota
	colTaskID
	colType
	colPayload
	colCreatedAt
	colSessionID
	colParentTaskID
	colIsEphemeral
	colRecursionDepth
	colStatus
	colPrompt
	colResult
	colError
	colUpdatedAt
	colCompletedAt
	colCancelledAt
	colRootTaskID
	colAgentName
	colProviderType
	colModel
	colInputTokens
	colOutputTokens
	colToolCallCount
	colModelCalls
	colStopReason
	colMaxTokens
	colCacheRead
	colCacheCreation
	colUncached
	colReasoning
	colPeakContext
	colPeakContextAt
	colContext
	colUsage
)

var columnNames = [...]string{
	"id", "task_id", "type", "payload", "created_at",
	"session_id", "parent_task_id", "is_ephemeral", "recursion_depth", "status", "prompt", "result", "error",
	"updated_at", "completed_at", "cancelled_at",
	"root_task_id", "agent_name", "provider_type", "model", "input_tokens", "output_tokens", "tool_call_count",
	"model_calls", "stop_reason", "max_tokens", "cache_read_input_tokens", "cache_creation_input_tokens",
	"uncached_input_tokens", "reasoning_tokens", "peak_context_tokens", "peak_context_at",
	"tracefix_context", // not agent-mcp's: this task is there only to place its descendants
	"usage",            // only a task's reply has it
}

type row [len(columnNames)]decode.Record

type table uint8

const (
	noTable table = iota
	tasksTable
	eventsTable
	usageTable
)

func (r *row) table() table {
	switch {
	case !r[colTaskID].Exists():
		if r[colID].Exists() && r[colStatus].Exists() && r[colCreatedAt].Exists() {
			return tasksTable
		}
	case r[colType].Exists() && (r[colCreatedAt].Exists() || r[colID].Exists() || r[colPayload].Exists()):
		return eventsTable
	case r[colAgentName].Exists() || r[colInputTokens].Exists():
		return usageTable
	}
	return noTable
}

// The statuses of a task that will not change again.
const (
	completed = "completed"
	failed    = "failed"
	cancelled = "cancelled"
)

func isFinal(status string) bool {
	return status == completed || status == failed || status == cancelled
}

// task is what a body says about one task.
type task struct {
	id       string
	position int
	hasRow   bool
	context  bool
	state
	usage  *usageRow
	events []event
	calls  []*call
	place
}

// state comes from the task's row, or without one from its events.
type state struct {
	session, parentID, status string
	prompt, result, failure   string
	ephemeral                 bool
	depth                     int64
	start, end                uint64
}

type usageRow struct {
	rootID, agent, provider, model, stopReason string
	tokens                                     span.Usage
	// hasUncached marks a row of 2.1.0 or later, whose input includes the cache.
	hasUncached           bool
	modelCalls, maxTokens int64
	facts                 span.Attrs
}

// tables collects the rows of one body by task.
type tables struct {
	sink    decode.Sink
	tasks   []*task
	byID    map[string]*task
	rows    int
	refusal error // why the body is refused if it has no row
}

func (ts *tables) read(position int, record decode.Record) {
	var r row
	decode.Fields(record, columnNames[:], r[:])
	table, id := r.table(), r[colTaskID].String()
	if table == noTable {
		ts.refuse(position, &r)
		return
	}
	ts.rows++
	if table == tasksTable {
		id = r[colID].String()
	}
	created := decode.Time(r[colCreatedAt])
	switch {
	case id == "":
		ts.sink.Reject(position, "the task's id is empty")
	case table == usageTable:
		ts.task(id, position).readUsage(&r)
	case created == 0:
		ts.sink.Reject(position, "created_at is missing or not a time")
	case table == tasksTable:
		ts.task(id, position).readRow(&r, created, position)
	default:
		t := ts.task(id, position)
		t.events = append(t.events, readEvent(&r, created, position))
	}
}

func (ts *tables) refuse(position int, r *row) {
	refusal, reason := decode.ErrOtherFormat, "not a row of tasks, task_events or task_usage"
	switch hasTask := r[colTaskID].Exists(); {
	case hasTask && r[colType].Exists():
		refusal, reason = errFeed, errFeed.Error()
	case hasTask && (r[colUsage].Exists() || r[colStatus].Exists()):
		refusal, reason = errReply, errReply.Error()
	}
	ts.refusal = cmp.Or(ts.refusal, refusal)
	ts.sink.Reject(position, reason)
}

func (ts *tables) task(id string, position int) *task {
	t := ts.byID[id]
	if t == nil {
		t = &task{id: id, position: position}
		ts.byID[id], ts.tasks = t, append(ts.tasks, t)
	}
	return t
}

func (t *task) readRow(r *row, created uint64, position int) {
	s := state{
		session: r[colSessionID].String(), parentID: r[colParentTaskID].String(), status: strings.ToLower(r[colStatus].Str),
		prompt: r[colPrompt].String(), result: r[colResult].String(), failure: r[colError].String(),
		ephemeral: r[colIsEphemeral].Bool(), depth: r[colRecursionDepth].Int(), start: created,
		// A failed task has neither of the first two.
		end: cmp.Or(decode.Time(r[colCompletedAt]), decode.Time(r[colCancelledAt]), decode.Time(r[colUpdatedAt])),
	}
	// Rows are updated in place, so a body may hold several versions of one.
	older := s.end < t.end
	if isFinal(s.status) != isFinal(t.status) {
		older = isFinal(t.status)
	}
	if !t.hasRow || !older {
		t.state, t.hasRow, t.position, t.context = s, true, position, r[colContext].Bool()
	}
}

var usageFacts = [...]struct {
	column int
	key    string
}{
	{colModelCalls, "agent_mcp.model_calls"},
	{colToolCallCount, "agent_mcp.tool_calls"},
	{colPeakContext, "agent_mcp.peak_context_tokens"},
	{colPeakContextAt, "agent_mcp.peak_context_call"},
}

func (t *task) readUsage(r *row) {
	u := &usageRow{
		rootID: r[colRootTaskID].String(), agent: r[colAgentName].String(), provider: r[colProviderType].Str,
		model: r[colModel].Str, stopReason: r[colStopReason].Str, hasUncached: r[colUncached].Exists(),
		modelCalls: r[colModelCalls].Int(), maxTokens: r[colMaxTokens].Int(), facts: make(span.Attrs, 0, len(usageFacts)),
	}
	if t.usage != nil && t.usage.modelCalls > u.modelCalls {
		return
	}
	for c, column := range [...]int{
		span.Input: colInputTokens, span.Output: colOutputTokens,
		span.CacheRead: colCacheRead, span.CacheWrite: colCacheCreation, span.Reasoning: colReasoning,
	} {
		decode.SetCount(&u.tokens, span.Counter(c), r[column])
	}
	for _, fact := range usageFacts {
		addCount(&u.facts, fact.key, r[fact.column])
	}
	t.usage = u
}

func addCount(attrs *span.Attrs, key string, value decode.Record) {
	if n, ok := decode.Count(value); ok {
		attrs.Add(key, span.Int(n))
	}
}

// total returns the row's counts with the cache included in the input. Before 2.1.0, when
// responses had no counts, Anthropic's input left the cache out and other providers' cache was recorded as 0.
func (u *usageRow) total(responsesCounted bool) span.Usage {
	total := u.tokens
	if u.hasUncached || responsesCounted {
		return total
	}
	for _, c := range [...]span.Counter{span.CacheRead, span.CacheWrite} {
		switch anthropic := u.provider == "anthropic" || u.provider == "claudecli"; {
		case anthropic && total.Has(span.Input):
			total.Add(span.Input, total.Get(c))
		case !anthropic && total.Get(c) == 0:
			total.Unset(c)
		}
	}
	return total
}
