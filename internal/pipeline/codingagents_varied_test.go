package pipeline_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"tracefixd/internal/config"
	"tracefixd/internal/pipeline"
	"tracefixd/otlp"
	"tracefixd/receiver"
	"tracefixd/span"
	"tracefixd/store"
)

// These tests make other sessions of the recorded ones.

func editedAll(requests []agentRequest, keep func(record map[string]any) bool) (edited []agentRequest) {
	for _, request := range requests {
		edited = append(edited, request.edited(keep))
	}
	return edited
}

func holds(record map[string]any, text string) bool {
	return bytes.Contains(must(json.Marshal(record)), []byte(text))
}

func without(requests []agentRequest, text string) []agentRequest {
	return editedAll(requests, func(record map[string]any) bool { return !holds(record, text) })
}

func replaced(requests []agentRequest, pattern string, with func(found string) string) (changed []agentRequest) {
	compiled := regexp.MustCompile(pattern)
	for _, request := range requests {
		changed = append(changed, agentRequest{request.format, []byte(compiled.ReplaceAllStringFunc(string(request.body), with))})
	}
	return changed
}

// The process exited before it had sent a span of any call, and no line has a token count or an exit code.
func TestOpencodesLogsGiveTheTurnThatItsSpansLack(t *testing.T) {
	s := readSession("opencode-A-default")
	wantInAnyOrder(t, s.all(), sessionTotals{Turns: 1, Calls: 3, Tools: 2})
	sent := inMemory(t, configured(t, shippedRule)).report(s.all()...).forget().sent
	equal(t, "tree", sent.tree(), "opencode(chat chat bash bash chat)")
	equal(t, "made-up tokens", sent.contains(span.UsagePrefix), false)
	equal(t, "calls without an end", strings.Count(fmt.Sprint(sent.json()), "tracefix.unfinished"), 4)
}

// opencode could not reach npm while it was recorded.
func TestAFailedStepOutsideAnyTurnGoesOnlyWithTheRule(t *testing.T) {
	requests := readSession("opencode-A-aisdk-serve").all()
	for yaml, isKept := range map[string]bool{shippedRule: false, "": true} {
		sent := inMemory(t, configured(t, yaml)).report(requests...).forget().sent
		equal(t, "a failed install", sent.contains("NpmInstallFailedError"), isKept)
		equal(t, "private", private.FindString(fmt.Sprint(sent.json())), "")
	}
}

func TestOpencodesFailedStreamIsAFailedCall(t *testing.T) {
	s := readSession("opencode-A-aisdk-serve")
	s.logs = replaced(editedAll(s.logs, func(record map[string]any) bool { return !holds(record, `step\":2`) }),
		"exiting loop", func(string) string { return "stream error" })
	got := inMemory(t, configured(t, shippedRule)).report(s.logs...).forget().sent.totals(t)
	equal(t, "logs", got, sessionTotals{Turns: 1, Calls: 2, FailedCalls: 1, Tools: 2})
}

func TestATurnWhoseRootNeverComesIsWhole(t *testing.T) {
	for name, spans := range map[string][]string{
		"qwen-code-A-default":    {`"qwen-code.interaction"`},
		"qwen-code-D-default":    {`"qwen-code.interaction"`, `"qwen-code.subagent"`},
		"claude-code-documented": {`"claude_code.interaction"`},
	} {
		s := readSession(name)
		for _, text := range spans {
			s.spans = without(s.spans, text)
			equal(t, name+", both", inMemory(t, configured(t, shippedRule)).report(s.all()...).fallSilent().sent.totals(t), s.truth)
			equal(t, name+", spans", inMemory(t, configured(t, shippedRule)).report(s.spans...).forget().sent.totals(t), s.truth)
		}
	}
}

// withFailedRequest adds an HTTP request with status 500 to the model call of the first one, the given time before it.
func withFailedRequest(spans []agentRequest, before time.Duration) []agentRequest {
	isFirst := true
	failed := spans[0].edited(func(record map[string]any) bool {
		if !isFirst || record["name"] != "POST" {
			return false
		}
		for _, key := range [...]string{"startTimeUnixNano", "endTimeUnixNano"} {
			record[key] = fmt.Sprint(must(strconv.Atoi(fmt.Sprint(record[key]))) - int(before))
		}
		isFirst, record["spanId"] = false, "00000000000000aa"
		return true
	})
	return append(replaced([]agentRequest{failed}, `Value":"?200"?`, func(string) string { return `Value":500` }), spans...)
}

