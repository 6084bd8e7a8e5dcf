package codingagents

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Codex's events have no turn id, and its model calls no id at all. Its spans copy most of the events, without
// content. A subagent has a conversation of its own.
var codex = product{
	name: "codex",
	ownsLog: func(scope, event string) bool {
		return strings.HasPrefix(event, "codex.") || strings.HasPrefix(scope, "codex_otel")
	},
	// The scope is the name of the client: codex_exec, codex_cli_rs, Codex Desktop and so on.
	ownsSpans: func(origin *span.Origin) bool {
		const name = "codex"
		return len(origin.Scope) >= len(name) && strings.EqualFold(origin.Scope[:len(name)], name) &&
			origin.Resource.Str("telemetry.sdk.language") == "rust"
	},
	readLog:  readCodexEvent,
	readSpan: readCodexSpan,
}

func readCodexEvent(r *record) {
	r.session = r.text("conversation.id")
	start, end := logStart, logEnd
	if r.isSpan {
		start, end = spanStart, spanEnd
	}
	switch r.name {
	case "codex.conversation_starts":
		readCodexConversation(r)
	case "codex.user_prompt":
		r.hold(markIfFirst(r.prompt(start), r.session))
	case "codex.api_request", "codex.websocket_request":
		readCodexRequest(r, start)
	case "codex.sse_event":
		readCodexResponse(r, end)
	case "codex.retry": // all that spans tell of a broken stream
		if r.isSpan && r.text("retry.layer") == "stream" {
			e := r.newEvent(kindModel, note, "")
			e.traits = lacksStart | isComplete
			e.fail("", "")
			r.hold(e)
		}
	case "codex.tool_decision":
		e := codexTool(r, note)
		e.approve(r.text("decision"), r.text("source"))
		r.hold(e)
	case "codex.tool_result":
		readCodexResult(r, end)
	case "codex.agent_response":
		e := r.newEvent(kindRun, note, "")
		e.traits = lacksStart
		decode.Output.Of(r.content("response")).AddTo(e.part)
		r.hold(e)
		r.link(r.text("parent.conversation.id"), r.session)
	case "codex.agent_communication":
		if r.text("kind") == "spawn" {
			r.link(r.text("sender_thread_id"), r.text("receiver_thread_id"))
		}
	}
}

// markIfFirst relies on a conversation's id being a UUID of version 7, which begins with the time in milliseconds.
func markIfFirst(run *event, conversation string) *event {
	const timeLength = len("01a2d5ee-1cc0")
	created, _ := strconv.ParseUint(strings.ReplaceAll(conversation[:min(len(conversation), timeLength)], "-", ""), 16, 64)
	run.mark(isFirst, distance(created*1e6, run.start) <= slack)
	return run
}

func readCodexConversation(r *record) {
	e := r.newEvent(kindSession, note, "")
	r.copyText(e, keyProvider, "provider_name")
	// The terminal client makes titles in conversations of their own. One of its user's always has an MCP server.
	hasServers := r.text("mcp_servers") != "" || cmp.Or(r.text("mcp_server_count"), "0") != "0"
	e.mark(isAside, r.text("originator") == "codex-tui" && !hasServers &&
		r.text("approval_policy") == "never" && r.text("sandbox_policy") == "read-only")
	r.hold(e)
	r.endTurn() // it repeats when the conversation is resumed
	if r.isSpan {
		r.sight(kindSession)
	}
}

func codexModelCall(r *record, from source) *event {
	e := r.newEvent(kindModel, from, r.text("model"))
	e.part.Attrs.AddStr(keyProvider, "openai")
	return e
}

// readCodexRequest reads the start of a model call. Its duration is only the wait for the headers.
func readCodexRequest(r *record, from source) {
	endpoint := r.text("endpoint")
	if endpoint != "" && !strings.Contains(endpoint, "responses") && !strings.Contains(endpoint, "chat") { // such as /models
		return
	}
	e := codexModelCall(r, from)
	r.copyInt(e, keyHTTPStatus, keyHTTPStatus)
	if attempt, _ := r.number("attempt"); attempt > 0 {
		r.copyInt(e, "http.request.resend_count", "attempt")
	}
	status, _ := r.number(keyHTTPStatus)
	if message := r.text("error.message"); message != "" || status >= 400 || r.reportsFailure() {
		e.fail("", message)
	}
	e.mark(isComplete, e.part.Status == span.StatusError || strings.HasSuffix(endpoint, "/compact")) // no stream follows
	r.hold(e)
	if r.isSpan {
		r.sight(kindRun) // for versions without codex.sampling
	}
}

