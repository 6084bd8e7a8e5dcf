package pipeline_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"tracefixd/internal/status/metrics"
	"tracefixd/span"
)

const (
	sessionsDir = "../../testdata/coding-agents"
	shippedRule = "splice: {rules: [{action: splice, type: [http, step]}]}"
)

// private matches what the sessions hold of their user: content, an e-mail address and the working directory.
var private = regexp.MustCompile(`CANARY|@example|home(/|%2F)dev`)

// sessionTotals is what really happened in a session.
type sessionTotals struct {
	Turns        int `json:"turns"`
	Calls        int `json:"model_calls_ok"`
	FailedCalls  int `json:"model_calls_failed"`
	Tools        int `json:"tool_calls"`
	FailedTools  int `json:"tool_calls_failed"`
	sessionUsage `json:"tokens"`
}

type sessionUsage struct{ Input, Cached, Output, Reasoning int64 }

type agentRequest struct {
	format string
	body   []byte
}

type agentSession struct {
	truth       sessionTotals
	logs, spans []agentRequest
}

func (s *agentSession) all() []agentRequest { return slices.Concat(s.logs, s.spans) }

func readSession(name string) *agentSession {
	read := func(file, format string) (requests []agentRequest) {
		packed, err := os.ReadFile(filepath.Join(sessionsDir, name, file))
		if err != nil {
			return nil
		}
		for line := range bytes.Lines(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))))) {
			if strings.HasSuffix(format, "proto") {
				line = must(base64.StdEncoding.AppendDecode(nil, line))
			}
			requests = append(requests, agentRequest{format, line})
		}
		return requests
	}
	s := &agentSession{truth: sessionTruths()[name], spans: read("traces.otlp.jsonl.gz", "otlp")}
	s.logs = append(read("logs.otlp.jsonl.gz", "otlp-logs"), read("logs.otlp.pb.b64.gz", "otlp-logs-proto")...)
	return s
}

func eachSession(t *testing.T, test func(t *testing.T, name string, s *agentSession)) {
	for _, name := range slices.Sorted(maps.Keys(sessionTruths())) {
		t.Run(name, func(t *testing.T) { test(t, name, readSession(name)) })
	}
}

func sessionTruths() (truths map[string]sessionTotals) {
	must(0, json.Unmarshal(must(os.ReadFile(sessionsDir+"/truth.json")), &truths))
	return truths
}

func (r *rig) report(requests ...agentRequest) *rig {
	r.t.Helper()
	for _, request := range requests {
		outcome, err := r.try(request.format, request.body)
		if err != nil || outcome.Rejected > 0 && !bytes.Contains(request.body, []byte("fiberId")) { // most of opencode's lines are no events
			r.t.Fatalf("error %v, outcome %+v", err, outcome)
		}
	}
	return r
}

// fallSilent lets every wait run out, the shorter ones first.
func (r *rig) fallSilent() *rig {
	r.t.Helper()
	for _, d := range [...]time.Duration{time.Second, 6 * time.Second, 6 * time.Second, r.config.Splice.Hold} {
		r.wait(d)
	}
	return r
}

func (r *rig) forget() *rig { return r.fallSilent().wait(r.config.Splice.Remember).fallSilent() }

// totals fails the test unless every trace is one tree of agents, calls and tools, all with a conversation.
func (o output) totals(t *testing.T) (got sessionTotals) {
	t.Helper()
	shape := o.shape(t)
	equal(t, "roots and orphans of "+o.tree(), [2]int{shape.roots, shape.orphans}, [2]int{shape.traces, 0})
	hasFailed := map[pcommon.SpanID]int{}
	for _, s := range o {
		if s.failed() && s.Name() == "late report" {
			hasFailed[s.ParentSpanID()] = 1
		} else if s.failed() {
			hasFailed[s.SpanID()] = 1
		}
	}
	for _, s := range o {
		failed := hasFailed[s.SpanID()]
		switch s.attr("gen_ai.operation.name") {
		case "invoke_agent":
			if s.ParentSpanID().IsEmpty() {
				got.Turns++
			}
		case "chat":
			got.Calls, got.FailedCalls = got.Calls+1-failed, got.FailedCalls+failed
		case "execute_tool":
			got.Tools, got.FailedTools = got.Tools+1, got.FailedTools+failed
		default:
			equal(t, "a span of no operation in "+o.tree(), s.Name(), "late report")
			continue
		}
		if s.attr("gen_ai.conversation.id") == "" || private.MatchString(s.json()) || strings.Contains(s.json(), "removed_failure") {
			t.Fatalf("no conversation, something private, or a step's error: %s", s.json())
		}
	}
	sum := o.tokens()
	got.sessionUsage = sessionUsage{sum[span.Input], sum[span.CacheRead], sum[span.Output], sum[span.Reasoning]}
	return got
}

