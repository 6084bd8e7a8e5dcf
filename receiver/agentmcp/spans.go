package agentmcp

import (
	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// writer gives the sink the spans of one task after another.
type writer struct {
	sink      decode.Sink
	origin    *span.Origin
	maxEvents int

	span  span.Span
	trace span.TraceID
	agent string
	usage *usageRow
}

// task writes what is final and has not been written: of a task that still runs, the calls that have ended.
func (w *writer) task(t *task) {
	switch {
	case t.context:
		return
	case t.row == nil && len(t.events) == 0:
		w.sink.Reject(t.position, "a task_usage row needs its task's row or events")
		return
	case t.root == "":
		w.sink.Reject(t.position, "the task's root is unknown: it needs its task_usage row or its ancestors' rows")
		return
	}
	w.trace, w.agent, w.usage = decode.TraceID(t.root), t.agent(), t.usage
	if w.usage == nil {
		w.usage = &usageRow{}
	}
	t.endOpenCalls()
	var counted span.Usage
	for _, c := range t.calls {
		if c.end != 0 && !c.last().isSent {
			w.call(t, c)
		}
		if c.last().isSent {
			counted.AddAll(&c.last().tokens)
		}
	}
	switch {
	case t.hasLeft:
	case isFinal(t.status):
		w.agentRun(t, &counted)
		t.hasLeft, t.hasCountedAll = true, t.usage != nil
	default:
		w.sink.Reject(t.position, "the task has not ended, so only its ended calls were taken")
	}
}

func (w *writer) call(t *task, c *call) {
	s := w.begin(t, c.id, c.start, c.end)
	s.Parent = t.key
	if c.first().isSent { // as unfinished
		s.ID, s.Parent = decode.HashID(t.id, c.close.id), c.id
	}
	if c.guessed {
		s.Repairs |= span.RepairTime
	}
	if c.isModel() {
		w.modelCall(t, c)
	} else {
		w.toolCall(c)
	}
	if t.hasCountedAll {
		s.Tokens = span.Tokens{}
	}
	w.sink.Span(c.first().position, s)
	c.first().isSent, c.last().isSent = true, true
}

// endOpenCalls ends a request without a response at the next request, and every open call with its task.
func (t *task) endOpenCalls() {
	var request *call
	for _, c := range t.calls {
		if c.isModel() {
			if request != nil && request.end == 0 {
				request.end = c.start
			}
			request = c
		}
	}
	if !isFinal(t.status) {
		return
	}
	if t.end == 0 && len(t.events) > 0 {
		t.end = t.events[len(t.events)-1].at
	}
	for _, c := range t.calls {
		if c.end == 0 {
			c.end = max(t.end, c.start)
		}
	}
}

func (w *writer) begin(t *task, id span.ID, start, end uint64) *span.Span {
	s := &w.span
	s.Reset()
	s.Origin, s.TraceID, s.TraceText, s.ID, s.Start, s.End = w.origin, w.trace, t.root, id, start, end
	s.Attrs.AddStr(span.KeyConversation, t.session)
	return s
}

func (w *writer) modelCall(t *task, c *call) {
	s := &w.span
	decode.Chat.Describe(s, w.usage.model)
	s.Attrs.AddStr("gen_ai.provider.name", w.usage.provider)
	s.Attrs.AddStr("gen_ai.agent.name", w.agent)
	if w.usage.maxTokens > 0 {
		s.Attrs.Add("gen_ai.request.max_tokens", span.Int(w.usage.maxTokens))
	}
	s.Attrs = append(s.Attrs, c.first().attrs...)
	switch {
	case c.close != nil:
		s.Tokens = decode.CallTokens(&c.close.tokens, c.id)
		if reason := c.close.stopReason; reason != "" {
			if reason == completed {
				reason = "stop"
			}
			s.Attrs.Add("gen_ai.response.finish_reasons", span.Strings(reason))
		}
	case t.status == failed && c.end >= t.end:
		t.failure.AddTo(s)
	default:
		decode.MarkUnfinished(s)
	}
}

func (w *writer) toolCall(c *call) {
	s := &w.span
	decode.ExecuteTool.Describe(s, c.first().tool)
	s.Attrs.AddStr("gen_ai.tool.call.id", c.first().callID)
	s.Attrs.AddStr("gen_ai.agent.name", w.agent)
	if c.open != nil {
		c.open.text.AddTo(s)
	}
	switch {
	case c.close == nil:
		decode.MarkUnfinished(s)
	case c.close != c.open:
		c.close.text.AddTo(s)
	}
}

func (w *writer) agentRun(t *task, counted *span.Usage) {
	s := w.begin(t, t.key, t.start, t.end)
	s.Parent, s.Repairs = t.parentSpan()
	decode.InvokeAgent.Describe(s, w.agent)
	s.Attrs.AddStr("gen_ai.request.model", w.usage.model)
	s.Attrs.AddStr("gen_ai.provider.name", w.usage.provider)
	s.Attrs.AddStr("agent_mcp.task.id", t.id)
	s.Attrs.AddStr("agent_mcp.task.status", t.status)
	if t.row != nil {
		s.Attrs.Add("agent_mcp.task.depth", span.Int(t.depth))
		s.Attrs.Add("agent_mcp.task.ephemeral", span.Bool(t.ephemeral))
	} else {
		s.Repairs |= span.RepairTime // no event marks a task's start
	}
	s.Attrs.AddStr("agent_mcp.worst_stop_reason", w.usage.stopReason)
	s.Attrs = append(s.Attrs, w.usage.attrs...)
	t.prompt.AddTo(s)
	t.result.AddTo(s)
	t.failure.AddTo(s)
	total := w.usage.total(counted.Reported != 0)
	s.Tokens = decode.OwnTokens(&total, counted)
	if t.end > t.start+uint64(assemble.Week) && (w.usage.hasUncached || counted.Reported != 0) {
		s.Tokens = span.Tokens{} // the calls that are not here may have left, and been forgotten
	}
	for _, e := range t.events {
		switch {
		case e.kind != contextCompacted:
		case len(s.Events)*(1+maxEventAttrs) < w.maxEvents:
			s.Events = append(s.Events, span.Event{Time: e.at, Name: "agent_mcp.context_compacted", Attrs: e.attrs})
		default:
			s.DroppedEvents++
		}
	}
	w.sink.Span(t.position, s)
}
