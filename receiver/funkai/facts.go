package funkai

import "tracefixd/receiver/decode"

// This file lists what of each type is stored while a run waits.

// The keys that are also read or written alone.
const (
	factRunID      = "run"
	factLoneResult = "lone_result"
	factHasHooks   = "has_hooks"
)

func (rec *record) facts(f *decode.Facts) {
	decode.Int(f, "kind", &rec.kind)
	rec.envelope.facts(f)
	decode.Optional(f, "result", &rec.result, (*result).facts)
	decode.List(f, "hooks", &rec.hooks, (*hook).facts)
	decode.List(f, "usage", &rec.usage, (*call).facts)
	f.Str("service", &rec.service)
	decode.Int(f, "received", &rec.received)
	f.Bool("completes", &rec.completes)
	f.Bool(factLoneResult, &rec.isLoneResult)
}

func (e *envelope) facts(f *decode.Facts) {
	f.Str(factRunID, &e.runID)
	f.Str("flow", &e.flow)
	f.Str("traceparent", &e.traceparent)
	decode.Int(f, "start", &e.start)
	decode.Int(f, "end", &e.end)
}

func (res *result) facts(f *decode.Facts) {
	f.ID("digest", &res.digest)
	decode.Int(f, "received", &res.received)
	decode.Int(f, "duration", &res.duration)
	f.Content("failure", &res.failure)
	f.Content("input", &res.input)
	f.Content("output", &res.output)
	f.Bytes("input_hash", res.inputHash[:])
	decode.List(f, "steps", &res.steps, (*node).facts)
}

// facts are those that a record gives a node.
func (n *node) facts(f *decode.Facts) {
	decode.Int(f, "kind", &n.kind)
	decode.Int(f, "parent", &n.parentNumber)
	f.Str("name", &n.name)
	f.Str("type", &n.stepType)
	decode.Int(f, "start", &n.start)
	decode.Int(f, "end", &n.end)
	decode.Int(f, "repairs", &n.repairs)
	f.Content("failure", &n.failure)
	f.Content("input", &n.input)
	f.Content("output", &n.output)
	f.Str("finish_reason", &n.finishReason)
	f.Usage(&n.usage)
	decode.List(f, "tools", &n.tools, (*node).facts)
	f.Str("call_id", &n.toolCallID)
	decode.Int(f, "turn", &n.turn)
}

func (h *hook) facts(f *decode.Facts) {
	f.ID("digest", &h.digest)
	decode.Int(f, "at", &h.at)
	decode.Optional(f, "call", &h.call, (*call).facts)
	f.Bool("finish", &h.finish)
	decode.Int(f, "index", &h.index)
	f.Str("step", &h.step)
	f.Str("type", &h.stepType)
	decode.Int(f, "duration", &h.duration)
	decode.Optional(f, "returned", &h.returned, (*node).facts)
	decode.List(f, "branches", &h.branches, func(index *int64, f *decode.Facts) { decode.Int(f, "index", index) })
}

func (c *call) facts(f *decode.Facts) {
	f.ID("digest", &c.digest)
	f.Str("agent", &c.agent)
	f.Str("model", &c.model)
	f.Str("workflow", &c.workflow)
	f.Str("step", &c.step)
	f.Usage(&c.usage)
	decode.Int(f, "at", &c.at)
	decode.Int(f, "turn", &c.turn)
	decode.List(f, "tools", &c.tools, func(name *string, f *decode.Facts) { f.Str("name", name) })
}

func (s *sentRun) facts(f *decode.Facts) {
	f.Bytes("trace", s.trace[:])
	f.Str("trace_text", &s.traceText)
	f.Bytes("seed", s.seed[:])
	f.Bool(factHasHooks, &s.hasHooks)
	f.IDs("keys", &s.keys)
	f.IDs("failed", &s.failed)
	f.Usage(&s.counted)
	f.IDs("totals", &s.totals)
	decode.Int(f, "start", &s.start)
	decode.Int(f, "end", &s.end)
	decode.Int(f, "until", &s.until)
	f.Bool("elsewhere", &s.isElsewhere)
	f.Attrs("records", &s.records)
}
