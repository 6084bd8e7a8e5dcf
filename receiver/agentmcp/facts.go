package agentmcp

import (
	"cmp"

	"tracefixd/receiver/decode"
)

// This file lists what of each type is stored while a task waits.

// heldRows are the rows of one task in one request, and what that request tells of its link.
type heldRows struct {
	*task
	maxEvents int
}

func (h *heldRows) facts(f *decode.Facts) {
	h.task = cmp.Or(h.task, &task{})
	f.Str("id", &h.id)
	decode.Int(f, "max_events", &h.maxEvents)
	decode.Optional(f, "row", &h.row, (*state).facts)
	decode.Optional(f, "usage", &h.usage, (*usageRow).facts)
	decode.List(f, "events", &h.events, (*event).facts)
	h.link.facts(f)
	f.Bool("has_left", &h.hasLeft)
	f.Bool("has_counted_all", &h.hasCountedAll)
}

func (s *state) facts(f *decode.Facts) {
	f.Str("session", &s.session)
	f.Str("parent", &s.parentID)
	f.Str("status", &s.status)
	f.ID("prompt_hash", &s.promptHash)
	f.Content("prompt", &s.prompt)
	f.Content("result", &s.result)
	f.Content("failure", &s.failure)
	f.Bool("context", &s.context)
	f.Bool("ephemeral", &s.ephemeral)
	decode.Int(f, "depth", &s.depth)
	decode.Int(f, "start", &s.start)
	decode.Int(f, "end", &s.end)
}

func (u *usageRow) facts(f *decode.Facts) {
	f.Str("root", &u.rootID)
	f.Str("agent", &u.agent)
	f.Str("provider", &u.provider)
	f.Str("model", &u.model)
	f.Str("stop_reason", &u.stopReason)
	f.Usage(&u.tokens)
	f.Bool("has_uncached", &u.hasUncached)
	f.Bool("running", &u.running)
	decode.Int(f, "model_calls", &u.modelCalls)
	decode.Int(f, "tool_calls", &u.toolCalls)
	decode.Int(f, "max_tokens", &u.maxTokens)
	f.Attrs("attrs", &u.attrs)
}

func (e *event) facts(f *decode.Facts) {
	f.Str("id", &e.id)
	f.Str("kind", &e.kind)
	decode.Int(f, "at", &e.at)
	decode.Int(f, "progress", &e.progress)
	f.Str("tool", &e.tool)
	f.Str("call_id", &e.callID)
	f.Str("stop_reason", &e.stopReason)
	f.Content("text", &e.text)
	f.Bool("is_error", &e.isError)
	f.Usage(&e.tokens)
	f.Attrs("attrs", &e.attrs)
	f.ID("child", &e.child)
	f.ID("prompt_hash", &e.promptHash)
	f.Str("agent", &e.agent)
	f.Bool("is_sent", &e.isSent)
}

func (l *link) facts(f *decode.Facts) {
	f.Str("root", &l.root)
	f.Bool("root_known", &l.rootKnown)
	f.Str("caller_task", &l.callerTask)
	f.ID("caller", &l.caller)
	f.Bool("caller_known", &l.callerKnown)
	f.Str("called_as", &l.calledAs)
}

func (c *child) facts(f *decode.Facts) {
	f.ID("key", &c.key)
	f.ID("prompt_hash", &c.prompt)
	decode.Int(f, "start", &c.start)
}

func (s *sentTask) facts(f *decode.Facts) {
	f.Str("id", &s.id)
	f.Str("root", &s.root)
	f.Bool("root_known", &s.rootKnown)
	f.Bool("final", &s.final)
	decode.List(f, "delegations", &s.delegations, (*delegation).facts)
	decode.Optional(f, "rows", &s.rows, (*heldRows).facts)
}

func (d *delegation) facts(f *decode.Facts) {
	f.ID("call", &d.call)
	f.ID("child", &d.child)
	f.ID("prompt_hash", &d.prompt)
	f.Str("agent", &d.agent)
	decode.Int(f, "start", &d.start)
	decode.Int(f, "end", &d.end)
}
