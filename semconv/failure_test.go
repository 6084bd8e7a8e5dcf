package semconv

import (
	"testing"

	"tracefixd/span"
)

func TestFailuresSayWhy(t *testing.T) {
	says := func(class, cause string) []string {
		facts := wants("!"+canary, `error.type="`+class+`"`, `tracefix.error.cause="`+cause+`"`)
		if cause == "" {
			facts[2] = "!error.cause"
		}
		return facts
	}
	other := func(attrs, message string, changes ...func(*span.Span)) *span.Span {
		return newSpan("x", "s", attrs, append(changes, failed(message))...)
	}
	raised := func(attrs string) func(*span.Span) { return event("exception", attrs) }
	checkExamples(t, plain, []example{
		{"HTTP status", other(`{"http.response.status_code":429}`, ""), says("429", "rate_limit")},
		{"HTTP status as text", other(`{"http.status_code":"500"}`, "CANARY timed out"), says("500", "server")},
		{"what only the text tells", other(`{"http.status_code":400}`, "CANARY: prompt is too long"), says("400", "context_length")},
		{"gRPC status", other(`{"rpc.grpc.status_code":4}`, ""), says("DEADLINE_EXCEEDED", "timeout")},
		{"JSON-RPC status", other(`{"rpc.jsonrpc.error_code":-32602}`, ""), says("-32602", "invalid_request")},
		{"error code", other(`{"error.code":"rate_limit_exceeded"}`, ""), says("rate_limit_exceeded", "rate_limit")},
		{"own class", other(`{"error.type":"Own"}`, "KeyError: CANARY", raised(`{"exception.type":"E"}`)), says("Own", "")},
		{"exception before a code", other(`{"error.code":"E17"}`, "", raised(`{"exception.type":"ReadTimeout"}`)), says("ReadTimeout", "timeout")},
		{"class in the message", other(`{`+aiKeys+`}`, "", raised(`{"exception.type":"Error","exception.message":"OrderDbTimeout: CANARY"}`)), says("OrderDbTimeout", "timeout")},
		{"class under another key", other(`{"errorClass":"Busy","err":"CANARY overloaded"}`, ""), says("Busy", "server")},
		{"text as the class", other(`{`+aiKeys+`,"error.type":"CANARY not found"}`, ""), says("_OTHER", "not_found")},
		{"text as any span's class", other(`{"error.type":"KeyError: CANARY"}`, ""), says("KeyError", "")},
		{"secret as the class", other(`{`+aiKeys+`,"error.type":"sk-CANARY-0123456789"}`, ""), says("_OTHER", "")},
		{"text as the cause", other(`{`+aiKeys+`,"tracefix.error.cause":"CANARY"}`, ""), says("_OTHER", "")},
		{"filtered reply", other(`{`+aiKeys+`,"gen_ai.response.finish_reasons":["safety"]}`, ""), says("_OTHER", "content_filter")},
		{"nothing to tell", other(`{}`, "CANARY"), wants("!error.", "!"+canary)},
		{"no failure", newSpan("x", "s", `{"http.status_code":404}`, server), wants("!error.")},
		{"handled exception", newSpan("x", "s", `{}`, raised(`{"exception.message":"KeyError: CANARY"}`), event("next", `{"a":1}`)),
			wants(`event:exception.type="KeyError"`, "event:a=1", "!error.", "!"+canary)},
	})
}

func TestErrorTextIsKeptInOnePlace(t *testing.T) {
	m := configured(func(c *Config) { c.Keep = globs(KeyStatusMessage, "exception.*") })
	const langfuse = `{"langfuse.observation.type":"tool","langfuse.observation.level":"ERROR","langfuse.observation.status_message":"boom"}`
	checkExamples(t, m, []example{
		{"langfuse", newSpan("x", "t", langfuse), wants("message=boom", "!event")},
		{"llm-sdk", newSpan("combycode.telemetry", "tool.call", `{"tool.error":"boom"}`), wants("message=boom")},
		{"claude code", newSpan("x", "claude_code.tool.execution", `{"success":false,"error":"boom"}`), wants("message=boom")},
		{"mcp", newSpan("x", "t", `{"mcp.method.name":"tools/call","mcp.is_error":true,"mcp.tool.result.content":"boom"}`), wants("message=boom")},
		{"unknown emitter", newSpan("x", "s", `{"acme.err.stack":"boom at a.js","acme.errorMessage":"boom"}`, failed("")), wants("message=boom")},
		{"on an event", newSpan("x", "s", `{}`, failed(""), event("log", `{"error.message":"boom"}`)), wants("message=boom")},
		{"beside a status message", newSpan("x", "s", `{"error":"boom"}`, failed("failed")), wants("message=failed", `event:exception.message="boom"`)},
		{"not a tool's result", newSpan("x", "t", `{"openinference.span.kind":"TOOL","output.value":"CANARY"}`, failed("")), wants("!" + canary)},
	})
	m = configured(func(c *Config) { c.Keep, c.Drop = globs("exception.*"), globs("error") })
	checkExamples(t, m, []example{
		{"without the status message", newSpan("x", "t", langfuse), wants("message=", `event:exception.message="boom"`)},
		{"dropped", newSpan("x", "s", `{"error":"CANARY"}`, failed("")), wants("!" + canary)},
	})
}