func TestCodingAgentsGiveTheSameSpansInAnyOrder(t *testing.T) {
	eachSession(t, func(t *testing.T, _ string, s *agentSession) {
		want := inMemory(t, configured(t, shippedRule)).report(s.all()...).fallSilent().sent
		equal(t, "totals", want.totals(t), s.truth)
		random := rand.New(rand.NewPCG(1, 1))
		for round := range 4 {
			requests := s.all()
			if round == 3 { // each is sent twice
				requests = append(requests, requests...)
			}
			random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
			r, cut := onDisk(t, shippedRule), random.IntN(len(requests))
			r.report(requests[:cut]...).kill().report(requests[cut:]...).kill()
			r.eachFile(func(path string, content []byte) { equal(t, path, string(private.Find(content)), "") })
			sameOutput(t, fmt.Sprint("round ", round), r.fallSilent().sent, want)
			sameOutput(t, "after a replay", r.report(s.all()...).forget().sent, want)
		}
	})
}

func TestCodingAgentsWithOneSignal(t *testing.T) {
	eachSession(t, func(t *testing.T, name string, s *agentSession) {
		if len(s.logs) == 0 || len(s.spans) == 0 {
			return
		}
		want, logged := s.truth, inMemory(t, configured(t, shippedRule)).report(s.logs...).fallSilent()
		if strings.HasPrefix(name, "opencode") { // its logs hold no tokens or exit codes, and no end of a tool
			want.FailedTools, want.sessionUsage = 0, sessionUsage{}
			logged.forget()
		}
		equal(t, "logs", logged.sent.totals(t), want)
		want = s.truth
		switch name { // what the spans do not hold
		case "codex-A-logs-traces", "codex-C-logs-traces-codemode-tui":
			want.FailedTools = 0
		case "codex-retries-resumed", "codex-codemode-several":
			want.FailedTools--
		case "codex-A-logs-traces-codemode-ws":
			want.FailedTools, want.Input = 0, want.Input-900
		case "gemini-cli-A-default", "gemini-cli-B-crash", "gemini-cli-C-default-tui-auto", "gemini-cli-D-default":
			want.FailedTools, want.sessionUsage = 0, sessionUsage{}
		case "gemini-cli-A-detailed":
			want.sessionUsage = sessionUsage{Input: want.Input, Output: want.Output - want.Reasoning}
		}
		equal(t, "spans", inMemory(t, configured(t, shippedRule)).report(s.spans...).forget().sent.totals(t), want)
	})
}

func TestALateEventJoinsItsTurn(t *testing.T) {
	eachSession(t, func(t *testing.T, _ string, s *agentSession) {
		r := inMemory(t, configured(t, strings.Replace(shippedRule, "{", "{hold: 10s, ", 1)))
		for _, request := range s.logs {
			r.report(request).fallSilent()
		}
		equal(t, "logs, each after a silence, and then spans", r.report(s.spans...).forget().sent.totals(t), s.truth)
		r = inMemory(t, configured(t, shippedRule)).report(s.spans...).fallSilent().report(s.logs...)
		equal(t, "spans, and logs after a silence", r.forget().sent.totals(t), s.truth)
	})
}

var sessionRounds = flag.Int("session-rounds", 6, "orders in which each coding agent's session is tried")

func TestNoOrderSilenceOrRestartChangesASessionsTotals(t *testing.T) {
	eachSession(t, func(t *testing.T, _ string, s *agentSession) { wantInAnyOrder(t, s.all(), s.truth) })
}

// wantInAnyOrder has silences after all, most or some requests. Odd rounds cut those anew, as other batch timers would have.
func wantInAnyOrder(t *testing.T, recorded []agentRequest, want sessionTotals) {
	for round := range *sessionRounds {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			random, requests := rand.New(rand.NewPCG(2, uint64(round))), recorded
			if round%2 == 1 {
				requests = halved(requests, random)
			}
			r := onDisk(t, strings.Replace(shippedRule, "{", "{hold: 10s, remember: 1h, ", 1))
			for _, at := range random.Perm(len(requests)) {
				r.report(requests[at])
				if random.IntN(len(requests)) == 0 {
					r.kill()
				}
				if random.IntN(3) >= round/2%3 {
					r.fallSilent()
				}
			}
			equal(t, "totals of "+r.forget().sent.tree(), r.sent.totals(t), want)
		})
	}
}

