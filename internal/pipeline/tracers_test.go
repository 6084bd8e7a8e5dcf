package pipeline_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
		"another service's run": {bytes.ReplaceAll(tracedBy("b", "other", 2, "in=9 out=4"), []byte("2000000000"), []byte("2010000000")), twice},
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
	spent := r.spentByAgent()
	equal(t, "the agent's, and the rest", fmt.Sprint(spent["a"], spent[""]), "3 4")
	equal(t, "held at a stop", r.post("otlp", own(8)).stop().spentByAgent()[""], 8)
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

// inMilliseconds takes the times that written has for seconds as milliseconds.
func inMilliseconds(body []byte) []byte {
	const epoch = 1798761600
	return regexp.MustCompile(`UnixNano":"\d+`).ReplaceAllFunc(body, func(field []byte) []byte {
		key, digits, _ := bytes.Cut(field, []byte(`":"`))
		seconds := must(strconv.ParseInt(string(digits), 10, 64))/1e9 - epoch
		return fmt.Appendf(nil, `%s":"%d`, key, epoch*1e9+seconds*1e6)
	})
}

func TestBusySendersWithLikeRunsAreNoTwins(t *testing.T) {
	const runs = 500 // each, at 20 a second
	for _, other := range [][2]string{{"shop", "b"}, {"other", "b"}, {"other", "opentelemetry.instrumentation.openai"}} {
		random, r, input := rand.New(rand.NewPCG(1, 0)), onDisk(t, ""), 0
		for batch := range 10 {
			sender := [][2]string{{"shop", "a"}, other}[batch%2]
			var body []byte
			for run := range runs / 5 {
				start, in := batch/2*5000+random.IntN(5000), 300+random.IntN(200)
				reply := start + 400 + random.IntN(400)
				end, by := reply+20+random.IntN(100), " scope="+sender[1]
				input += in
				body = append(body, ofService(sender[0], inMilliseconds(written(1+batch*runs+run,
					fmt.Sprintf("2<1 chat model=m in=%d out=1 at=%d-%d%s", in, start, reply, by),
					fmt.Sprintf("3<1 execute_tool tool=find at=%d-%d%s", reply, end, by),
					fmt.Sprintf("1 invoke_agent at=%d-%d%s", start, end, by))))...)
			}
			r.post("otlp", body)
		}
		equal(t, fmt.Sprint(other), r.wait(batchWait).wait(batchWait).counted(), fmt.Sprint(input, 0, 2*runs, 2*runs, 2*runs))
	}
}

func TestSpansThatDifferAreNoTwinsInTheMetrics(t *testing.T) {
	partners := slices.Concat(tracedBy("a", "shop", 8, "in=1 out=1"), tracedBy("b", "shop", 9, "in=1 out=1"))
	for spans, want := range map[[2]string]string{
		{"embeddings model=m in=5", "embeddings model=m in=3"}:      "9 0 2 1 1",
		{"chat model=m in=4 out=1", "chat model=n in=4 out=1"}:      "9 0 4 1 1",
		{"chat model=m in=4", "chat model=p/m-2026-01-01 in=4"}:     "5 0 3 1 1",
		{"execute_tool tool=find", "execute_tool tool=find failed"}: "1 0 2 3 1",
		{"execute_tool tool=find", "execute_tool tool=find at=8-9"}: "1 0 2 3 1",
	} {
		r := onDisk(t, "").post("otlp", partners, ofService("shop", written(1, "1 "+spans[0])), ofService("shop", written(2, "1 "+spans[1]+" scope=b")))
		equal(t, fmt.Sprint(spans), r.counted(), want)
	}
}

func TestAToolInsideAnotherTracersOfItsNameIsThatCall(t *testing.T) {
	for inner, want := range map[string]string{"tool=find scope=b": "1:1", "tool=find": "1:2", "tool=other scope=b": "1:2"} {
		r := onDisk(t, "").post("otlp", written(1, "3<2 execute_tool at=4-5 "+inner, "2<1 execute_tool tool=find at=1-8", "1 invoke_agent"))
		equal(t, inner, r.sent.values("tracefix.total.tool_calls"), want)
		wantUnchangedByASecondPass(t, r.config, r.sent)
	}
}

func TestLiteLLMsFiguresOnItsCallersSpanCountWhereItsLastRequestHasNone(t *testing.T) {
	const raw = " /raw_gen_ai_request scope=litellm llm.openai.model="
	const embedding, stream = "2<1" + raw + `text-embedding-3-small llm.openai.usage={"prompt_tokens":7,"completion_tokens":0} at=1-2`, raw + "m llm.openai.stream=True"
	const caller = "1 /ask litellm.call_id=c model=m in=9 out=3"
	for want, spans := range map[string][]string{
		"16 0 1 0 0": {embedding, "3<1" + stream + " at=3-4", caller},
		"9 0 2 0 0":  {"2<1" + stream + " at=1-2", "3<1" + stream + " at=3-4", caller},
		"9 0 1 0 0":  {"3<1" + stream + " at=3-4", "1 /litellm_request scope=litellm model=m in=9 out=3"},
	} {
		r := onDisk(t, splicing("step")).post("otlp", bytes.ReplaceAll(written(1, spans...), []byte(`"/`), []byte(`"`)))
		equal(t, fmt.Sprint(spans), r.counted(), want)
		wantTotalsAndContext(t, want, r.sent)
		wantUnchangedByASecondPass(t, r.config, r.sent)
	}
}

func TestATwinTakesNoCallOrFailureWithIt(t *testing.T) {
	const outer, inner, agent = "2<1 execute_tool tool=find at=1-4", "3<2 execute_tool tool=find at=1-4 scope=b", "1 invoke_agent"
	r := onDisk(t, "").post("otlp", written(1, inner)).wait(5*time.Second).post("otlp", written(1, outer))
	r.wait(r.config.Splice.Hold-5*time.Second).post("otlp", written(1, agent))
	equal(t, "the inner leaves first", r.sent.values("tracefix.total.tool_calls"), "1:1")

	tools := onDisk(t, "").post("otlp", written(1, inner+" at=2-3 failed", outer, agent)).sent.innermost("execute_tool")
	equal(t, "only the inner has failed", len(tools) == 1 && tools[0].failed(), true)

	const pruning = "splice: {rules: [{action: prune, type: [step]}]}"
	for twin, want := range map[string]string{"": "1:- 3:1", "failed": "1:- 2:- 3:1"} {
		sent := onDisk(t, pruning).post("otlp", written(1, "3<2 chat model=m out=1", "2<1 invoke_agent agent=a "+twin, agent+" agent=a")).sent
		equal(t, "with steps pruned,"+twin, strings.ReplaceAll(sent.values(keyAgent, keyOutput), "a,", ""), want)
	}
}
