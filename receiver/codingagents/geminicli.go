package codingagents

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const geminiScope = "gemini-cli"

// Gemini CLI's logs have the facts, but no ids of calls. Its spans have better times, and in a headless run no root.
var geminiCLI = product{
	name:      "gemini-cli",
	ownsLog:   func(scope, event string) bool { return scope == geminiScope || strings.HasPrefix(event, "gemini_cli.") },
	ownsSpans: func(origin *span.Origin) bool { return origin.Scope == geminiScope },
	readLog:   readGeminiLog,
	readSpan:  readGeminiSpan,
}

func readGeminiLog(r *record) {
	name := strings.TrimPrefix(r.name, "gemini_cli.")
	e := geminiEvent(r, name)
	switch {
	case name == "agent.start" || name == "agent.finish":
		readGeminiSubagent(r, name == "agent.finish")
		return
	case e == nil:
		return
	case e.kind == kindRun:
		e.span = r.span
	case e.kind == kindModel:
		if usage := &e.part.Tokens.Usage; usage.Has(span.Output) {
			usage.Add(span.Output, usage.Get(span.Reasoning)) // which Gemini's API leaves out
		}
		e.part.Attrs.AddStr(keyProvider, geminiProvider(r.text("auth_type")))
	default:
		metadata := gjson.Parse(r.text("metadata"))
		readGeminiOutcome(e, metadata)
		e.mark(succeeds, e.part.Status != span.StatusError)
		e.related, e.span = metadata.Get("agentId").Str, r.span // that of its batch
		e.mark(spawns, e.related != "" || geminiSpawns(r.text("function_name")))
	}
	r.hold(e, r.text("function_args"))
}

// geminiEvent reads the log events that Gemini CLI and Qwen Code have in common. It returns nil for others, and for an end.
func geminiEvent(r *record, name string) (e *event) {
	r.findSession("session.id")
	switch name {
	case "user_prompt":
		e = r.prompt(logStart)
	case "api_request", "api_response", "api_error":
		e = geminiModelCall(r, name)
	case "tool_call":
		e = geminiTool(r)
	case "conversation_finished", "session.end":
		r.endTurn()
		return nil
	default:
		return nil
	}
	readPromptID(r, e, r.text("prompt_id"))
	return e
}

// geminiProvider returns nothing for the events that lack the kind of login.
func geminiProvider(authType string) string {
	switch authType {
	case "":
		return ""
	case "vertex-ai":
		return "gcp.vertex_ai"
	}
	return "gcp.gemini"
}

// readPromptID finds the turn or the subagent in an id such as SESSION########2 or AGENT#0. Qwen Code's are alike.
func readPromptID(r *record, e *event, id string) {
	count, isTurn := strings.CutPrefix(id, r.session+"########")
	last := strings.LastIndexByte(id, '#')
	switch {
	case id == r.session: // a headless run, also a resumed one
		if process := r.origin.Resource.Get("process.pid"); process != nil {
			e.turn = hashOf(process.Text())
		}
	case isTurn && strings.Trim(count, "0123456789") == "":
		e.turn = hashOf(id)
	case last > 0 && !strings.Contains(id, "##"):
		e.agent = id[strings.LastIndexByte(id[:last], '#')+1 : last]
	}
}

func geminiModelCall(r *record, name string) *event {
	model := cmp.Or(r.text("model"), r.text("model_name"))
	e := r.newEvent(kindModel, logEnd, model)
	e.key = hashOf(model)
	switch name {
	case "api_request":
		e.source = logStart
		decode.Input.Of(r.content("request_text")).AddTo(e.part)
	case "api_response":
		r.usage(e, "input_token_count", "output_token_count", "cached_content_token_count", "", "thoughts_token_count")
		decode.Output.Of(r.content("response_text")).AddTo(e.part)
		r.copyText(e, "gen_ai.response.id", "response_id")
		r.copyTimeToFirstChunk(e)
	default:
		r.copyInt(e, keyHTTPStatus, "status_code")
		e.fail(cmp.Or(r.text("error.type"), r.text("error_type")), cmp.Or(r.text("error.message"), r.text("error")))
	}
	if role := r.text("role"); strings.HasPrefix(role, "utility") {
		e.traits |= isUtility
		e.mark(isAside, role == "utility_autocomplete")
		e.part.Attrs.AddStr(keyPurpose, role)
	}
	return e
}

