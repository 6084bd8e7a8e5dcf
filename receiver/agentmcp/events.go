package agentmcp

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// The event types that are read.
const (
	modelRequest     = "MODEL_REQUEST"
	modelResponse    = "MODEL_RESPONSE"
	toolCall         = "TOOL_CALL"
	toolResult       = "TOOL_RESULT"
	contextCompacted = "CONTEXT_COMPACTED"
	taskCompleted    = "TASK_COMPLETED"
	taskFailed       = "TASK_FAILED"
	taskCancelled    = "TASK_CANCELLED"
)

func isLastEvent(kind string) bool {
	return kind == taskCompleted || kind == taskFailed || kind == taskCancelled
}

// delegationTool starts a task.
const delegationTool = "agent-mcp__task"

// humanInput is logged once, when the wait for the answer is over.
const humanInput = "request_human_input"

// payload has the fields that are read. resumeToken is a secret and must never be one.
type payload struct {
	Tool, CallID, Arguments, Result, Error, IsError, StopReason                                decode.Record
	MessageCount, ToolCount, MessagesBefore, MessagesAfter                                     decode.Record
	InputTokens, OutputTokens, CacheReadTokens, CacheCreationTokens, ReasoningTokens, RawUsage decode.Record
}

// maxEventAttrs is how many attributes readEvent can find.
const maxEventAttrs = 4

type event struct {
	id, kind string
	at       uint64
	position int
	// progress grows from one turn to the next, and orders events of one millisecond.
	progress                 int64
	tool, callID, stopReason string
	// text is the content: arguments, a result or an error.
	text    decode.Content
	isError bool
	tokens  span.Usage
	attrs   span.Attrs
	// promptHash and agent are from the arguments of a delegation, and child is the key of the task that its result names.
	promptHash, child span.ID
	agent             string
	// isSent says that the event has gone into the span of a call.
	isSent bool
}

func readEvent(r *row, at uint64, position int) *event {
	object := r.Payload
	if object.Type == gjson.String {
		object = gjson.Parse(object.Str)
	}
	var p payload
	decode.Fields(object, &p)
	e := &event{
		id: r.ID.String(), kind: strings.ToUpper(r.Type.Str), at: at, position: position,
		progress: p.MessageCount.Int() + p.InputTokens.Int(),
		tool:     p.Tool.Str, callID: p.CallID.String(), stopReason: p.StopReason.Str,
		isError: p.IsError.Bool(),
	}
	e.readText(cmp.Or(p.Arguments.String(), p.Result.String(), p.Error.String()))
	if e.id == "" {
		e.id = decode.HashID(e.kind, strconv.FormatUint(at, 10), e.callID, strconv.FormatInt(e.progress, 10)).String()
	}
	addCount(&e.attrs, "agent_mcp.message_count", p.MessageCount)
	addCount(&e.attrs, "agent_mcp.tool_count", p.ToolCount)
	addCount(&e.attrs, "agent_mcp.messages_before", p.MessagesBefore)
	addCount(&e.attrs, "agent_mcp.messages_after", p.MessagesAfter)
	if e.kind == modelResponse {
		if !p.ReasoningTokens.Exists() { // before 2.2.1 only the provider's own object has it
			p.ReasoningTokens = p.RawUsage.Get("*_tokens_details.reasoning_tokens")
		}
		e.tokens = decode.ReadUsage(p.InputTokens, p.OutputTokens, p.CacheReadTokens, p.CacheCreationTokens, p.ReasoningTokens)
	}
	return e
}

func (e *event) readText(text string) {
	switch {
	case e.kind == toolCall:
		e.text = decode.Arguments.Of(text)
	case e.kind == taskFailed:
		e.text = decode.Failure("", text)
	case e.kind == toolResult && e.isError:
		e.text = decode.Failure("tool_error", text)
	case e.kind == toolResult:
		e.text = decode.Result.Of(text)
	case e.kind == taskCompleted:
		e.text = decode.Output.Of(text)
	}
	// The text is cut, so often not valid JSON; gjson reads up to the field.
	switch {
	case e.kind == toolCall && e.tool == delegationTool:
		e.promptHash = decode.HashID(gjson.Get(text, "prompt").Str)
		if name := gjson.Get(text, "agent_name").Str; isName(name) {
			e.agent = name
		}
	case e.kind == toolResult && (e.tool == delegationTool || e.tool == ""):
		if id := gjson.Get(text, "task_id").Str; id != "" {
			e.child = keyOf(id)
		}
	}
}

