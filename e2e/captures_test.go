package e2e

import (
	"io"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tracefixd/bench/rig"
)

const (
	inputTokens  = "gen_ai.usage.input_tokens"
	outputTokens = "gen_ai.usage.output_tokens"

	nestedAgent = "testdata/producers/llm-sdk/v3.3.1/03-nested-agent.ontrace.ndjson"
	// nestedAgentID is the trace id in the SDK's own OTLP export of that run.
	nestedAgentID = "d132649047b8e6e9377899d635563e8f"

	gpt   = "chat gpt-4.1"
	haiku = "chat claude-haiku-4-5-20251001"
)

func TestNestedAgentEventsReadBackAsOneTrace(t *testing.T) {
	wantNestedAgent(t, tracefixdBinary(t))
}

// wantNestedAgent is the main job: events in, one spliced trace of 10 spans out.
func wantNestedAgent(t *testing.T, binary string) {
	t.Helper()
	backend := startJaeger(t)
	postNestedAgent(t, startBinary(t, binary, backend.splicing("[{action: splice, type: [http]}]")))
	trace := backend.awaitTree(t, nestedAgentID, "invoke_agent planner("+gpt+
		", execute_tool ask_researcher(invoke_agent researcher("+haiku+", execute_tool search, "+haiku+")), "+
		gpt+", execute_tool save_note, "+gpt+")")
	trace.wantSum(t, inputTokens, 970)
	trace.wantSum(t, outputTokens, 100)
}

func TestSplicingToolsHangsTheResearcherUnderThePlanner(t *testing.T) {
	backend := startJaeger(t)
	postNestedAgent(t, startDaemon(t, backend.splicing("[{action: splice, type: [http, tool]}]")))
	backend.awaitTree(t, nestedAgentID,
		"invoke_agent planner("+gpt+", invoke_agent researcher("+haiku+", "+haiku+"), "+gpt+", "+gpt+")").
		wantSum(t, inputTokens, 970)
}

func postNestedAgent(t *testing.T, daemon *rig.Daemon) {
	t.Helper()
	postLines(t, "http://"+daemon.HTTP+"/v1/events/llm-sdk", repoFile(t, nestedAgent))
}

func TestLangChainCaptureIsSplicedAndStripped(t *testing.T) {
	backend := startJaeger(t)
	daemon := startDaemon(t, backend.splicing(spliceJob))
	postLines(t, "http://"+daemon.HTTP+"/v1/traces", repoFile(t, "testdata/frameworks/openinference-langchain/traces.otlp.jsonl"))
	trace := backend.awaitTree(t, "7fc52621ce724e9e3b3f13154bbd2b7d",
		"POST(invoke_agent support(chat gpt-5-mini, execute_tool get_weather, execute_tool lookup_order, chat gpt-5-mini))")
	trace.wantSum(t, inputTokens, 2700)
	trace.wantNoContent(t)
}

// In this capture only the agent names itself and its conversation.
func TestAConversationsModelCallsAreFoundByAttribute(t *testing.T) {
	const traceID = "37a93c3fe47d602b2b6e5ff1ace3f4c7"
	backend := startJaeger(t)
	daemon := startDaemon(t, backend.splicing(spliceJob))
	postLines(t, "http://"+daemon.HTTP+"/v1/traces", repoFile(t, "testdata/emitters/mcp.jsonl"))
	backend.awaitTree(t, traceID, "invoke_agent support(initialize, tools/list, resources/read, chat gpt-5-mini, "+
		"execute_tool get_weather, execute_tool lookup_order, chat gpt-5-mini)")

	// Jaeger wants one span to have the operation and all the tags.
	search := func(conversation string) []gjson.Result {
		query := url.Values{
			"service": {"mcp-client"}, "operation": {"chat gpt-5-mini"}, "start": {"1"}, "end": {"4000000000000000"},
			"tag": {"gen_ai.conversation.id:" + conversation, "gen_ai.agent.name:support"},
		}
		return backend.get(t, "/api/traces?"+query.Encode()).Get("data").Array()
	}
	found := search("conv-1")
	if len(found) != 1 || len(search("another")) != 0 {
		t.Fatalf("found %d traces of the conversation, and %d of another", len(found), len(search("another")))
	}
	var tokens, cost, total float64
	for _, s := range found[0].Get("spans").Array() {
		tag := func(key string) gjson.Result { return s.Get(`tags.#(key=="` + key + `").value`) }
		if tag("gen_ai.conversation.id").Str == "conv-1" {
			tokens, cost = tokens+tag(inputTokens).Num, cost+tag("tracefix.cost.usd").Num
		}
		total = max(total, tag("tracefix.total.cost_usd").Num)
	}
	if tokens != 2700 || cost == 0 || math.Abs(cost-total) > 1e-12 {
		t.Errorf("the conversation has %g tokens and costs %g, and its run %g", tokens, cost, total)
	}
}

func TestTheDaemonHasTheMetricsOfTheAlertsAndTheDashboard(t *testing.T) {
	daemon := startDaemon(t, startJaeger(t).splicing(spliceJob))
	postLines(t, "http://"+daemon.HTTP+"/v1/traces", repoFile(t, "testdata/emitters/mcp.jsonl"))
	reply, err := http.Get("http://" + daemon.Admin + "/metrics")
	must(t, err)
	defer reply.Body.Close()
	exposed, err := io.ReadAll(reply.Body)
	must(t, err)
	queries := string(repoFile(t, "deploy/prometheus/alerts.yaml")) + strings.Join(dashboardQueries(t), " ")
	for _, name := range regexp.MustCompile(`\b(tracefixd|gen_ai|service)_\w+`).FindAllString(queries, -1) {
		if !regexp.MustCompile(`\b` + name + `[ {=]`).Match(exposed) {
			t.Errorf("the daemon has no %s", name)
		}
	}
}