func geminiTool(r *record) *event {
	e := r.toolCall(logEnd, "function_name", "call_id")
	decode.Arguments.Of(r.content("function_args")).AddTo(e.part)
	e.approve(r.text("decision"), "")
	if r.reportsFailure() {
		e.fail(cmp.Or(r.text("error.type"), r.text("error_type")), cmp.Or(r.text("error.message"), r.text("error")))
	}
	return e
}

func geminiSpawns(tool string) bool { return tool == "invoke_agent" || tool == "delegate_to_agent" }

// readGeminiOutcome reads the data that a tool returns beside its text.
func readGeminiOutcome(e *event, data gjson.Result) {
	if code := data.Get("exitCode"); code.Type == gjson.Number {
		e.exit(code.Int())
	}
	if data.Get("isError").Bool() {
		e.fail("", "")
	}
}

func readGeminiSubagent(r *record, isFinished bool) {
	e := r.newEvent(kindRun, logStart, r.text("agent_name"))
	e.agent = r.text("agent_id")
	if isFinished {
		e.source = logEnd
	}
	if reason := r.text("terminate_reason"); strings.HasPrefix(reason, "ERROR") || reason == "TIMEOUT" {
		e.fail(reason, "")
	}
	if e.agent != "" {
		r.hold(e)
	}
}

func readGeminiSpan(r *record, s *span.Span) {
	r.findSession(span.KeyConversation)
	operation, promptID := r.text(keyOperation), r.text("gen_ai.prompt.name")
	// Every span has the operation and the agent, though most are neither.
	for _, key := range [...]string{keyOperation, keyAgentName, "gen_ai.agent.description", "gen_ai.prompt.name"} {
		s.Attrs.Delete(key)
	}
	r.attrs = s.Attrs
	var e *event
	switch {
	case r.session == "":
	case operation == "user_prompt": // it can end before its turn, and commands have one too
		e = r.spanEvent(kindRun, s, "")
	case operation == "llm_call":
		e = r.spanEvent(kindModel, s, "")
		e.key = hashOf(r.text(keyModel))
		readPromptID(r, e, promptID)
	case operation == "tool_call":
		e = readGeminiToolSpan(r, s)
	}
	if e == nil {
		excuse(s)
		r.step(s)
		return
	}
	r.hold(e)
}

func readGeminiToolSpan(r *record, s *span.Span) *event {
	name, id, outcome := r.text("gen_ai.tool.name"), r.text("gen_ai.tool.call_id"), gjson.Parse(r.text(string(decode.Output)))
	for _, key := range [...]string{"gen_ai.tool.call_id", string(decode.Input), string(decode.Output)} {
		s.Attrs.Delete(key) // the two are the scheduler's own records
	}
	e := r.spanEvent(kindTool, s, "")
	s.Attrs.AddStr(keyCallID, strings.TrimPrefix(id, name+"__"))
	e.key, e.traits = hashOf(name), lacksAgent
	e.mark(spawns, geminiSpawns(name))
	readGeminiOutcome(e, outcome.Get("response.data"))
	if outcome.Get("status").Str == "error" {
		e.fail(outcome.Get("response.errorType").Str, "")
	}
	e.mark(succeeds, outcome.Get("status").Str == "success" && s.Status != span.StatusError)
	decode.Result.Of(outcome.Get("response.responseParts.0.functionResponse.response.output").Str).AddTo(s)
	return e
}
