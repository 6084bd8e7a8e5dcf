package codingagents

import (
	"cmp"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

// opencode's logs are debugging lines. Its model calls are the Vercel AI SDK's spans, where those are switched on.
// A server has all its turns in one trace, and a subagent has a session of its own.
var opencode = product{
	name:      "opencode",
	ownsSpans: func(origin *span.Origin) bool { return origin.Scope == "opencode" },
	readSpan:  readOpencodeSpan,
}

func readOpencodeSpan(r *record, s *span.Span) {
	r.session = cmp.Or(r.text("session.id"), r.text("ai.telemetry.metadata.sessionId"))
	operation := r.text("ai.operationId")
	for _, key := range [...]string{"ai.telemetry.functionId", "ai.telemetry.metadata.userId"} { // no agent, and a login name
		s.Attrs.Delete(key)
	}
	r.attrs = s.Attrs
	switch {
	case s.Name == "SessionPrompt.prompt": // which seldom names its session
		e := r.spanEvent(kindRun, s, "")
		e.traits = endsTurn
		r.hold(e)
	case r.session != "" && (operation == "ai.streamText.doStream" || operation == "ai.generateText.doGenerate"):
		r.sight(kindRun)
		r.hold(r.spanEvent(kindModel, s, ""))
	case r.session != "" && operation == "ai.toolCall":
		readOpencodeTool(r, s)
	case r.session != "" && s.Name == "Tool.execute": // the same call, also without the SDK's spans
		r.sight(kindRun)
		name, id := r.text("tool.name"), r.text("tool.call_id")
		e := r.spanEvent(kindTool, s, name)
		e.source, e.id, e.traits = spanStart, hashOf(id), isComplete
		s.Attrs.AddStr(keyCallID, id)
		r.hold(e)
	case operation == "ai.streamText" || operation == "ai.generateText": // it repeats its call
		r.bareStep(s)
	case operation != "":
		r.sink.Span(r.position, s)
	default:
		excuse(s) // an error marks each span that it passes, even one that opencode goes on to handle
		r.step(s)
	}
}

func readOpencodeTool(r *record, s *span.Span) {
	name, metadata := r.text("ai.toolCall.name"), gjson.Get(r.text("ai.toolCall.result"), "metadata")
	e := r.spanEvent(kindTool, s, "")
	e.id = hashOf(r.text("ai.toolCall.id"))
	if code := metadata.Get("exit"); code.Type == gjson.Number {
		e.exit(code.Int())
	}
	if name == "task" {
		e.traits, e.related = spawns, metadata.Get("sessionId").Str
	}
	r.hold(e)
	r.link(r.session, e.related)
}
