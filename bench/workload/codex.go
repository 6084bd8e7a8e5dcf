package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
)

// A turn is a prompt and stepsPerTurn steps. A step is a model call, with some stream events, and a tool call.
const (
	stepsPerTurn, streamEvents = 5, 6
	recordsPerTurn             = 1 + stepsPerTurn*(streamEvents+4)
	spansPerTurn               = 1 + 2*stepsPerTurn
	sessions, tokensPerCall    = 100, 1200
)

// CodexSessions returns about that many log records of Codex CLI sessions that run side by side, a request a turn.
func CodexSessions(records int) (*Script, error) {
	turns := max(1, records/recordsPerTurn)
	var requests [][]byte
	for turn := range turns {
		body, err := (&plog.ProtoMarshaler{}).MarshalLogs(turnLogs(turn))
		if err != nil {
			return nil, err
		}
		requests = append(requests, body)
	}
	return &Script{
		Items: turns * recordsPerTurn, method: logsMethod, requests: slices.Values(requests),
		expected: Findings{AllRuns: turns, Expected: turns * spansPerTurn, ExpectedTokens: int64(turns) * stepsPerTurn * tokensPerCall},
	}, nil
}

func turnLogs(turn int) plog.Logs {
	logs := plog.NewLogs()
	resource := logs.ResourceLogs().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "codex_exec")
	scope := resource.ScopeLogs().AppendEmpty()
	scope.Scope().SetName("codex_otel.log_only")
	now := epoch + pcommon.Timestamp(turn/sessions)*pcommon.Timestamp(time.Minute)
	add := func(event string, pairs ...string) {
		now += pcommon.Timestamp(300 * time.Millisecond)
		record := scope.LogRecords().AppendEmpty()
		record.SetObservedTimestamp(now)
		pairs = append(pairs, "event.name", "codex."+event, "event.timestamp", now.AsTime().Format(time.RFC3339Nano),
			"conversation.id", fmt.Sprintf("01a2d5e6-b374-7151-ad93-%012d", turn%sessions), "app.version", "0.169.0",
			"originator", "codex_exec", "terminal.type", "xterm-256color", "model", "gpt-5.5", "slug", "gpt-5.5")
		for pair := range slices.Chunk(pairs, 2) {
			record.Attributes().PutStr(pair[0], pair[1])
		}
	}
	text := strings.Repeat(canary+" and so on. ", 40)
	add("user_prompt", "prompt", text)
	for step := range stepsPerTurn {
		id := fmt.Sprint("call_", turn, "_", step)
		add("api_request", "duration_ms", "200", "http.response.status_code", "200", "attempt", "0")
		for range streamEvents {
			add("sse_event", "event.kind", "response.output_text.delta", "duration_ms", "20")
		}
		add("sse_event", "event.kind", "response.completed", "input_token_count", fmt.Sprint(tokensPerCall), "output_token_count", "80")
		add("tool_decision", "tool_name", "exec_command", "call_id", id, "decision", "approved", "source", "Config")
		add("tool_result", "tool_name", "exec_command", "call_id", id, "duration_ms", "500", "success", "true",
			"arguments", `{"cmd":"`+canary+`"}`, "output", "Process exited with code 0\nOutput:\n"+text)
	}
	return logs
}
