package codingagents_test

import (
	"fmt"
	"strings"
	"testing"

	"tracefixd/receiver/codingagents"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/receiver/otlpin"
	"tracefixd/span"
)

// Recorded sessions are tested in internal/pipeline. These are the cases that they lack.

var format, _ = otlpin.LogFormats(otlpin.Diversion{
	OwnsSpans: codingagents.OwnsSpans, TakeSpan: codingagents.TakeSpan, TakeLog: codingagents.TakeLog, Mend: codingagents.Mend,
})

// logged returns a log record of the session "s". attrs are members of a JSON object.
func logged(second float64, name, attrs string) string {
	return fmt.Sprintf(`{"timeUnixNano":"%d","attributes":{"event.name":%q,"conversation.id":"s","session.id":"s"%s}}`,
		int64(1.8e18)+int64(second*1e9), name, strings.TrimSuffix(","+attrs, ","))
}

func request(records ...string) []byte {
	return []byte(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[` + strings.Join(records, ",") + `]}]}]}`)
}

func prompt(second float64) string { return logged(second, "codex.user_prompt", "") }
func asked(second float64) string  { return logged(second, "codex.api_request", `"duration_ms":100`) }

func answered(second float64) string {
	return logged(second, "codex.sse_event", `"event.kind":"response.completed","input_token_count":"10","output_token_count":1`)
}

func approved(second float64, id, decision string) string {
	return logged(second, "codex.tool_decision", fmt.Sprintf(`"tool_name":"sh","call_id":%q,"decision":%q`, id, decision))
}

func ran(second float64, id, output string) string {
	return logged(second, "codex.tool_result", fmt.Sprintf(`"tool_name":"sh","call_id":%q,"duration_ms":"200","output":%q`, id, output))
}

func spawned(second float64, parent, child string) string {
	return logged(second, "codex.agent_communication",
		fmt.Sprintf(`"kind":"spawn","sender_thread_id":%q,"receiver_thread_id":%q`, parent, child))
}

// label is the type, with "!" for a failed span and "…" for an unfinished one.
func label(s *span.Span) string {
	if s.Attrs.Bool("tracefix.unfinished") {
		return decodetest.ByType(s) + "…"
	}
	return decodetest.ByType(s)
}

func wantTree(t *testing.T, spans []*span.Span, want string) {
	t.Helper()
	if got := decodetest.Tree(spans, label); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSessions(t *testing.T) {
	for name, c := range map[string]struct {
		records []string
		want    string
	}{
		"an interrupted call": {
			[]string{prompt(0), asked(1), prompt(5), asked(6), answered(7)}, "agent(llm…) | agent(llm)",
		},
		"a prompt without calls": {[]string{prompt(0), prompt(5), asked(6), answered(7), prompt(9)}, "agent(llm)"},
		"calls without a prompt": {[]string{asked(1), answered(2), ran(3, "a", "")}, "agent(llm tool)"},
		"a lost request":         {[]string{prompt(0), asked(1), answered(2), answered(9)}, "agent(llm llm)"},
		"a refused tool":         {[]string{prompt(0), approved(1, "a", "denied"), approved(2, "b", "approved")}, "agent(tool! tool…)"},
		"a refused host":         {[]string{prompt(0), approved(1, "a", "denied_with_network_policy_deny")}, "agent(tool!)"},
		"two approvals of one call": {
			[]string{prompt(0), approved(1, "a", "approved"), approved(2, "a", "approved"), ran(3, "a", "")}, "agent(tool)",
		},
		"an id that is used again": {
			[]string{prompt(0), ran(1, "a", ""), prompt(5), approved(6, "a", "approved"), ran(6.1, "a", "")}, "agent(tool) | agent(tool)",
		},
		"exit codes": {
			[]string{
				prompt(0), ran(1, "a", "Exit code: 2\nOutput:\n"), ran(2, "b", `{"output":"","metadata":{"exit_code":1}}`),
				ran(3, "c", "Process exited with code 0\nOutput:\nProcess exited with code 1"),
				ran(4, "d", "Process running with session ID 1\nOutput:\nExit code: 1"),
			},
			"agent(tool! tool! tool tool)",
		},
		"a list of models": {[]string{prompt(0), logged(1, "codex.api_request", `"endpoint":"/models"`), ran(2, "a", "")}, "agent(tool)"},
		"a warm-up long before its prompt": {
			[]string{
				asked(1), strings.Replace(answered(2), `_count":1`, `_count":0`, 1), prompt(60), asked(61), answered(62),
			},
			"llm | agent(llm)",
		},
		"a warm-up without an end": {[]string{asked(1), prompt(2), asked(3), answered(4)}, "agent(llm… llm)"},
		"equal tools side by side": {
			[]string{
				logged(0, "gemini_cli.user_prompt", ""),
				logged(1, "gemini_cli.tool_call", `"function_name":"read","function_args":"a"`),
				logged(1, "gemini_cli.tool_call", `"function_name":"read","function_args":"b"`),
			},
			"agent(tool tool)",
		},
		"a call of an earlier prompt": {
			[]string{
				logged(0, "claude_code.user_prompt", `"prompt.id":"a"`), logged(5, "claude_code.user_prompt", `"prompt.id":"b"`),
				logged(6, "claude_code.tool_result", `"prompt.id":"b"`), logged(7, "claude_code.api_request", `"prompt.id":"a"`),
			},
			"agent(llm) | agent(tool)",
		},
		"subagents of one type": {
			[]string{
				logged(0, "claude_code.user_prompt", ""),
				logged(2, "claude_code.api_request", `"query_source":"agent:builtin:Explore"`),
				logged(3, "claude_code.tool_result", `"tool_name":"Agent","tool_use_id":"a","duration_ms":2000`),
				logged(5, "claude_code.api_request", `"query_source":"agent:builtin:Explore"`),
				logged(6, "claude_code.tool_result", `"tool_name":"Agent","tool_use_id":"b","duration_ms":2000`),
			},
			"agent(tool(agent(llm)) tool(agent(llm)))",
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantTree(t, decodetest.New(t, format).Post(request(c.records...)).Finish(), c.want)
			d := decodetest.New(t, format)
			for i := range c.records {
				d.Post(request(c.records[len(c.records)-1-i]))
			}
			wantTree(t, d.Finish(), c.want)
		})
	}
}

func TestASlowToolJoinsItsTurn(t *testing.T) {
	d := decodetest.New(t, format).Post(request(prompt(0), asked(1), answered(2), approved(3, "a", "approved")))
	wantTree(t, d.Expire(span.WaitHold).Sent, "agent(llm)")
	d.Post(request(ran(600, "a", ""), asked(601))).Expire(span.WaitHold).Post(request(answered(1000)))
	wantTree(t, d.Finish(), "agent(llm tool llm)")
}

func TestSessionsThatStartEachOtherComeToRest(t *testing.T) {
	d := decodetest.New(t, format).Post(request(prompt(0), ran(1, "a", ""), spawned(1, "s", "t"), spawned(1, "t", "s")))
	if sent := d.Finish(); !strings.Contains(decodetest.Tree(sent, label), "tool") && len(d.Rejected) == 0 {
		t.Errorf("%d spans, and %d rejected", len(sent), len(d.Rejected))
	}
}

func TestAnEventWithoutASessionIsRejected(t *testing.T) {
	d := decodetest.New(t, format)
	err := d.Try(request(strings.Replace(prompt(0), `"conversation.id"`, `"other"`, 1)))
	if err != nil || len(d.Rejected) != 1 || !strings.Contains(d.Rejected[0].Reason, "names no session") {
		t.Errorf("%v, %v", err, d.Rejected)
	}
}

// longSession has a request for each model call, and for its tool.
func longSession(turns, tools int) (requests [][]byte) {
	second := 0.0
	for range turns {
		requests = append(requests, request(prompt(second)))
		for range tools {
			id := fmt.Sprint(second)
			requests = append(requests, request(asked(second+1), answered(second+2), approved(second+3, id, "approved"), ran(second+3.1, id, "")))
			second += 4
		}
	}
	return requests
}

func TestALongSessionIsReadAFewTimes(t *testing.T) {
	for _, size := range [][2]int{{10_000, 1}, {1, 10_000}} {
		read := 0
		counting := format
		counting.Mend = func(parts []*span.Span, memos []*span.Memo) span.Mended {
			read += len(parts) + len(memos)
			return format.Mend(parts, memos)
		}
		turns, calls := size[0], size[0]*size[1]
		sent := decodetest.New(t, counting).Post(longSession(size[0], size[1])...).Finish()
		if len(sent) != turns+2*calls || read > 5*(turns+4*calls) {
			t.Fatalf("%v: %d spans, and %d parts and memos read", size, len(sent), read)
		}
		ends := map[span.TraceID]uint64{}
		for _, s := range sent {
			if s.Parent.IsZero() {
				ends[s.TraceID] = s.End
			}
		}
		for _, s := range sent {
			if s.End > ends[s.TraceID] || s.Attrs.Bool("tracefix.unfinished") || s.Type == span.TypeTool && s.Attrs.Str("tracefix.approval.decision") == "" {
				t.Fatalf("%v: %s is not whole, or ends after its turn", size, s.Name)
			}
		}
	}
}

func FuzzSessions(f *testing.F) {
	both := format
	both.Decode = func(body []byte, options decode.Options, sink decode.Sink) error {
		options.AnySignal = true
		return format.Decode(body, options, sink)
	}
	spans := func(scope, name, attrs string) string {
		return fmt.Sprintf(`{"resourceSpans":[{"resource":{"attributes":{"telemetry.sdk.language":"rust"}},"scopeSpans":[{"scope":%q,`+
			`"spans":[{"traceId":"1","spanId":"2","parentSpanId":"3","name":%q,"startTimeUnixNano":1800000000,"endTimeUnixNano":1800000002,`+
			`"attributes":{"session.id":"s",%s}}]}]}]}`+"\n", scope, name, attrs)
	}
	decodetest.Fuzz(f, both,
		request(prompt(0), asked(1), answered(2), approved(3, "a", "approved"), ran(4, "exec-a", "Exit code: 1"), spawned(1, "t", "s")),
		request(logged(0, "gemini_cli.agent.start", `"agent_id":"a"`), logged(1, "gemini_cli.api_response", `"prompt_id":"a#0"`)),
		[]byte(spans("opencode", "SessionPrompt.prompt", `"a":1`)+spans("codex_exec", "handle_responses", `"gen_ai.usage.input_tokens":1`)),
		append([]byte(spans("qwen-code", "qwen-code.subagent", `"a":1`)+spans("com.anthropic.claude_code", "claude_code.tool", `"agent_id":"a"`)),
			request(logged(0, "claude_code.api_request", ""), logged(1, "qwen-code.tool_call", ""))...),
	)
}
