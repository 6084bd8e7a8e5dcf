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
	colIsComplete
	colContext
	colExported
	colUsage
)

var columnNames = [...]string{
	"id", "task_id", "type", "payload", "created_at",
	"session_id", "parent_task_id", "is_ephemeral", "recursion_depth", "status", "prompt", "result", "error",
	"updated_at", "completed_at", "cancelled_at",
	"root_task_id", "agent_name", "provider_type", "model", "input_tokens", "output_tokens", "tool_call_count",
	"model_calls", "stop_reason", "max_tokens", "cache_read_input_tokens", "cache_creation_input_tokens",
	"uncached_input_tokens", "reasoning_tokens", "peak_context_tokens", "peak_context_at", "is_complete",
	"tracefix_context",  // not agent-mcp's: this task is there only to place its descendants
	"tracefix_complete", // nor is this: the request has all the rows of this task that there are
	"usage",             // only a task's reply has it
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

// task is what the rows at hand say about one task.
type task struct {
	id string
	// key is the hash of id, and the id of the task's span.
	key      span.ID
	position int
	// context and exported are the row's tracefix_context and tracefix_complete.
	context, exported bool

	row    *state
	usage  *usageRow
	events []*event

	// state and calls are worked out by pairEvents, and link by linkAll.
	state
	calls []*call
	link
}

func keyOf(taskID string) span.ID { return decode.HashID(taskID) }

// state comes from the task's row, or without one from its events.
type state struct {
	session, parentID, status string
	prompt, result, failure   decode.Content
	promptHash                span.ID
	ephemeral                 bool
	depth                     int64
	start, end                uint64
}

type usageRow struct {
	rootID, agent, provider, model, stopReason string
	tokens                                     span.Usage
	// hasUncached marks a row of 2.1.0 or later, whose input includes the cache.
	hasUncached bool
	// running marks a version of the row from before the task's end.
	running                          bool
	modelCalls, toolCalls, maxTokens int64
	attrs                            span.Attrs
}

// tables collects the rows of one body by task.
type tables struct {
	sink    decode.Sink
	tasks   []*task
	byKey   map[span.ID]*task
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
		ts.task(id, position).addUsage(readUsage(&r))
	case created == 0:
		ts.sink.Reject(position, "created_at is missing or not a time")
	case table == tasksTable:
		t := ts.task(id, position)
		if t.addRow(readState(&r, created)) {
			t.position, t.context, t.exported = position, r[colContext].Bool(), r[colExported].Bool()
		}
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
	key := keyOf(id)
	t := ts.byKey[key]
	if t == nil {
		if ts.byKey == nil {
			ts.byKey = map[span.ID]*task{}
		}
		t = &task{id: id, key: key, position: position}
		ts.byKey[key] = t
		ts.tasks = append(ts.tasks, t)
	}
	return t
}

func readState(r *row, created uint64) *state {
	prompt := r[colPrompt].String()
	s := &state{
		session:    r[colSessionID].String(),
		parentID:   r[colParentTaskID].String(),
		status:     strings.ToLower(r[colStatus].Str),
		prompt:     decode.Input.Of(prompt),
		promptHash: decode.HashID(prompt),
		result:     decode.Output.Of(r[colResult].String()),
		ephemeral:  r[colIsEphemeral].Bool(),
		depth:      r[colRecursionDepth].Int(),
		start:      created,
		// A failed task has neither of the first two.
		end: cmp.Or(decode.Time(r[colCompletedAt]), decode.Time(r[colCancelledAt]), decode.Time(r[colUpdatedAt])),
	}
	if s.status == failed {
		s.failure = decode.Failure("", r[colError].String())
	}
	return s
}

// addRow keeps the newer version, since rows are updated in place. It reports whether that is row, which may be nil.
func (t *task) addRow(row *state) bool {
	newer := row != nil
	if newer && t.row != nil {
		newer = row.end >= t.row.end
		if isFinal(row.status) != isFinal(t.row.status) {
			newer = isFinal(row.status)
		}
	}
	if newer {
		t.row = row
	}
	return newer
}

// addUsage keeps the newer version. u may be nil.
func (t *task) addUsage(u *usageRow) {
	switch old := t.usage; {
	case u == nil:
	case old == nil, u.modelCalls > old.modelCalls, u.modelCalls == old.modelCalls && (old.running || !u.running):
		t.usage = u
	}
}

var usageAttrs = [...]struct {
	column int
	key    string
}{
	{colModelCalls, "agent_mcp.model_calls"},
	{colToolCallCount, "agent_mcp.tool_calls"},
	{colPeakContext, "agent_mcp.peak_context_tokens"},
	{colPeakContextAt, "agent_mcp.peak_context_call"},
}

func readUsage(r *row) *usageRow {
	u := &usageRow{
		rootID:      r[colRootTaskID].String(),
		agent:       r[colAgentName].String(),
		provider:    r[colProviderType].Str,
		model:       r[colModel].Str,
		stopReason:  r[colStopReason].Str,
		hasUncached: r[colUncached].Exists(),
		running:     r[colIsComplete].Exists() && !r[colIsComplete].Bool(),
		modelCalls:  r[colModelCalls].Int(),
		toolCalls:   r[colToolCallCount].Int(),
		maxTokens:   r[colMaxTokens].Int(),
	}
	for c, column := range [...]int{
		span.Input: colInputTokens, span.Output: colOutputTokens,
		span.CacheRead: colCacheRead, span.CacheWrite: colCacheCreation, span.Reasoning: colReasoning,
	} {
		decode.SetCount(&u.tokens, span.Counter(c), r[column])
	}
	for _, attr := range usageAttrs {
		addCount(&u.attrs, attr.key, r[attr.column])
	}
	return u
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
