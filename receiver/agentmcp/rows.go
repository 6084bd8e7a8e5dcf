package agentmcp

import (
	"cmp"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// row has the columns that are read, of all three tables. resume_token is a secret and must never be one.
type row struct {
	ID, TaskID, Type, Payload, CreatedAt                                                decode.Record
	SessionID, ParentTaskID, IsEphemeral, RecursionDepth, Status, Prompt, Result, Error decode.Record
	UpdatedAt, CompletedAt, CancelledAt                                                 decode.Record
	RootTaskID, AgentName, ProviderType, Model, StopReason, MaxTokens, IsComplete       decode.Record
	InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens           decode.Record
	UncachedInputTokens, ReasoningTokens                                                decode.Record
	ToolCallCount, ModelCalls, PeakContextTokens, PeakContextAt                         decode.Record

	// Only a task's reply to its caller has Usage.
	Usage decode.Record
	// These are the sender's. See contextFlag and completeFlag.
	TracefixContext, TracefixComplete decode.Record
}

const (
	// contextFlag marks a task that is there only to give its descendants their trace and parent.
	contextFlag = "tracefix_context"
	// completeFlag marks a task of which the request has all the rows that there are.
	completeFlag = "tracefix_complete"
)

type table uint8

const (
	noTable table = iota
	tasksTable
	eventsTable
	usageTable
)

func (r *row) table() table {
	switch {
	case !r.TaskID.Exists():
		if r.ID.Exists() && r.Status.Exists() && r.CreatedAt.Exists() {
			return tasksTable
		}
	case r.Type.Exists() && (r.CreatedAt.Exists() || r.ID.Exists() || r.Payload.Exists()):
		return eventsTable
	case r.AgentName.Exists() || r.InputTokens.Exists():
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
	// isFinished says that the sender has vouched that no other rows of the task will come.
	isFinished bool
	// hasLeft says that the task's span has been written, and hasCountedAll that it had the total of a usage row.
	hasLeft, hasCountedAll bool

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
	// context and complete are the row's tracefix_context and tracefix_complete.
	context, complete bool
	depth             int64
	start, end        uint64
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
	// isPartial says that the body has other rows too.
	isPartial bool
}

func (ts *tables) read(position int, record decode.Record) {
	var r row
	decode.Fields(record, &r)
	table, id := r.table(), r.TaskID.String()
	if table == noTable {
		ts.refuse(position, &r)
		return
	}
	ts.rows++
	if table == tasksTable {
		id = r.ID.String()
	}
	created := decode.Time(r.CreatedAt)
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
			t.position = position
		}
	default:
		t := ts.task(id, position)
		t.events = append(t.events, readEvent(&r, created, position))
	}
}

func (ts *tables) refuse(position int, r *row) {
	refusal, reason := decode.ErrOtherFormat, "not a row of tasks, task_events or task_usage"
	switch hasTask := r.TaskID.Exists(); {
	case hasTask && r.Type.Exists():
		refusal, reason = errFeed, errFeed.Error()
	case hasTask && (r.Usage.Exists() || r.Status.Exists()):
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
	prompt := r.Prompt.String()
	s := &state{
		session:    r.SessionID.String(),
		parentID:   r.ParentTaskID.String(),
		status:     strings.ToLower(r.Status.Str),
		prompt:     decode.Input.Of(prompt),
		promptHash: decode.HashID(prompt),
		result:     decode.Output.Of(r.Result.String()),
		ephemeral:  r.IsEphemeral.Bool(),
		context:    r.TracefixContext.Bool(),
		complete:   r.TracefixComplete.Bool(),
		depth:      r.RecursionDepth.Int(),
		start:      created,
		// A failed task has neither of the first two.
		end: cmp.Or(decode.Time(r.CompletedAt), decode.Time(r.CancelledAt), decode.Time(r.UpdatedAt)),
	}
	if s.status == failed {
		s.failure = decode.Failure("", r.Error.String())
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
		if row.context != t.row.context {
			newer = t.row.context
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

func readUsage(r *row) *usageRow {
	u := &usageRow{
		rootID:      r.RootTaskID.String(),
		agent:       r.AgentName.String(),
		provider:    r.ProviderType.Str,
		model:       r.Model.Str,
		stopReason:  r.StopReason.Str,
		hasUncached: r.UncachedInputTokens.Exists(),
		running:     r.IsComplete.Exists() && !r.IsComplete.Bool(),
		modelCalls:  r.ModelCalls.Int(),
		toolCalls:   r.ToolCallCount.Int(),
		maxTokens:   r.MaxTokens.Int(),
	}
	addCount(&u.attrs, "agent_mcp.model_calls", r.ModelCalls)
	addCount(&u.attrs, "agent_mcp.tool_calls", r.ToolCallCount)
	addCount(&u.attrs, "agent_mcp.peak_context_tokens", r.PeakContextTokens)
	addCount(&u.attrs, "agent_mcp.peak_context_call", r.PeakContextAt)
	u.tokens = decode.ReadUsage(
		r.InputTokens, r.OutputTokens, r.CacheReadInputTokens, r.CacheCreationInputTokens, r.ReasoningTokens)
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
	anthropic := u.provider == "anthropic" || u.provider == "claudecli"
	for _, c := range [...]span.Counter{span.CacheRead, span.CacheWrite} {
		switch {
		case anthropic && total.Has(span.Input):
			total.Add(span.Input, total.Get(c))
		case !anthropic && total.Get(c) == 0:
			total.Unset(c)
		}
	}
	return total
}