func TestEachOfQwensAttemptsIsAModelCall(t *testing.T) {
	s := readSession("qwen-code-A-default")
	s.spans = withFailedRequest(s.spans, 950*time.Millisecond)
	s.truth.FailedCalls = 1
	sent := inMemory(t, configured(t, shippedRule)).report(s.all()...).fallSilent().sent
	equal(t, "totals", sent.totals(t), s.truth)
	equal(t, "tree", sent.tree(), "qwen-code(chat chat run_shell_command run_shell_command chat)")
	wantInAnyOrder(t, s.all(), s.truth)
}

func TestQwensLastAttemptIsItsFailedCall(t *testing.T) {
	spans := editedAll(withFailedRequest(readSession("qwen-code-A-default").spans, 0), func(record map[string]any) bool {
		if record["name"] == "qwen-code.llm_request" && holds(record, "resp_1") {
			record["status"] = map[string]any{"code": 2}
		}
		return true
	})
	sent := inMemory(t, configured(t, shippedRule)).report(spans...).forget().sent
	equal(t, "tree", sent.tree(), "qwen-code(chat run_shell_command run_shell_command chat)")
}

func TestEachOfClaudesAttemptsIsAModelCall(t *testing.T) {
	s := readSession("claude-code-documented")
	s.spans = editedAll(s.spans, func(record map[string]any) bool {
		if holds(record, "overloaded") {
			var events []any
			for i := range 3 {
				at := must(strconv.Atoi(fmt.Sprint(record["startTimeUnixNano"]))) + i*int(time.Second)
				events = append(events, json.RawMessage(fmt.Sprintf(
					`{"name":"gen_ai.request.attempt","timeUnixNano":"%d","attributes":[{"key":"attempt","value":{"intValue":%d}}]}`, at, i+1)))
			}
			record["events"] = events
		}
		return true
	})
	s.truth.FailedCalls += 2
	equal(t, "totals", inMemory(t, configured(t, shippedRule)).report(s.all()...).fallSilent().sent.totals(t), s.truth)
	wantInAnyOrder(t, s.all(), s.truth)
}

func (s sessionTotals) twice() sessionTotals {
	usage := sessionUsage{2 * s.Input, 2 * s.Cached, 2 * s.Output, 2 * s.Reasoning}
	return sessionTotals{2 * s.Turns, 2 * s.Calls, 2 * s.FailedCalls, 2 * s.Tools, 2 * s.FailedTools, usage}
}

// otherID changes the first digit of a quoted id.
func otherID(id string) string {
	const digits = "0123456789abcdef0"
	return `"` + string(digits[strings.IndexByte(digits, id[1])+1]) + id[2:]
}

const traceIDs = `"[0-9a-f]{32}"`

func TestTwoSessionsInTheSameRequests(t *testing.T) {
	eachSession(t, func(t *testing.T, name string, s *agentSession) {
		if strings.HasSuffix(name, "proto") {
			return
		}
		others := replaced(replaced(s.all(), traceIDs, otherID), `[0-9a-f]{4}-[0-9a-f]{12}|ses_\w+`, func(id string) string { return id + "0" })
		r := inMemory(t, configured(t, shippedRule))
		for i, request := range s.all() {
			var both, other map[string][]json.RawMessage
			must(0, json.Unmarshal(request.body, &both))
			must(0, json.Unmarshal(others[i].body, &other))
			for key := range maps.Keys(both) {
				both[key] = append(both[key], other[key]...)
			}
			r.report(agentRequest{request.format, must(json.Marshal(both))})
		}
		equal(t, "totals", r.forget().sent.totals(t), s.truth.twice())
	})
}

