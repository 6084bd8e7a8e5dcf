package codingagents

import (
	"cmp"
	"strings"

	"tracefixd/span"
)

const qwenScope = "qwen-code"

// Qwen Code's events descend from Gemini CLI's, but its output includes thoughts. Its spans follow the conventions.
var qwenCode = product{
	name:      "qwen-code",
	ownsLog:   func(scope, event string) bool { return scope == qwenScope || strings.HasPrefix(event, "qwen-code.") },
	ownsSpans: func(origin *span.Origin) bool { return origin.Scope == qwenScope },
	readLog:   readQwenLog,
	readSpan:  readQwenSpan,
	keepsIDs:  true,
}

func readQwenLog(r *record) {
	r.session = cmp.Or(r.text("session.id"), r.origin.Resource.Str("session.id"))
	name := strings.TrimPrefix(r.name, "qwen-code.")
	var e *event
	switch name {
	case "user_prompt":
		e = r.prompt(logStart)
		e.id = hashOf(r.text("prompt_id"))
	case "api_request", "api_response", "api_error":
		e = geminiModelCall(r, name)
		r.copyText(e, keyProvider, "auth_type")
		r.copyText(e, keyAgentName, "subagent_name")
	case "tool_call":
		e = geminiTool(r)
		markQwenSpawn(e, r.text("function_name"), r.text("call_id"))
	case "session.end", "conversation_finished":
		r.endTurn()
		return
	default:
		return
	}
	readPromptID(r, e, r.text("prompt_id"))
	r.hold(e, r.text("function_args"))
}

// markQwenSpawn relies on a subagent's id ending in that of its tool call.
func markQwenSpawn(e *event, tool, callID string) {
	if tool == "agent" || tool == "task" {
		e.traits, e.related = e.traits|spawns, callID
	}
}

func readQwenSpan(r *record, s *span.Span) {
	r.session = cmp.Or(r.text("session.id"), r.text(keyConversation))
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
		e.key = hashOf(r.text("gen_ai.request.model"))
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
	r.holdOwn(e, e.is(endsTurn))
}