// readCodexResponse reads the end of a model call. A stream logs every event, and its last one twice.
func readCodexResponse(r *record, from source) {
	if r.text("event.kind") != "response.completed" {
		return
	}
	e := codexModelCall(r, from)
	e.start, e.traits = e.end, lacksStart
	usage := r.usage(e, "input_token_count", "output_token_count", "cached_token_count", "cache_write_token_count",
		"reasoning_token_count")
	if message := r.text("error.message"); message != "" {
		e.fail("", message)
	} else if usage.Reported == 0 {
		return
	} else if usage.Get(span.Output) == 0 && r.text("ttft_ms") == "" {
		e.traits |= isAside
		e.part.Attrs.AddStr(keyPurpose, "warm_up")
	}
	r.copyText(e, "gen_ai.request.reasoning.level", "model_reasoning_effort")
	r.hold(e)
}

// codexTool knows code mode, in which the model calls exec with a script that calls the real tools.
func codexTool(r *record, from source) *event {
	e := r.toolCall(from, "tool_name", "call_id")
	name := r.text("tool_name")
	if name == "exec" && from != note {
		e.traits, e.name = wraps, name
	}
	e.mark(isWrapped, strings.HasPrefix(r.text("call_id"), "exec-"))
	e.mark(spawns, slices.Contains([]string{"spawn_agent", "send_input", "followup_task"}, name))
	return e
}

func readCodexResult(r *record, from source) {
	e := codexTool(r, from)
	output := r.text("output")
	decode.Arguments.Of(r.text("arguments")).AddTo(e.part)
	decode.Result.Of(output).AddTo(e.part)
	if name := r.text("agent_name"); !strings.HasPrefix(name, "/") {
		e.part.Attrs.AddStr(keyAgentName, name)
	} else {
		e.part.Attrs.AddStr(keyAgentName, name[strings.LastIndexByte(name, '/')+1:])
	}
	if r.reportsFailure() {
		e.fail("", output)
	}
	if code, ok := codexExitCode(output); ok && r.text("mcp_server") == "" && !e.is(wraps) {
		e.exit(code)
	}
	isSpawn := r.text("tool_name") == "spawn_agent" && !r.reportsFailure()
	if isSpawn {
		e.related = gjson.Get(output, "agent_id").Str
	}
	r.hold(e)
	switch {
	case isSpawn && r.isSpan: // which has no output
		link := r.newEvent(kindSession, note, "")
		link.related, r.session = r.session, ""
		r.hold(link)
	case isSpawn:
		r.link(r.session, e.related)
	}
}

// codexExitCode finds the code in the lines that come before a command's output, or in the JSON of older versions.
func codexExitCode(output string) (int64, bool) {
	if strings.HasPrefix(output, `{"output":`) {
		code := gjson.Get(output, "metadata.exit_code")
		return code.Int(), code.Type == gjson.Number
	}
	header, _, _ := strings.Cut(output, "\nOutput:")
	for line := range strings.Lines(header) {
		for _, prefix := range [...]string{"Process exited with code ", "Exit code: "} {
			if digits, ok := strings.CutPrefix(line, prefix); ok {
				code, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
				return code, err == nil
			}
		}
	}
	return 0, false
}

func readCodexSpan(r *record, s *span.Span) {
	for _, spanEvent := range s.Events {
		copied := *r
		copied.name, copied.attrs, copied.position = spanEvent.Attrs.Str("event.name"), spanEvent.Attrs, 0
		copied.time = cmp.Or(spanEvent.Time, r.time)
		if copied.text("conversation.id") != "" || copied.name == "codex.retry" {
			readCodexEvent(&copied)
		}
	}
	r.session = r.text("conversation.id")
	switch {
	case s.Name == "codex.sampling": // it ends with the span that has the tokens
		r.sight(kindModel)
	case s.Name == "session_task.turn":
		readCodexTurn(r, s)
	case r.text("gen_ai.usage.input_tokens") != "" && s.Name == "handle_responses":
		e := codexModelCall(r, spanEnd)
		e.traits, e.span = lacksStart, s.ID
		r.usage(e, "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.usage.cache_read.input_tokens",
			"gen_ai.usage.cache_write.input_tokens", "codex.usage.reasoning_output_tokens")
		r.hold(e)
		s.Attrs = slices.DeleteFunc(s.Attrs, func(a span.Attr) bool { return strings.HasPrefix(a.Key, span.UsagePrefix) })
	}
	r.step(s)
}

func readCodexTurn(r *record, s *span.Span) {
	for _, a := range s.Attrs { // the key is also that of the system's thread
		if _, err := strconv.Atoi(a.Text()); a.Key == "thread.id" && err != nil {
			r.session = a.Text()
		}
	}
	if r.session != "" {
		e := r.newEvent(kindRun, spanEnd, "")
		e.start, e.traits = min(cmp.Or(s.Start, e.end), e.end), endsTurn
		r.hold(markIfFirst(e, r.session))
	}
	s.Attrs = slices.DeleteFunc(s.Attrs, func(a span.Attr) bool { return strings.HasPrefix(a.Key, "codex.turn.token_usage.") })
}