// edited returns a JSON request with the spans or log records for which keep, which may change them, is true.
func (request agentRequest) edited(keep func(record map[string]any) bool) agentRequest {
	var visit func(node any)
	visit = func(node any) {
		members, _ := node.(map[string]any)
		for _, key := range [...]string{"resourceSpans", "scopeSpans", "resourceLogs", "scopeLogs", "spans", "logRecords"} {
			items, _ := members[key].([]any)
			if len(items) > 0 && (key == "spans" || key == "logRecords") {
				members[key] = slices.DeleteFunc(items, func(item any) bool { return !keep(item.(map[string]any)) })
				continue
			}
			for _, item := range items {
				visit(item)
			}
		}
	}
	var body any
	decoder := json.NewDecoder(bytes.NewReader(request.body))
	decoder.UseNumber()
	must(0, decoder.Decode(&body))
	visit(body)
	return agentRequest{request.format, must(json.Marshal(body))}
}

// halved cuts each JSON request in two.
func halved(requests []agentRequest, random *rand.Rand) (halves []agentRequest) {
	for _, request := range requests {
		if strings.HasSuffix(request.format, "proto") {
			halves = append(halves, request)
			continue
		}
		cut := random.IntN(1 + bytes.Count(request.body, []byte(`"observedTimeUnixNano"`)) + bytes.Count(request.body, []byte(`"endTimeUnixNano"`)))
		for _, isFirst := range [...]bool{true, false} {
			seen := 0
			halves = append(halves, request.edited(func(map[string]any) bool {
				seen++
				return seen <= cut == isFirst
			}))
		}
	}
	return halves
}

func TestCodingAgentsTrees(t *testing.T) {
	for name, trees := range map[string][3]string{ // of both signals, of logs and of spans
		"codex-D-logs-traces-responses": {
			"codex(chat spawn_agent(Descartes(chat exec_command chat)) chat wait_agent chat)", "",
			"codex(chat spawn_agent(subagent(chat exec_command chat)) chat wait_agent chat)",
		},
		"codex-C-logs-traces-codemode-tui": {"codex(chat exec_command chat) chat codex(chat exec_command chat) codex(chat)"},
		"codex-codemode-several":           {"codex(chat exec(exec_command exec_command) chat exec chat)"},
		"codex-two-subagents": {
			"codex(chat spawn_agent(one(chat exec_command chat)) spawn_agent(two(chat exec_command chat)) chat exec_command chat)", "",
			"codex(chat spawn_agent(subagent(chat exec_command chat)) spawn_agent(subagent(chat exec_command chat)) chat exec_command chat)",
		},
		"gemini-cli-D-default": {
			"gemini-cli(chat invoke_agent(generalist(chat run_shell_command chat complete_task)) chat)", "",
			"gemini-cli(chat invoke_agent(subagent(chat run_shell_command chat complete_task)) chat)",
		},
		"qwen-code-D-default": {"qwen-code(chat agent(general-purpose(chat run_shell_command chat)) chat)"},
		"claude-code-documented": {
			"claude-code(chat chat Bash Agent(chat Read chat) chat) claude-code(chat Write chat)",
			"claude-code(chat chat Bash Agent(Explore(chat Read chat)) chat) claude-code(chat Write chat)",
		},
	} {
		s := readSession(name)
		for i, requests := range [][]agentRequest{s.all(), s.logs, s.spans} {
			want := trees[i]
			if want == "" {
				want = trees[0]
			}
			equal(t, fmt.Sprint(name, " ", i), inMemory(t, configured(t, shippedRule)).report(requests...).fallSilent().sent.tree(), want)
		}
	}
}

func TestATurnEndsAtTheNextPromptAnEndEventOrSilence(t *testing.T) {
	for name, turns := range map[string]int{"codex-C-logs-traces-codemode-tui": 2, "gemini-cli-C-default-tui-auto": 3} {
		r := inMemory(t, configured(t, shippedRule)).report(readSession(name).logs...)
		equal(t, "at once", len(r.sent), 0)
		equal(t, "after a batch", r.wait(6*time.Second).sent.totals(t).Turns, turns)
		equal(t, "after a silence", r.timeOut().sent.totals(t).Turns, 3)
	}
}

func TestATurnIsAnOpenRunUntilItIsSent(t *testing.T) {
	eachSession(t, func(t *testing.T, _ string, s *agentSession) {
		r := inMemory(t, configured(t, shippedRule)).report(s.all()...)
		if len(r.sent) == 0 && r.OpenRuns().Count == 0 {
			t.Error("no run is open")
		}
		equal(t, "open after a silence", r.fallSilent().OpenRuns().Count, 0)
	})
}

