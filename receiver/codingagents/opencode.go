package codingagents

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// opencode's logs are debugging lines, of which a few tell of turns and calls, without tokens. Those are in the Vercel
// AI SDK's spans, where they are switched on. A server has all its turns in one trace, and a subagent a session of its own.
var opencode = product{
	name: "opencode",
	ownsLog: func(scope, event string) bool {
		lines := []string{"created", "loop", "exiting loop", "stream", "llm runtime selected", "stream error", "evaluated"}
		return scope == "opencode" && slices.Contains(lines, event)
	},
	ownsSpans: func(origin *span.Origin) bool { return origin.Scope == "opencode" },
	readLog:   readOpencodeLine,
	readSpan:  readOpencodeSpan,
	logsLines: true,
}

func readOpencodeLine(r *record) {
	field := func(key string) string { return gjson.Get(r.fields, gjson.Escape(key)).String() }
	r.session = field("session.id")
	about := r.newEvent(kindModel, note, "")
	about.mark(isUtility, field("small") == "true")
	switch {
	case r.name == "created":
		r.link(gjson.Get(r.fields, "parentID").Str, field("id"))
	case r.name == "loop" && field("step") == "0":
		r.sight(kindRun)
		r.hold(r.newEvent(kindRun, logStart, ""))
	case r.name == "stream": // the next line in its span is closer to the request, but names no session
		r.sight(kindModel)
		if about.is(isUtility) {
			about.span = r.span
			about.part.Attrs.AddStr(keyPurpose, field("agent"))
			r.hold(about)
		}
	case r.name == "llm runtime selected":
		e := r.newEvent(kindModel, logStart, field("llm.model"))
		e.key, e.span = r.span, r.span
		e.part.Attrs.AddStr(keyProvider, field("llm.provider"))
		r.hold(e)
	case r.name == "evaluated":
		readOpencodePermission(r, field("permission"))
	default: // the call in progress is over, with its tools
		about.traits |= lacksStart | isComplete
		if r.name == "stream error" {
			about.fail("", "")
		}
		r.hold(about)
		if r.name == "exiting loop" {
			r.sight(kindRun)
			r.endTurn()
		}
	}
}

// readOpencodePermission is for a tool whose span is lost. Each call asks in a fiber of its own, once or more.
func readOpencodePermission(r *record, permission string) {
	if permission == "external_directory" || permission == "doom_loop" { // no tools
		return
	}
	e := r.newEvent(kindTool, note, permission)
	e.traits, e.id, e.key = isGuess, decode.HashID(r.origin.Resource.Str("service.instance.id"), r.text("fiberId")), hashOf(permission)
	r.hold(e)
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
		e.mark(spawns, name == "task")
		s.Attrs.AddStr(keyCallID, id)
		r.hold(e)
	case operation == "ai.streamText" || operation == "ai.generateText": // it repeats its call
		r.bareStep(s)
	case operation != "":
		r.sink.Span(r.position, s)
	default:
		if s.Status == span.StatusError && isOpencodeExcused(s) {
			excuse(s)
		}
		r.step(s)
	}
}

// isOpencodeExcused reports whether the error of a step is none, or is that of the tool call around it.
// An error marks each span that it passes, and opencode looks for a file by reading it.
func isOpencodeExcused(s *span.Span) bool {
	owner, _, _ := strings.Cut(s.Name, ".")
	return owner == "FileSystem" && strings.HasPrefix(s.StatusMessage, "NotFound") ||
		strings.HasPrefix(s.StatusMessage, "All fibers interrupted") ||
		strings.HasSuffix(owner, "Tool") || owner == "Permission" || owner == "Question"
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
