package codingagents

import (
	"cmp"
	"regexp"
	"strings"

	"tracefixd/span"
)

const qwenScope, fetchScope = "qwen-code", "@opentelemetry/instrumentation-undici"

// Qwen Code's events descend from Gemini CLI's, but its output includes thoughts. Its spans follow the conventions.
var qwenCode = product{
	name:    "qwen-code",
	ownsLog: func(scope, event string) bool { return scope == qwenScope || strings.HasPrefix(event, "qwen-code.") },
	ownsSpans: func(origin *span.Origin) bool {
		return origin.Scope == qwenScope || origin.Scope == fetchScope && origin.Resource.Str("service.name") == qwenScope
	},
	readLog:  readQwenLog,
	readSpan: readQwenSpan,
	keepsIDs: true,
}

func readQwenLog(r *record) {
	name := strings.TrimPrefix(r.name, "qwen-code.")
	e := geminiEvent(r, name)
	switch {
	case e == nil:
		return
	case e.kind == kindRun:
		e.id = hashOf(r.text("prompt_id"))
	case e.kind == kindModel:
		r.copyText(e, keyProvider, "auth_type")
		r.copyText(e, keyAgentName, "subagent_name")
	default:
		markQwenSpawn(e, r.text("function_name"), r.text("call_id"))
	}
	r.hold(e, r.text("function_args"))
}

// markQwenSpawn relies on a subagent's id ending in that of its tool call.
func markQwenSpawn(e *event, tool, callID string) {
	if tool == "agent" || tool == "task" {
		e.traits, e.related = e.traits|spawns, callID
	}
}

// readQwenFetch is for the attempts that the model's client repeats by itself, of which nothing else tells.
func readQwenFetch(r *record, s *span.Span) {
	status, _ := r.number(keyHTTPStatus)
	if status < 400 && s.Status != span.StatusError || r.text("http.request.method") != "POST" || !modelPath.MatchString(r.text("url.path")) {
		r.sink.Span(r.position, s)
		return
	}
	r.hold(&event{
		kind: kindModel, source: spanEnd, traits: keepsIDs | isAttempt, id: s.ID, span: s.ID, key: s.Parent,
		start: min(cmp.Or(s.Start, r.time), r.time), end: r.time, part: s,
	})
}

var modelPath = regexp.MustCompile(`(/completions|/responses|/messages|[gG]enerateContent)$`)

func readQwenSpan(r *record, s *span.Span) {
	if r.origin.Scope == fetchScope {
		readQwenFetch(r, s)
		return
	}
	r.session = cmp.Or(r.text("session.id"), r.text(span.KeyConversation))
	promptID := r.text("qwen-code.prompt_id")
	var e *event
	switch strings.TrimPrefix(s.Name, "qwen-code.") {
	case "interaction":
		e = r.spanEvent(kindRun, s, r.product.name)
		e.id, e.traits = hashOf(promptID), e.traits|endsTurn
	case "subagent":
		e = r.spanEvent(kindRun, s, "")
		e.agent = cmp.Or(r.text("qwen-code.subagent.id"), s.ID.String())
	case "llm_request":
		e = r.spanEvent(kindModel, s, "")
		e.key = hashOf(r.text(keyModel))
	case "tool":
		e = r.spanEvent(kindTool, s, "")
		e.id, e.key, e.traits = hashOf(r.text(keyCallID)), hashOf(r.text("gen_ai.tool.name")), e.traits|lacksAgent
		markQwenSpawn(e, r.text("gen_ai.tool.name"), r.text(keyCallID))
	default:
		// Its tool reports the one. The other is how a hook fails that is not configured.
		if s.Name == "qwen-code.tool.execution" || strings.HasPrefix(s.StatusMessage, "hook runner returned no output") {
			excuse(s)
		}
		s.Attrs.Delete("gen_ai.tool.name")
		r.step(s)
		return
	}
	readPromptID(r, e, promptID)
	if e.kind == kindModel {
		r.sightCall(e, r.text(keyModel))
	}
	r.holdOwn(e)
}
