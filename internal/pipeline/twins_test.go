package pipeline_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"tracefixd/span"
)

const (
	byClient  = " scope=com.anthropic.sdk.python"
	keyOutput = span.UsagePrefix + "output_tokens"
)

func TestOneSpanOfACallStaysAModelCall(t *testing.T) {
	const agent, call = "1 invoke_agent", "2<1 chat model=m in=5 gen_ai.response.id=r at=1-8"
	const client = " chat model=m in=5 out=3 gen_ai.response.id=r at=2-7" + byClient
	for name, c := range map[string]struct {
		spans []string
		want  string
	}{
		"a client beside it":               {[]string{agent, call + " out=3", "3<1" + client}, "2:3,35,- 3:-,-,step"},
		"a client beside it counts less":   {[]string{agent, call + " out=4", "3<1" + client}, "2:3,35,- 3:-,-,step"},
		"a client inside it counts less":   {[]string{agent, call + " out=4", "3<2" + client}, "2:3,35,- 3:-,-,step"},
		"a client whose clock is behind":   {[]string{"3<2" + client + " at=0-7", call + " out=3", agent}, "2:3,35,- 3:-,-,step"},
		"a client beside it counts more":   {[]string{agent, call + " out=1", "3<1" + client}, "2:1,15,- 3:2,20,-"},
		"a twin that lacks the writes":     {[]string{agent, call + " out=3 cached=2 gen_ai.response.id=", "3<1" + client + " gen_ai.response.id= in=6 cached=2 gen_ai.usage.cache_write.input_tokens=1"}, "2:3,33,- 3:-,1,-"},
		"a client alone":                   {[]string{agent, "3<1" + client}, "3:3,35,-"},
		"a client with another response":   {[]string{agent, call + " out=3", "3<1" + client + " gen_ai.response.id=s"}, "2:3,35,- 3:3,35,-"},
		"a log of its usage":               {[]string{agent, call + " out=3", "3<1 /log model=m gen_ai.provider.name=p in=5 out=3 at=8-8"}, "2:3,35,- 3:-,-,step"},
		"a log that is its only record":    {[]string{agent, "3<1 /log model=m gen_ai.provider.name=p in=5 out=3 at=8-8"}, "3:3,35,-"},
		"a sum in MLflow that has another": {[]string{`1 /run mlflow.spanType=AGENT mlflow.chat.tokenUsage={"input_tokens":9,"output_tokens":7}`, call + " out=3"}, "1:4,-,- 2:3,35,-"},
	} {
		t.Run(name, func(t *testing.T) {
			config := configured(t, dollarAToken)
			sent := inMemory(t, config).post("otlp", written(1, c.spans...)).sent
			equal(t, "output, cost and type", sent.values(keyOutput, span.KeyCost, span.KeyType), c.want)
			wantTotalsAndContext(t, "totals", sent)
			wantUnchangedByASecondPass(t, config, sent)
		})
	}
}

func TestASpanThatOnlyWrapsModelCallsIsNoCallInTheMetrics(t *testing.T) {
	const outer, inner = "1 chat model=m ", "2<1 chat model=m scope=b at=2-4 "
	const usage = "in=5 out=1"
	for name, c := range map[string]struct {
		spans []string
		calls uint64
	}{
		"a sum":                   {[]string{outer + "in=9 out=2", inner + usage, "3<1 chat model=m scope=b at=5-6 in=4 out=1"}, 2},
		"a sum with a cost":       {[]string{outer + "in=9 out=2 usd=3", inner + usage, "3<1 chat model=m scope=b at=5-6 in=4 out=1"}, 2},
		"a failure above a retry": {[]string{outer + "failed", inner + usage, "3<2 /POST failed"}, 2},
		"embeddings inside":       {[]string{outer, "2<1 embeddings model=e in=5"}, 1},
		"no usage":                {[]string{outer, inner + usage}, 1},
		"embeddings, no usage":    {[]string{outer + usage, "2<1 embeddings model=e"}, 1},
		"both failed":             {[]string{outer + "failed", inner + "failed"}, 1},
		"only the outer failed":   {[]string{outer + "failed", inner + usage}, 2},
		"only the inner failed":   {[]string{outer + usage, inner + "failed"}, 2},
	} {
		for _, rate := range []string{"1", "0"} {
			r := onDisk(t, "sampler: {rate: "+rate+"}").post("otlp", written(1, c.spans...))
			equal(t, name+" at rate "+rate, r.meteredCalls(modelCalls), c.calls)
		}
	}
}

