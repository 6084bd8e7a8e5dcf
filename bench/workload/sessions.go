package workload

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// A turn is a prompt and stepsPerTurn steps. A step is a model call, with some stream events, and a tool call.
const (
	stepsPerTurn, streamEvents = 5, 6
	recordsPerTurn             = 1 + stepsPerTurn*(streamEvents+4)
	spansPerTurn               = 1 + 2*stepsPerTurn
	sessions, tokensPerCall    = 100, 1200
)

// Sessions is the log events of Codex CLI sessions that run side by side, a request a turn.
type Sessions struct {
	// Records counts the log records.
	Records  int
	requests [][]byte
}

// NewSessions encodes about that many log records.
func NewSessions(records int) (*Sessions, error) {
	turns := max(1, records/recordsPerTurn)
	s := &Sessions{Records: turns * recordsPerTurn}
	for turn := range turns {
		body, err := (&plog.ProtoMarshaler{}).MarshalLogs(turnLogs(turn))
		if err != nil {
			return nil, err
		}
		s.requests = append(s.requests, body)
	}
	return s, nil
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

// Send delivers the sessions over gRPC, and returns each request's time to acknowledgement, in rising order.
func (s *Sessions) Send(ctx context.Context, address string) (waits []time.Duration, err error) {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for _, body := range s.requests {
		const method = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
		start := time.Now()
		if err := conn.Invoke(ctx, method, body, new([]byte), grpc.ForceCodec(rawCodec{})); err != nil {
			return nil, err
		}
		waits = append(waits, time.Since(start))
	}
	slices.Sort(waits)
	return waits, nil
}

// SessionAudit checks the traces that are made of Sessions. It is safe for concurrent use.
type SessionAudit struct {
	mu       sync.Mutex
	findings Findings
	last     time.Time
}

// NewAudit starts an audit of one pass of s through a pipeline.
func (s *Sessions) NewAudit() *SessionAudit {
	turns := len(s.requests)
	return &SessionAudit{findings: Findings{
		AllRuns: turns, Expected: turns * spansPerTurn, ExpectedTokens: int64(turns) * stepsPerTurn * tokensPerCall,
	}}
}

// Serve is an OTLP/gRPC backend on address that records what it is sent, until stop is called.
func (a *SessionAudit) Serve(address string) (stop func(), err error) {
	return serve(address, a.record)
}

func (a *SessionAudit) record(body []byte) error {
	traces, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(body)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	f := &a.findings
	a.last, f.Content = time.Now(), f.Content || bytes.Contains(body, []byte(canary))
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, s := range scope.Spans().All() {
				f.Spans++
				if s.ParentSpanID().IsEmpty() {
					f.Runs++
				}
				if tokens, ok := s.Attributes().Get("gen_ai.usage.input_tokens"); ok {
					f.Tokens += tokens.Int()
				}
			}
		}
	}
	return nil
}

// Progress reports whether every span has arrived, and when the latest did.
func (a *SessionAudit) Progress() (complete bool, last time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.findings.Spans >= a.findings.Expected, a.last
}

// Findings sums up what has arrived so far.
func (a *SessionAudit) Findings() Findings {
	a.mu.Lock()
	defer a.mu.Unlock()
	findings := a.findings
	findings.Missing, findings.Unwanted = max(findings.Expected-findings.Spans, 0), max(findings.Spans-findings.Expected, 0)
	return findings
}
