package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"tracefixd/internal/status/metrics"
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
		"a client beside it counts more":   {[]string{agent, call + " out=1", "3<1" + client}, "2:1,15,- 3:2,20,-"},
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

func TestAModelsRequestForAToolGivesWayToItsExecution(t *testing.T) {
	const agent, call = "1 invoke_agent", "2<1 chat model=m in=5 at=1-4"
	const request, execution = " /asked tool.name=find tool.call.id=c", "4<1 execute_tool tool=find at=5-6"
	for name, c := range map[string]struct {
		spans []string
		want  string
		calls uint64
	}{
		"both":                  {[]string{"3<2" + request + " at=4-4", execution}, "1:1,- 3:-,step", 1},
		"the request alone":     {[]string{"3<2" + request + " at=4-4"}, "1:1,-", 1},
		"another tool":          {[]string{"3<2" + request + " at=4-4", execution + " tool=other"}, "1:2,-", 2},
		"a tool that took time": {[]string{"3<2" + request + " at=2-3", execution}, "1:2,-", 2},
		"outside a model call":  {[]string{"3<1" + request + " at=4-4", execution}, "1:2,-", 2},
		"two requests":          {[]string{"3<2" + request + " at=3-3", "4<2" + request + " at=4-4"}, "1:2,-", 2},
	} {
		t.Run(name, func(t *testing.T) {
			body, config := written(1, append(c.spans, call, agent)...), configured(t, "")
			sent := inMemory(t, config).post("otlp", body).sent
			equal(t, "tool calls and type", sent.values("tracefix.total.tool_calls", span.KeyType), c.want)
			wantUnchangedByASecondPass(t, config, sent)
			running := onDisk(t, "").post("otlp", written(1, append(c.spans, call)...)).wait(config.Splice.Hold)
			equal(t, "metered in a run that goes on", running.meteredToolCalls(), c.calls)
			for _, rate := range []string{"1", "0"} {
				r := onDisk(t, "sampler: {rate: "+rate+"}").post("otlp", written(1, c.spans...)).kill()
				equal(t, "metered at rate "+rate, r.post("otlp", written(1, call, agent)).meteredToolCalls(), c.calls)
			}
		})
	}
}

func TestAClientsOwnTraceOfAFrameworksCallCountsNothing(t *testing.T) {
	framework := written(1, "1 invoke_agent", "2<1 chat model=m in=5 out=3 at=1-8")
	for client, want := range map[string]string{
		"in=5 out=3 at=2-7" + byClient: "2:3,- 3:-,step",
		"in=5 out=4 at=2-7" + byClient: "2:3,- 3:4,-",
		"in=5 out=3 at=8-9" + byClient: "2:3,- 3:3,-",
		"in=5 out=3 at=2-7 scope=b":    "2:3,- 3:3,-",
	} {
		own := written(2, "3 chat model=m "+client)
		together := inMemory(t, configured(t, "")).post("otlp", append(own[:len(own):len(own)], framework...)).wait(batchWait).sent
		equal(t, client+", in one request", together.values(keyOutput, span.KeyType), want)
		apart := onDisk(t, "").settling().post("otlp", own, framework).wait(batchWait).sent
		equal(t, client+", a request each", apart.values(keyOutput, span.KeyType), want)
	}
}

const (
	batchWait  = 6 * time.Second
	clientCall = "3 chat model=m in=5 out=3 at=2-7" + byClient
)

// otherCalls returns a request with a trace of many model calls, which have no output.
func otherCalls(run, count int) []byte {
	spans := []string{"1 invoke_agent"}
	for i := range count {
		spans = append(spans, fmt.Sprintf("%d<1 chat model=m in=%d", i+2, i))
	}
	return written(run, spans...)
}

func TestAClientsOwnTraceCountsNothingWhateverComesBetween(t *testing.T) {
	framework, own := written(1, "1 invoke_agent", "2<1 chat model=m in=5 out=3 at=1-8"), written(2, clientCall)
	earlier := written(3, "1 chat model=m in=9"+byClient)
	for name, steps := range map[string]func(*rig){
		"the next batch":             func(r *rig) { r.post("otlp", own).wait(5*time.Second).post("otlp", framework) },
		"the batch before":           func(r *rig) { r.post("otlp", framework).wait(5*time.Second).post("otlp", own) },
		"a kill between":             func(r *rig) { r.post("otlp", own).kill().wait(5*time.Second).post("otlp", framework) },
		"a kill after both":          func(r *rig) { r.post("otlp", own, framework).kill() },
		"a kill after the framework": func(r *rig) { r.post("otlp", framework).kill().post("otlp", own) },
		"a stop after the framework": func(r *rig) { r.post("otlp", framework).stop().post("otlp", own) },
		"a flood after both":         func(r *rig) { r.post("otlp", own, framework, otherCalls(4, 9000)) },
		"a kill and a flood":         func(r *rig) { r.post("otlp", own, framework).kill().post("otlp", otherCalls(4, 9000)) },
		"a flood before the client": func(r *rig) {
			r.post("otlp", earlier, framework, otherCalls(4, 9000)).wait(5*time.Second).post("otlp", own)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := onDisk(t, "")
			steps(r)
			equal(t, "output", r.wait(batchWait).sent.tokens()[span.Output], 3)
			equal(t, "spans that wait", r.Snapshot().Waiting[metrics.Holding], 0)
		})
	}
}

func TestAClientsOwnTraceIsMeteredOnceAtAnyRate(t *testing.T) {
	const runs = 40
	for _, sampler := range []string{"rate: 1", "rate: 0.5", "rate: 0", "rate: 0, keep: {errors: true}"} {
		r := onDisk(t, "sampler: {"+sampler+"}")
		for run := 1; run <= runs; run++ {
			r.post("otlp", written(runs+run, fmt.Sprint(clientCall, " in=", run))).wait(5 * time.Second)
			r.post("otlp", written(run, "1 invoke_agent", fmt.Sprint("2<1 chat model=m out=3 at=1-8 in=", run)))
		}
		metered, _ := r.wait(batchWait).metered()
		equal(t, sampler, metered[span.Output], 3*runs)
	}
}

func TestAClientsOwnTraceWaitsOnlyForABatch(t *testing.T) {
	r := onDisk(t, "").post("otlp", written(1, clientCall, "4<3 /POST")).wait(batchWait - time.Millisecond)
	equal(t, "spans sent early", len(r.sent), 0)
	equal(t, "output", r.wait(time.Millisecond).sent.values(keyOutput), "3:3")
	equal(t, "spans sent", len(r.sent), 2)

	r = onDisk(t, "").post("otlp", written(1, "1 invoke_agent", "2<1 chat model=m in=5 out=3 at=1-8"), written(2, clientCall))
	equal(t, "spans sent at once, with the twin known", len(r.sent), 3)
}
