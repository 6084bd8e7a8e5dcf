package codingagents

import (
	"cmp"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const claudePrefix, claudeScope = "claude_code.", "com.anthropic.claude_code"

// Claude Code's events and spans have the ids of their calls. This follows its documentation, not a recording.
var claudeCode = product{
	name: "claude-code",
	ownsLog: func(scope, event string) bool {
		return strings.HasPrefix(scope, claudeScope) || strings.HasPrefix(event, claudePrefix)
	},
	ownsSpans: func(origin *span.Origin) bool { return strings.HasPrefix(origin.Scope, claudeScope) },
	readLog:   readClaudeLog,
	readSpan:  readClaudeSpan,
	keepsIDs:  true,
}

func readClaudeLog(r *record) {
	r.findSession("session.id")
	var e *event
	switch strings.TrimPrefix(r.name, claudePrefix) {
	case "user_prompt":
		e = r.prompt(logStart)
	case "api_request":
		e = claudeModelCall(r, logEnd)
		usage := r.usage(e, "input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
		if usage.Has(span.Input) { // which leaves the cache out
			usage.Add(span.Input, usage.Get(span.CacheRead))
			usage.Add(span.Input, usage.Get(span.CacheWrite))
		}
		if cost, ok := r.number("cost_usd"); ok {
			e.part.Attrs.Add("gen_ai.usage.cost", span.Double(cost))
		}
	case "api_error":
		e = claudeModelCall(r, logEnd)
		r.copyInt(e, keyHTTPStatus, "status_code")
		if attempts, _ := r.number("attempt"); attempts > 1 { // only the last is logged
			e.part.Attrs.Add("http.request.resend_count", span.Int(int64(attempts)-1))
		}
		e.fail("", r.text("error"))
	case "assistant_response":
		e = claudeModelCall(r, note)
		decode.Output.Of(r.content("response")).AddTo(e.part)
	case "tool_decision":
		e = claudeTool(r, r.toolCall(note, "tool_name", "tool_use_id"))
		e.approve(r.text("decision"), r.text("source"))
	case "tool_result":
		e = claudeTool(r, r.toolCall(logEnd, "tool_name", "tool_use_id"))
		decode.Arguments.Of(cmp.Or(r.content("tool_input"), r.content("tool_parameters"))).AddTo(e.part)
		e.approve(r.text("decision_type"), r.text("decision_source"))
		if r.reportsFailure() {
			e.fail(r.text("error_type"), r.text("error"))
		}
	default:
		return
	}
	e.turn = hashOf(r.text("prompt.id"))
	r.hold(e, r.text("event.sequence"))
}

func claudeModelCall(r *record, from source) *event {
	e := r.newEvent(kindModel, from, r.text("model"))
	r.copyText(e, "gen_ai.response.id", "request_id")
	e.part.Attrs.AddStr(keyProvider, "anthropic")
	return identifyClaudeCall(r, e)
}

// identifyClaudeCall reads query_source, which is such as repl_main_thread, compact or agent:builtin:Explore.
func identifyClaudeCall(r *record, e *event) *event {
	e.id, e.key = hashOf(cmp.Or(r.text("request_id"), r.text("client_request_id"))), hashOf(r.text("model"))
	e.agent = r.text("agent_id")
	switch source := cmp.Or(r.text("query_source"), r.text("query_source_safe")); {
	case source == "" || source == "main" || source == "sdk" || strings.HasPrefix(source, "repl_main_thread"):
	case source == "subagent" || strings.HasPrefix(source, "agent:") || strings.HasPrefix(source, "agent."):
		name := cmp.Or(r.text("agent.name"), source[strings.LastIndexAny(source, ":.")+1:])
		e.part.Attrs.AddStr(keyAgentName, name)
		if e.agent == "" {
			e.agent, e.traits = hashOf(name).String(), e.traits|isAnonymous
		}
	default:
		e.traits |= isUtility
		e.part.Attrs.AddStr(keyPurpose, source)
	}
	return e
}

// claudeTool knows that only recent versions name a tool's subagent.
func claudeTool(r *record, e *event) *event {
	name := r.text("tool_name")
	e.id, e.key, e.agent = hashOf(r.text("tool_use_id")), hashOf(name), r.text("agent_id")
	e.mark(lacksAgent, e.agent == "")
	e.mark(spawns, name == "Agent" || name == "Task")
	return e
}

// readClaudeAttempts gives a failed model call for each attempt that another followed. It lasts until that one begins.
func readClaudeAttempts(r record, s *span.Span) {
	r.position = 0
	start := cmp.Or(s.Start, s.End)
	for _, began := range s.Events {
		number := began.Attrs.Get("attempt")
		if began.Name != "gen_ai.request.attempt" || number == nil || number.Text() == "1" || began.Time <= start {
			continue
		}
		failed := &span.Span{Origin: s.Origin, Parent: s.Parent, Start: start, End: began.Time}
		failed.ID = decode.HashID(string(s.ID[:]), number.Text())
		decode.Chat.Describe(failed, r.text("model"))
		failed.Attrs.AddStr(keyProvider, "anthropic")
		e := identifyClaudeCall(&r, &event{kind: kindModel, source: spanEnd, traits: keepsIDs, start: start, end: began.Time, part: failed})
		e.id, e.span, e.key = failed.ID, failed.ID, failed.ID // no log tells of it
		e.fail("", "")
		r.holdOwn(e)
		start = began.Time
	}
}

func readClaudeSpan(r *record, s *span.Span) {
	r.session = r.text("session.id")
	switch name := strings.TrimPrefix(s.Name, claudePrefix); {
	case r.session == "":
		r.sink.Span(r.position, s)
	case name == "interaction":
		e := r.spanEvent(kindRun, s, r.product.name)
		e.traits |= endsTurn
		r.holdOwn(e)
	case name == "llm_request":
		readClaudeAttempts(*r, s)
		r.holdOwn(identifyClaudeCall(r, r.spanEvent(kindModel, s, "")))
	case name == "tool":
		r.holdOwn(claudeTool(r, r.spanEvent(kindTool, s, "")))
	case name == "tool.blocked_on_user" && r.text("decision") != "", name == "tool.execution" && r.reportsFailure():
		e := r.newEvent(kindTool, note, "")
		e.span, e.traits = s.Parent, lacksAgent
		e.approve(r.text("decision"), r.text("source"))
		if r.reportsFailure() {
			e.fail(r.text("error_class"), r.text("error"))
		}
		e.traits &^= isComplete // the tool's span follows
		r.hold(e)
		excuse(s)
		fallthrough
	default:
		r.step(s)
	}
}