func TestACallCountsThoughItsClientsSpanWasEnteredBeforeItCame(t *testing.T) {
	const call = " chat model=m in=5 out=3 at=1-8"
	r := onDisk(t, "").post("otlp", written(1, "9<1 /work")).wait(time.Minute)
	r.post("otlp", written(1, "3<2"+call+byClient)).wait(4 * time.Minute).kill()
	r.post("otlp", written(1, "2<1"+call, "4<1"+call+" scope=b", "1 invoke_agent"))
	equal(t, "totals", r.sent.values("tracefix.total.model_calls", "tracefix.total.output_tokens"), "1:1,3")
	equal(t, "metered", r.meteredCalls(modelCalls), 1)
}

func TestCallsAreMeteredOnceAcrossAStop(t *testing.T) {
	const call = "2<1 chat model=m at=1-4 "
	for name, c := range map[string]struct{ before, after string }{
		"an attempt without usage": {"3<2 /attempt model=m gen_ai.provider.name=p at=2-3", call + "in=5"},
		"the agent's sum":          {"1 invoke_agent in=5", call + "in=5"},
	} {
		r := onDisk(t, "").post("otlp", written(1, c.before)).stop().post("otlp", written(1, c.after)).timeOut()
		equal(t, name, r.meteredCalls(modelCalls), 1)
	}
	start := bytes.Replace(written(1, call), []byte("endTimeUnixNano"), []byte("none"), 1)
	r := onDisk(t, "").post("otlp", start).stop().post("otlp", written(1, call+"in=5")).timeOut()
	equal(t, "its start", r.meteredCalls(modelCalls), 1)
}

func TestAFrameworksBriefSpanBeforeTheClientsCallIsItsTwin(t *testing.T) {
	const wrapping = " scope=openinference.instrumentation.openai"
	for spans, want := range map[[2]string]int64{
		{"at=1-2", "at=2-8" + wrapping}: 3,
		{"at=1-4", "at=4-8" + wrapping}: 6,
		{"at=1-2", "at=3-8" + wrapping}: 6,
		{"at=1-2", "at=2-8 scope=b"}:    6,
	} {
		first, second := written(1, "2<1 chat model=m in=5 out=3 "+spans[0]), written(1, "3<1 chat model=m in=5 out=3 "+spans[1])
		for _, order := range [][2][]byte{{first, second}, {second, first}} {
			r := onDisk(t, "").post("otlp", order[0]).stop().post("otlp", order[1], written(1, "1 invoke_agent"))
			equal(t, fmt.Sprint(spans), r.sent.tokens()[span.Output], want)
		}
	}
}

func TestTwoTracersSpansOfAToolAreOneCall(t *testing.T) {
	const tool = "<1 execute_tool tool=find at=1-4"
	for name, c := range map[string]struct {
		others []string
		calls  uint64
	}{
		"another scope":      {[]string{"3" + tool + " scope=b"}, 1},
		"two of each":        {[]string{"3" + tool, "4" + tool + " scope=b", "5" + tool + " scope=b"}, 2},
		"one and two":        {[]string{"3" + tool + " scope=b", "4" + tool + " scope=b"}, 2},
		"the same scope":     {[]string{"3" + tool}, 2},
		"another tool":       {[]string{"3" + tool + " scope=b tool=other"}, 2},
		"one that is longer": {[]string{"3" + tool + " scope=b at=1-5"}, 2},
	} {
		body := written(1, append(c.others, "2"+tool, "1 invoke_agent")...)
		r := onDisk(t, "").post("otlp", body)
		equal(t, name, r.sent.values("tracefix.total.tool_calls"), fmt.Sprint("1:", c.calls))
		equal(t, name+": metered at rate 0", onDisk(t, "sampler: {rate: 0}").post("otlp", body).meteredCalls(toolCalls), c.calls)
		wantUnchangedByASecondPass(t, r.config, r.sent)
	}
}

func TestTwoTracersSpansOfAnAgentAreOneRunInTheMetrics(t *testing.T) {
	for inner, want := range map[string]uint64{"agent=a scope=b": 1, "agent=b": 2, "agent=a at=1-8": 2} {
		r := onDisk(t, "").post("otlp", written(1, "2<1 invoke_agent "+inner, "1 invoke_agent agent=a"))
		equal(t, inner, r.meteredCalls(agentRuns), want)
	}
	recorded := receive(t, recordings+"langgraph-langfuse-openllmetry/requests.http.gz")
	equal(t, "recorded", onDisk(t, "").ingest(recorded...).timeOut().meteredCalls(agentRuns), 1)
}