// The session is resumed 100 s later, and the model uses the same ids for its tool calls.
func TestAResumedSession(t *testing.T) {
	eachSession(t, func(t *testing.T, name string, s *agentSession) {
		if strings.HasSuffix(name, "proto") {
			return
		}
		again := replaced(s.all(), `UnixNano": ?"1\d{9}`, func(found string) string {
			at := len(found) - 10
			return found[:at] + fmt.Sprint(must(strconv.Atoi(found[at:]))+100)
		})
		again = replaced(replaced(again, traceIDs+`|"[0-9a-f]{16}"`, otherID), `########|"prompt-|"req_|"toolu_|(process.pid","value":."intValue":"?)`,
			func(id string) string { return id + "9" })
		both := append(s.all(), again...)
		equal(t, "at once", inMemory(t, configured(t, shippedRule)).report(both...).forget().sent.totals(t), s.truth.twice())
		r := inMemory(t, configured(t, shippedRule)).report(s.all()...).fallSilent().report(again...)
		equal(t, "after a silence", r.forget().sent.totals(t), s.truth.twice())
	})
}

// The user stops the first turn's last call, and the session is never silent again.
func TestACancelledCallIsSentBeforeItsTurnIsForgotten(t *testing.T) {
	s := readSession("codex-C-logs-traces-codemode-tui")
	logs := without(s.logs, `"1500"`)
	r := inMemory(t, configured(t, shippedRule)).report(logs...)
	for range (r.config.Splice.Remember+r.config.Splice.Hold)/time.Minute + 2 {
		r.report(logs[6]).wait(time.Minute)
	}
	equal(t, "unfinished", r.sent.contains("tracefix.unfinished"), true)
	s.truth.sessionUsage = sessionUsage{s.truth.Input - 1500, s.truth.Cached - 1000, s.truth.Output - 120, s.truth.Reasoning - 40}
	equal(t, "totals", r.forget().sent.totals(t), s.truth)
}

func TestALateReportIsPriced(t *testing.T) {
	cost := func(sent output) (sum float64) {
		for _, s := range sent {
			if value, ok := s.Attributes().Get("tracefix.cost.usd"); ok {
				sum += value.Double()
			}
		}
		return sum
	}
	s := readSession("gemini-cli-A-default")
	want := cost(inMemory(t, configured(t, shippedRule)).report(s.all()...).forget().sent)
	got := cost(inMemory(t, configured(t, shippedRule)).report(s.spans...).fallSilent().report(s.logs...).forget().sent)
	equal(t, "cost", fmt.Sprintf("%.6f %v", got, got > 0), fmt.Sprintf("%.6f true", want))
}

// BenchmarkCodexLogs has 100 sessions side by side, and a turn of 34 records a request.
func BenchmarkCodexLogs(b *testing.B) {
	const sessions, turns = 100, 20
	var requests [][]byte
	var records int
	recorded := readSession("codex-A-logs-proto").logs
	for i := range sessions * turns {
		var body []byte
		for _, request := range recorded {
			logs := must((&plog.ProtoUnmarshaler{}).UnmarshalLogs(request.body))
			for _, resource := range logs.ResourceLogs().All() {
				for _, scope := range resource.ScopeLogs().All() {
					for _, record := range scope.LogRecords().All() {
						record.SetObservedTimestamp(record.ObservedTimestamp() + pcommon.Timestamp(i/sessions)*60e9)
						record.Attributes().PutStr("conversation.id", fmt.Sprint("session ", i%sessions))
						records++
					}
				}
			}
			body = append(body, must((&plog.ProtoMarshaler{}).MarshalLogs(logs))...)
		}
		requests = append(requests, body)
	}
	b.ReportAllocs()
	for b.Loop() {
		c, now := config.Default(), time.Now()
		disk := store.Temporary(c.Store.MaxSize, zerolog.Nop())
		p := must(pipeline.New(c.Pipeline(), pipeline.Options{
			Formats: receiver.Formats(), Now: func() time.Time { return now }, Store: disk, Output: &pipeline.Direct{Emit: func(otlp.Record) {}},
		}))
		for _, request := range requests {
			must(p.Ingest(b.Context(), must(receiver.Lookup("otlp-logs-proto")), request, c.Receiver.Options()))
			now = now.Add(time.Minute / sessions)
			must(0, p.Tick(b.Context()))
		}
		must(0, errors.Join(p.Finish(b.Context()), p.Close(), disk.Close()))
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*records), "µs/record")
}