// isName keeps prose out: an agent's name in a call's arguments is whatever the model wrote.
func isName(text string) bool {
	const longest, mostWords = 128, 3
	return len(text) <= longest && len(strings.Fields(text)) <= mostWords
}

// call is a model or tool call. One of its events may be missing.
type call struct {
	id          span.ID
	open, close *event
	start, end  uint64 // end is 0 while nothing has ended the call
	// guessed says that the events left a time in doubt.
	guessed bool
}

func (c *call) first() *event { return cmp.Or(c.open, c.close) }

func (c *call) last() *event { return cmp.Or(c.close, c.open) }

func (c *call) isModel() bool {
	return c.first().kind == modelRequest || c.first().kind == modelResponse
}

// pairEvents fills t.calls and t.state.
// Events have no sequence number, so the order of the rows must not matter.
func (t *task) pairEvents() {
	slices.SortStableFunc(t.events, func(a, b *event) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(closing(a.kind), closing(b.kind)),
			cmp.Compare(a.progress, b.progress), strings.Compare(a.id, b.id))
	})
	t.events = slices.CompactFunc(t.events, func(a, b *event) bool { return a.id == b.id })
	var requests openCalls
	tools := map[string]openCalls{}
	if t.row != nil {
		t.state = *t.row
	}
	waitingSince := t.start
	for _, e := range t.events {
		switch {
		case e.kind == modelRequest:
			requests = requests.with(t.begin(e))
		case e.kind == modelResponse:
			requests = t.finish(requests, e)
			waitingSince = e.at
		case e.kind == toolCall && e.tool == humanInput:
			c := t.begin(e)
			c.start, c.end, c.close = cmp.Or(waitingSince, e.at), e.at, e
			waitingSince = e.at
		case e.kind == toolCall:
			tools[e.callID] = tools[e.callID].with(t.begin(e))
		case e.kind == toolResult:
			tools[e.callID] = t.finish(tools[e.callID], e)
		}
	}
	if t.row == nil {
		t.stateFromEvents()
	}
}

// closing orders the events of one millisecond: all that open a call come before all that close one.
func closing(kind string) int {
	if kind == modelResponse || kind == toolResult {
		return 1
	}
	return 0
}

// openCalls are calls that the same event could close, oldest first.
type openCalls struct {
	earlier, now []*call
	// mixed says that a result has been given to one of several.
	mixed bool
}

func (o openCalls) at(now uint64) openCalls {
	if len(o.now) > 0 && o.now[0].start < now {
		o.earlier, o.now = append(o.earlier, o.now...), o.now[:0]
	}
	return o
}

func (o openCalls) with(c *call) openCalls {
	o = o.at(c.start)
	o.now = append(o.now, c)
	return o
}

func (t *task) begin(e *event) *call {
	c := &call{id: decode.HashID(t.id, e.id), open: e, start: e.at}
	t.calls = append(t.calls, c)
	return c
}

// finish closes the latest call begun before e's millisecond, or else the first begun in it.
func (t *task) finish(open openCalls, e *event) openCalls {
	open = open.at(e.at)
	rivals := len(open.earlier) + len(open.now) - 1
	var c *call
	switch last := len(open.earlier) - 1; {
	case last >= 0:
		c, open.earlier = open.earlier[last], open.earlier[:last]
	case len(open.now) > 0:
		c, open.now = open.now[0], open.now[1:]
	default:
		c = t.begin(e)
		c.open = nil
	}
	c.close, c.end = e, e.at
	c.guessed = c.open == nil || e.kind == toolResult && (rivals > 0 || open.mixed)
	open.mixed = rivals > 0
	return open
}

func (t *task) stateFromEvents() {
	for _, e := range t.events {
		t.start = cmp.Or(t.start, e.at)
		switch e.kind {
		case taskCompleted:
			t.status, t.end, t.result = completed, e.at, e.text
		case taskFailed:
			t.status, t.end, t.failure = failed, e.at, e.text
		case taskCancelled:
			t.status, t.end = cancelled, e.at
		}
	}
}