func TestATurnThatGoesOnAfterASilenceIsRememberedWhileItLasts(t *testing.T) {
	s := readSession("gemini-cli-B-crash")
	r := inMemory(t, configured(t, shippedRule)).report(s.logs[0]).fallSilent()
	for range 3 * r.config.Splice.Remember / time.Minute {
		r.report(s.logs[1]).wait(time.Minute)
	}
	equal(t, "totals", r.report(s.logs[2]).forget().sent.totals(t), s.truth)
}

func TestCodingAgentsUnderAShortHold(t *testing.T) {
	eachSession(t, func(t *testing.T, _ string, s *agentSession) {
		r := inMemory(t, configured(t, strings.Replace(shippedRule, "{", "{hold: 500ms, ", 1))).report(s.spans...).report(s.logs...)
		equal(t, "totals", r.fallSilent().sent.totals(t), s.truth)
		equal(t, "late reports", r.sent.contains("late report"), false)
	})
}

func TestCodexWithoutItsSamplingSpanCountsOnce(t *testing.T) {
	s := readSession("codex-A-logs-traces")
	for i := range s.spans {
		s.spans[i].body = bytes.ReplaceAll(s.spans[i].body, []byte("codex.sampling"), []byte("other"))
	}
	equal(t, "both", inMemory(t, configured(t, shippedRule)).report(s.all()...).forget().sent.totals(t), s.truth)
	equal(t, "spans", inMemory(t, configured(t, shippedRule)).report(s.spans...).forget().sent.tokens()[span.Input], s.truth.Input)
}

func TestWithoutARuleInternalSpansAreStepsThatCountNothing(t *testing.T) {
	eachSession(t, func(t *testing.T, _ string, s *agentSession) {
		sent := inMemory(t, configured(t, "{}")).report(s.all()...).forget().sent
		operations := 0
		for _, one := range sent {
			if found := private.FindString(one.json()); found != "" {
				t.Fatalf("%s in %s", found, one.json())
			}
			if operation := one.attr("gen_ai.operation.name"); operation == "chat" || operation == "execute_tool" {
				operations++
			}
		}
		equal(t, "calls", operations, s.truth.Calls+s.truth.FailedCalls+s.truth.Tools)
		equal(t, "input", sent.tokens()[span.Input], s.truth.Input)
	})
}

func TestCodingAgentsLogsArePassedOnWithoutContent(t *testing.T) {
	eachSession(t, func(t *testing.T, _ string, s *agentSession) {
		r := onDisk(t, "otlp: {endpoint: 'http://backend', signals: [traces, logs]}").report(s.logs...)
		records := r.take("otlp", span.Logs)
		equal(t, "any records", len(records) > 0, true)
		for _, record := range records {
			if at := private.FindIndex(record.Request); at != nil {
				t.Fatalf("%q", record.Request[max(at[0]-100, 0):at[1]])
			}
		}
	})
}

func TestOtherLogRecordsAreRejectedAndCounted(t *testing.T) {
	r := inMemory(t, configured(t, "{}"))
	outcome := must(r.try("otlp-logs", readSession("opencode-A-aisdk-serve").logs[1].body))
	equal(t, "rejected", outcome.Rejected, 2)
	equal(t, "counted", r.Snapshot().Intake[span.Logs].Dropped[metrics.IntakeNoDestination], 2)
}

func TestCodingAgentsKeepApprovalsAndAskedContent(t *testing.T) {
	eachSession(t, func(t *testing.T, name string, s *agentSession) {
		sent := inMemory(t, configured(t, "semconv: {content: events}\n"+shippedRule)).report(s.all()...).fallSilent().sent
		has := func(operation, text string) bool {
			return slices.ContainsFunc(sent, func(s sentSpan) bool {
				return s.attr("gen_ai.operation.name") == operation && strings.Contains(s.json(), text)
			})
		}
		isOpencode := strings.HasPrefix(name, "opencode")
		equal(t, "a tool's arguments", has("execute_tool", "CANARY"), true)
		equal(t, "the prompt", has("invoke_agent", "CANARY"), !isOpencode)
		equal(t, "an approval", has("execute_tool", "tracefix.approval.decision"), !isOpencode)
	})
}

func TestALongStepOfACodingAgentGoesToo(t *testing.T) {
	request := readSession("codex-A-logs-traces").spans[0]
	request.body = bytes.ReplaceAll(request.body, []byte(`"startTimeUnixNano":"179888`), []byte(`"startTimeUnixNano":"179887`))
	sent := inMemory(t, configured(t, shippedRule)).report(request).forget().sent
	equal(t, "turns", sent.totals(t).Turns, 1)
}
