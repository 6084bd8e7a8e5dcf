package pipeline_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

// tracedBy returns one tracer's trace of a run with two model calls, one of which fails, and a tool call.
func tracedBy(scope, service string, run int, counts string) []byte {
	by := " scope=" + scope
	return ofService(service, written(run,
		"4<1 execute_tool tool=find at=5-6"+by, "2<1 chat model=m failed at=1-2"+by, "3<1 chat model=m at=3-4 "+counts+by, "1 invoke_agent"+by))
}

// counted spells the input, the cache reads, and the model calls, tool calls and runs in the metrics.
func (r *rig) counted() string {
	tokens, _ := r.metered()
	return fmt.Sprint(tokens[span.Input], tokens[span.CacheRead], r.meteredCalls(modelCalls), r.meteredCalls(toolCalls), r.meteredCalls(agentRuns))
}

func TestTwoTracersTracesOfARunCountOnceInTheMetrics(t *testing.T) {
	const counts, once, twice = "in=9 out=3", "9 0 2 1 1", "18 0 4 2 2"
	for name, c := range map[string]struct {
		others []byte
		want   string
	}{
		"one service":           {tracedBy("b", "shop", 2, counts), once},
		"two names for it":      {tracedBy("b", "project", 2, counts), once},
		"three tracers":         {slices.Concat(tracedBy("b", "project", 2, counts), tracedBy("c", "other", 3, counts)), once},
		"one knows the cache":   {tracedBy("b", "shop", 2, counts+" cached=4"), "9 4 2 1 1"},
		"one has no counts":     {tracedBy("b", "shop", 2, ""), once},
		"one tracer's two runs": {tracedBy("a", "shop", 2, counts), twice},
		"two runs, one twice":   {slices.Concat(tracedBy("b", "shop", 2, counts), tracedBy("b", "shop", 3, counts)), twice},
		"another service's run": {tracedBy("b", "other", 2, "in=9 out=4"), twice},
	} {
		t.Run(name, func(t *testing.T) {
			first := tracedBy("a", "shop", 1, counts)
			for _, order := range [][][]byte{{first, c.others}, {c.others, first}} {
				equal(t, "apart", onDisk(t, "").post("otlp", order...).counted(), c.want)
				equal(t, "unsampled", onDisk(t, "sampler: {rate: 0}").post("otlp", order...).counted(), c.want)
			}
		})
	}

	r := onDisk(t, "").post("otlp", tracedBy("a", "shop", 1, counts)).stop().post("otlp", tracedBy("b", "project", 2, counts))
	equal(t, "after a stop", r.counted(), "0 0 0 0 0")
	equal(t, "each trace has its tokens", r.sent.tokens()[span.Input], 18)
}

func TestAnInstrumentationBesideAFrameworkLeavesItTheCallInTheMetrics(t *testing.T) {
	own := func(run int) []byte {
		return written(10+run, fmt.Sprint("2<1 chat model=m out=0 at=2-8 scope=opentelemetry.instrumentation.openai in=", run), "1 /ask")
	}
	framework := func(run int) []byte {
		return ofService("project", written(run, fmt.Sprint("2<1 chat model=m out=0 at=2-8 in=", run), "1 invoke_agent agent=a"))
	}
	r := onDisk(t, dollarAToken).wait(time.Second).post("otlp", slices.Concat(own(1), framework(1)))
	r.post("otlp", own(2)).wait(5*time.Second).post("otlp", framework(2)).post("otlp", own(4)).wait(batchWait)
	spent := r.spentBy("gen_ai_agent_name")
	equal(t, "the agent's, and the rest", fmt.Sprint(spent["a"], spent[""]), "3 4")
	equal(t, "held at a stop", r.post("otlp", own(8)).stop().spentBy("gen_ai_agent_name")[""], 8)
}

func TestASecondTracersToolIsNoCallAfterTheFirstHasLeft(t *testing.T) {
	const tool = "<1 execute_tool tool=find at=1-4"
	first, second := written(1, "2"+tool), written(1, "3"+tool+" scope=b", "4"+tool+" scope=b")
	for name, r := range map[string]*rig{
		"a stop":   onDisk(t, "").post("otlp", first).stop().kill(),
		"the hold": onDisk(t, "splice: {max_memory: 1KiB}").post("otlp", first).timeOut(),
	} {
		sent := r.post("otlp", second, written(1, "1 invoke_agent")).sent
		equal(t, name, sent.values("tracefix.total.tool_calls"), "1:2")
	}
	r := onDisk(t, "").post("otlp", slices.Concat(first, written(1, "1 invoke_agent")), written(1, "3"+tool+" scope=b"))
	equal(t, "after the whole trace", len(r.sent.innermost("execute_tool")), 1)
	equal(t, "metered", r.meteredCalls(toolCalls), 1)
}

func TestAnInstrumentationsSpanThatEndsAsAStreamBeginsWaitsForTheClients(t *testing.T) {
	early := written(2, "3 chat model=m at=2-3 scope=openinference.instrumentation.anthropic")
	client := written(2, "4<3 chat model=m in=9 out=3 at=2-8"+byClient)
	for name, rest := range map[string][]byte{
		"alone":              client,
		"beside a framework": slices.Concat(client, written(1, "2<1 chat model=m in=9 out=3 at=1-8", "1 invoke_agent")),
	} {
		for between, r := range map[string]*rig{
			"a minute": onDisk(t, "").post("otlp", early).wait(30 * time.Second).kill().wait(30 * time.Second),
			"a stop":   onDisk(t, "").post("otlp", early).stop(),
		} {
			r.post("otlp", rest).wait(batchWait).wait(batchWait).wait(batchWait)
			equal(t, name+", "+between+": spans that wait", r.Snapshot().Waiting[metrics.Holding], 0)
			equal(t, name+", "+between+": input", r.sent.tokens()[span.Input], 9)
			equal(t, name+", "+between+": calls", r.wait(2*time.Hour).meteredCalls(modelCalls), 1)
		}
	}
	equal(t, "sent without the client's", len(onDisk(t, "").post("otlp", early).timeOut().sent), 1)
}

func TestAToolAndItsMCPCallBesideItAreOneCall(t *testing.T) {
	const mcp = "<1 /tools/call mcp.method.name=tools/call tool=find at=1-4"
	tool, agent := written(1, "2<1 execute_tool tool=docs__find at=1-4"), written(1, "1 invoke_agent")
	for name, r := range map[string]*rig{
		"together":       onDisk(t, "").post("otlp", tool, written(1, "3"+mcp), agent),
		"the MCP first":  onDisk(t, "").post("otlp", written(1, "3"+mcp)).stop().post("otlp", tool, agent),
		"the tool first": onDisk(t, "").post("otlp", tool).stop().post("otlp", written(1, "3"+mcp), agent),
	} {
		equal(t, name, r.sent.values("tracefix.total.tool_calls"), "1:1")
		equal(t, name+": tools", len(r.sent.innermost("execute_tool")), 1)
	}

	records := decodetest.Lines(decodetest.Read(t, testdata+"producers/llm-sdk/v3.3.1/09-mcp-media.ontrace.ndjson"))
	for before := 1; before < len(records); before++ {
		r := onDisk(t, "").post("llm-sdk", records[:before]...).stop().post("llm-sdk", records[before:]...).timeOut().timeOut()
		at := slices.IndexFunc(r.sent, func(s sentSpan) bool { return s.Name() == "invoke_agent librarian" })
		equal(t, fmt.Sprint("llm-sdk, with a stop after record ", before), r.sent[at].count("tracefix.total.tool_calls"), 2)
	}
}
