package pipeline_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/metrics"
	"tracefixd/span"
)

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

func TestAnInstrumentationsOwnTraceOfAFrameworksCallCountsNothing(t *testing.T) {
	const wrapping = " scope=openinference.instrumentation.openai"
	const agent, call, root = "1 invoke_agent", "2<1 chat model=m in=5 out=3 at=1-8", "3 chat model=m in=5 out=3 at=2-8"
	for name, c := range map[string]struct {
		call  string
		own   []string
		calls int64
	}{
		"a root":                      {call, []string{root + wrapping}, 1},
		"with the client's span":      {call, []string{"4<3 chat model=m in=5 out=3 at=2-8" + byClient, root + wrapping}, 1},
		"whose client has the counts": {call, []string{"4<3 chat model=m in=5 out=3 at=2-8" + byClient, "3 chat model=m at=2-8" + wrapping}, 1},
		"that ends much earlier":      {call, []string{root + " at=2-7" + wrapping}, 2},
		"of a framework":              {call, []string{root + " scope=openinference.instrumentation.openai_agents"}, 2},
		"of another maker's model":    {call + " model=claude-x", []string{root + wrapping + " model=gpt-5"}, 2},
		"of a model spelled its way":  {call + " model=openai/GPT-5", []string{root + wrapping + " model=gpt-5-2025-08-07"}, 1},
		"beside a call with its own":  {call + "\n5<2 chat model=m in=5 out=3 at=2-8" + wrapping, []string{root + wrapping}, 2},
		"beside another of its own":   {call + wrapping, []string{root + wrapping}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			framework, own := written(1, append(strings.Split(c.call, "\n"), agent)...), written(2, c.own...)
			for order, r := range map[string]*rig{
				"one request":         onDisk(t, "").post("otlp", slices.Concat(own, framework)),
				"its own first":       onDisk(t, "").post("otlp", own, framework),
				"the framework first": onDisk(t, "").post("otlp", framework, own),
				"a stop between":      onDisk(t, "").post("otlp", own).stop().post("otlp", framework),
			} {
				equal(t, order+": output", r.wait(batchWait).sent.tokens()[span.Output], 3*c.calls)
				if order != "a stop between" {
					equal(t, order+": metered", r.meteredCalls(modelCalls), uint64(c.calls))
				}
				wantUnchangedByASecondPass(t, r.config, r.sent)
			}
		})
	}
	equal(t, "sent at once, with no twin ever", len(onDisk(t, "").post("otlp", written(1, root+wrapping)).sent), 1)
}

// withResource gives what written returns a resource with one attribute.
func withResource(key, value string, body []byte) []byte {
	resource := fmt.Sprintf(`"resource":{"attributes":[{"key":%q,"value":{"stringValue":%q}}]},`, key, value)
	return bytes.Replace(body, []byte(`"scopeSpans"`), []byte(resource+`"scopeSpans"`), 1)
}

func ofService(name string, body []byte) []byte { return withResource("service.name", name, body) }

func TestAnInstrumentationsTwinInAnotherServiceNeedsItsResponse(t *testing.T) {
	const root = "3 chat model=m in=5 out=3 at=2-8 scope=openinference.instrumentation.openai gen_ai.response.id=r"
	for call, want := range map[string]string{
		"":                              "2:3,- 3:3,35",
		" gen_ai.response.id=r":         "2:3,- 3:-,35",
		" gen_ai.response.id=r model=m": "2:3,35",
	} {
		framework := ofService("a", written(1, "1 invoke_agent", "2<1 chat in=5 out=3 at=1-8"+call))
		r := onDisk(t, dollarAToken).post("otlp", framework, ofService("b", written(2, root)))
		equal(t, "output and cost,"+call, r.sent.values(keyOutput, span.KeyCost), want)
	}

	inner := ofService("b", written(2, "3<4 chat model=m in=5 out=3 at=2-8"+byClient))
	r := onDisk(t, "").post("otlp", ofService("a", written(1, "1 invoke_agent", "2<1 chat model=m in=5 out=3 at=1-8")), inner).stop()
	equal(t, "with a client's span that a stop cuts off", r.sent.values(keyOutput), "2:3 3:3")
}

func TestAnInstrumentationThatHasHadTwinsWaitsForTheFramework(t *testing.T) {
	own := func(run int) []byte {
		return written(10+run, fmt.Sprint("3 chat model=m out=3 at=2-8 scope=openinference.instrumentation.openai in=", run))
	}
	framework := func(run int) []byte {
		return written(run, "1 invoke_agent", fmt.Sprint("2<1 chat model=m out=3 at=1-8 in=", run))
	}
	r := onDisk(t, "").post("otlp", own(1), framework(1)).kill()
	equal(t, "the first", r.sent.values(keyOutput), "3:3")
	r.sent = nil
	equal(t, "the second", r.post("otlp", own(2)).wait(5*time.Second).post("otlp", framework(2)).wait(time.Second).sent.values(keyOutput), "2:3")
	r.sent = nil
	equal(t, "a framework's alone", r.post("otlp", framework(3)).sent.values(keyOutput), "2:3")
}

func TestTheClientsSpanBelowAnInstrumentationsRootCountsOnce(t *testing.T) {
	framework := written(1, "2<1 chat model=m in=9 cached=4 out=3 at=1-8", "1 invoke_agent")
	client := written(2, "4<3 chat model=m in=9 cached=4 out=3 at=3-8"+byClient)
	for _, counts := range []string{"in=9 cached=4 out=3", "in=9 out=3", "in=5 out=3", ""} {
		root := written(2, "3 chat model=m at=2-8 scope=openinference.instrumentation.anthropic "+counts)
		for name, r := range map[string]*rig{
			"one request":     onDisk(t, dollarAToken).post("otlp", slices.Concat(framework, client, root)),
			"its trace first": onDisk(t, dollarAToken).post("otlp", client, root, framework),
			"an early stop":   onDisk(t, dollarAToken).post("otlp", client).stop().post("otlp", slices.Concat(root, framework)),
			"a late stop":     onDisk(t, dollarAToken).post("otlp", framework, client).stop().post("otlp", root),
		} {
			sent := r.wait(batchWait).sent
			equal(t, counts+", "+name, sent.tokens(), tokens{9, 3, 4})
			equal(t, counts+", "+name+": cost", sent.sum(span.KeyCost), span.CostOf(35))
		}
	}
}

func TestACallInThreeTracesCountsOnce(t *testing.T) {
	bodies := [][]byte{
		written(3, "4 chat model=m in=9 cached=4 out=3 at=3-8"+byClient),
		written(2, "3 chat model=m in=5 out=3 at=2-8 scope=openinference.instrumentation.anthropic"),
		written(1, "2<1 chat model=m in=5 out=3 at=1-8", "1 invoke_agent"),
	}
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		all := [][]byte{bodies[order[0]], bodies[order[1]], bodies[order[2]]}
		equal(t, fmt.Sprint(order, " together"), onDisk(t, "").post("otlp", slices.Concat(all...)).wait(batchWait).sent.tokens(), tokens{9, 3, 4})
		if order != [3]int{0, 2, 1} { // there the other two are paired for good before the instrumentation's comes
			equal(t, fmt.Sprint(order, " apart"), onDisk(t, "").post("otlp", all...).wait(batchWait).sent.tokens(), tokens{9, 3, 4})
		}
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
		"a stop after the client":    func(r *rig) { r.post("otlp", own).stop().post("otlp", framework) },
		"a resend after a stop":      func(r *rig) { r.post("otlp", own).stop().post("otlp", own, framework) },
		"more than a batch":          func(r *rig) { r.post("otlp", own).wait(time.Minute).post("otlp", framework) },
		"a kill after the wait":      func(r *rig) { r.post("otlp", own).wait(batchWait).kill().post("otlp", framework) },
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

func TestAFrameworksCallGetsTheFiguresOfAClientsOwnTrace(t *testing.T) {
	const keyInput, keyCached = span.UsagePrefix + "input_tokens", span.UsagePrefix + "cache_read.input_tokens"
	const written1 = " " + span.UsagePrefix + "cache_write.input_tokens=1"
	const agent, call = "1 invoke_agent", "2<1 chat model=m at=1-8 gen_ai.response.id=r "
	own := written(2, "3 chat model=m in=9 cached=4 out=3 at=2-7 gen_ai.response.id=r"+written1+byClient)
	config := configured(t, dollarAToken)
	const exact = "2:9,4,35"
	for name, c := range map[string]struct{ counts, afterItLeft string }{
		"all of them":             {"in=9 cached=4 out=3" + written1, exact},
		"no cache counts":         {"in=9 out=3", "2:9,-,39 3:-,4,-"},
		"cache counts of 0":       {"in=9 cached=0 out=3", "2:9,0,39 3:-,4,-"},
		"an input without cache":  {"in=4 out=3", "2:4,-,34 3:5,4,1"},
		"an input without writes": {"in=8 cached=4 out=3", "2:8,4,34 3:1,-,1"},
		"another output":          {"in=9 cached=4 out=4" + written1, "2:9,4,45"},
	} {
		t.Run(name, func(t *testing.T) {
			want := func(what string, r *rig, want string) {
				t.Helper()
				sent := r.wait(batchWait).sent
				equal(t, what, sent.values(keyInput, keyCached, span.KeyCost), want)
				wantTotalsAndContext(t, what, sent)
				wantUnchangedByASecondPass(t, config, sent)
			}
			whole, open, end := written(1, agent, call+c.counts), written(1, call+c.counts), written(1, agent)
			want("the client first", onDisk(t, dollarAToken).post("otlp", own, whole), exact)
			want("in one request", inMemory(t, config).post("otlp", slices.Concat(whole, own)), exact)
			want("the client while it waits", onDisk(t, dollarAToken).post("otlp", open, own, end), exact)
			want("a kill between", onDisk(t, dollarAToken).post("otlp", own).kill().post("otlp", whole), exact)
			want("a resend", onDisk(t, dollarAToken).post("otlp", slices.Concat(own, whole)).kill().post("otlp", slices.Concat(own, whole)), exact)
			want("the client after it left", onDisk(t, dollarAToken).post("otlp", whole, own), c.afterItLeft)

			unsampled := onDisk(t, dollarAToken+"sampler: {rate: 0}").post("otlp", own, whole).wait(batchWait)
			metered, _ := unsampled.metered()
			equal(t, "metered", metered, tokens{9, 3, 4, 1})
		})
	}
}

func TestATracerThatHasHadTwinsWaitsForTheClientsFigures(t *testing.T) {
	own := func(run int) []byte {
		return written(10+run, fmt.Sprint("3 chat model=m cached=4 out=3 at=2-7", byClient, " in=", 8+run))
	}
	framework := func(run int, model string) []byte {
		return written(run, "1 invoke_agent", fmt.Sprint("2<1 chat out=3 at=1-8 model=", model, " in=", 8+run))
	}
	for name, between := range map[string]func(*rig) *rig{"nothing": (*rig).settle, "a kill": (*rig).kill} {
		r := between(onDisk(t, dollarAToken).post("otlp", own(1), framework(1, "m")).wait(batchWait))
		r.sent = nil
		between(r.post("otlp", framework(2, "m"))).wait(5*time.Second).post("otlp", own(2)).wait(time.Second).wait(batchWait)
		equal(t, name+": cost", r.sent.values(span.KeyCost, "tracefix.total.cost_usd"), "1:-,36 2:36,-")
		wantTotalsAndContext(t, name, r.sent)

		r.sent = nil
		equal(t, name+": another model", len(r.post("otlp", framework(3, "other")).sent), 2)
		equal(t, name+": the client first", len(r.post("otlp", slices.Concat(own(4), framework(4, "m"))).sent), 5)
		r.wait(batchWait).sent = nil
		equal(t, name+": no client", len(r.post("otlp", framework(5, "m")).wait(batchWait).sent), 2)

		r.post("otlp", framework(6, "m")).wait(5 * time.Second).sent = nil
		r.post("otlp", written(6, "4<1 chat out=3 at=1-8 model=m in=15")).wait(5*time.Second).post("otlp", own(7)).wait(batchWait)
		equal(t, name+": a call that joins the wait", r.sent.values(span.KeyCost), "2:44 4:41")
	}
}

func TestTheFirstCallsThatLackTheCacheWaitForAClientOnTrial(t *testing.T) {
	inPython := func(run int, spans ...string) []byte {
		return withResource("telemetry.sdk.language", "python", written(run, spans...))
	}
	const agent, call = "1 invoke_agent", "2<1 chat model=m gen_ai.provider.name=anthropic in=9 out=3 at=1-8"
	const client = " chat model=m in=9 cached=4 out=3 at=2-7" + byClient
	for name, between := range map[string]func(*rig) *rig{"nothing": (*rig).settle, "a kill": (*rig).kill} {
		r := between(onDisk(t, dollarAToken).post("otlp", inPython(1, agent, call)))
		r.wait(5*time.Second).post("otlp", inPython(2, "3"+client)).wait(batchWait)
		equal(t, name+": cost", r.sent.values(span.KeyCost, "tracefix.total.cost_usd"), "1:-,35 2:35,-")
	}

	r := onDisk(t, "").post("otlp", inPython(1, agent, call))
	equal(t, "sent without a client", len(r.wait(batchWait).sent), 2)
	equal(t, "sent after the trial", len(r.wait(2*batchWait).post("otlp", inPython(2, agent, call)).sent), 4)

	for name, body := range map[string][]byte{
		"with cache counts": inPython(1, agent, call+" cached=0"),
		"another provider":  inPython(1, agent, strings.Replace(call, "anthropic", "openai", 1)),
		"another language":  written(1, agent, call),
		"the client inside": inPython(1, agent, call, "3<2"+client),
	} {
		equal(t, name+": waits", onDisk(t, "").post("otlp", body).Snapshot().Waiting[metrics.Holding], 0)
	}
}

func TestTwoTracersThatMiscountACallStayTwins(t *testing.T) {
	own := written(2, "3 chat model=m in=9 out=3 at=2-7 gen_ai.response.id=r"+byClient)
	named, unnamed := "2<1 chat model=m in=9 out=4 at=1-8 gen_ai.response.id=r", "4<1 chat model=m in=9 out=4 at=1-8 scope=b"
	for i, order := range [][][]byte{
		{own, written(1, named), written(1, unnamed)},
		{own, written(1, unnamed), written(1, named)},
		{written(1, unnamed, named), own},
		{written(1, named, unnamed), own},
	} {
		r := onDisk(t, "").post("otlp", order...).post("otlp", written(1, "1 invoke_agent")).wait(batchWait)
		equal(t, fmt.Sprint("order ", i), r.sent.tokens(), tokens{9, 3})
		equal(t, fmt.Sprint("order ", i, ": calls"), r.meteredCalls(modelCalls), 1)
	}
}

func TestCallsThatOnlyFailAtOneTimeAreNoTwins(t *testing.T) {
	const call = "2<1 chat model=m at=1-7 failed"
	earlierPair := [][]byte{ofService("a", written(3, clientCall)), ofService("b", written(4, "1 chat model=m in=5 out=3 at=1-8"))}
	for name, c := range map[string]struct {
		earlier        [][]byte
		service, spans string
		calls          uint64
	}{
		"twins":                         {nil, "a", call, 1},
		"a model with its provider":     {nil, "a", call + " model=anthropic/m", 1},
		"another model":                 {nil, "a", call + " model=other", 2},
		"another service":               {nil, "b", call, 2},
		"a service that has had twins":  {earlierPair, "b", call, 2},
		"a call with its client inside": {nil, "a", "5<2 chat model=m at=2-7 failed" + byClient + "," + call, 2},
	} {
		own, framework := written(2, "3 chat model=m at=2-7 failed"+byClient), written(1, strings.Split(c.spans+",1 invoke_agent", ",")...)
		r := onDisk(t, "").post("otlp", c.earlier...).post("otlp", ofService("a", own), ofService(c.service, framework)).wait(batchWait)
		equal(t, name, r.meteredCalls(modelCalls), c.calls)
	}
	r := onDisk(t, "").post("otlp", written(1, "5<2 chat model=m at=2-7 failed"+byClient)).kill()
	r.post("otlp", written(2, "3 chat model=m at=2-7 failed"+byClient), written(1, call, "1 invoke_agent")).wait(batchWait)
	equal(t, "a kill after the client inside", r.meteredCalls(modelCalls), 2)
}

func TestARunHasItsTrueTotalsThoughAClientsTraceHasLeftWithTheCall(t *testing.T) {
	own := written(2, "3 chat model=m in=9 cached=4 out=3 at=2-7"+byClient)
	framework := written(1, "2<1 chat model=m in=5 out=3 at=1-8", "1 invoke_agent")
	r := onDisk(t, dollarAToken).post("otlp", own).stop().post("otlp", framework)
	equal(t, "cost", r.sent.values(span.KeyCost), "3:35")
	equal(t, "totals", r.sent.values("tracefix.total.cost_usd", "tracefix.total.input_tokens", "tracefix.total.model_calls"), "1:35,9,1 3:35,9,1")
	wantUnchangedByASecondPass(t, r.config, r.sent)

	r = onDisk(t, dollarAToken+"sampler: {rate: 0, keep: {cost_over: 36}}").post("otlp", own).wait(time.Minute)
	r.post("otlp", slices.Concat(written(1, "4<1 chat model=m in=2 at=8-9"), framework)).wait(batchWait).wait(batchWait)
	equal(t, "a run that is kept for its cost", r.sent.values("tracefix.total.cost_usd"), "1:37")
}

func TestACallThatWaitsInAnOpenRunGetsTheFiguresOfALaterClient(t *testing.T) {
	call, own := written(1, "2<1 chat model=m in=5 out=3 at=1-8"), written(2, "3 chat model=m in=9 cached=4 out=3 at=2-7"+byClient)
	agent, step := written(1, "1 invoke_agent"), written(1, "4<1 /work")
	earlierPair := slices.Concat(written(3, "5 chat model=m in=1 out=0 at=2-7"+byClient), written(4, "6 chat model=m in=1 out=0 at=1-8"))
	for name, steps := range map[string]func(*rig){
		"a minute": func(r *rig) { r.post("otlp", call, own).wait(time.Minute) },
		"a stop":   func(r *rig) { r.post("otlp", call, own).stop() },
		"a flood": func(r *rig) {
			r.post("otlp", call, own).wait(time.Minute).kill().post("otlp", otherCalls(9, 9000)).wait(time.Minute).wait(time.Minute)
		},
		"a long run": func(r *rig) {
			r.post("otlp", earlierPair, step).wait(r.config.Splice.Hold-time.Second).post("otlp", call).wait(time.Second)
			r.post("otlp", own).wait(time.Minute)
		},
	} {
		for _, sampler := range []string{"rate: 1", "rate: 0, keep: {tokens_over: 10, window: 1h}"} {
			if name == "a flood" && sampler != "rate: 1" {
				continue // a recalled run is judged anew, by the calls that are still remembered
			}
			r := onDisk(t, "sampler: {"+sampler+"}")
			steps(r)
			sent := r.post("otlp", agent).wait(batchWait).wait(batchWait).sent
			sent = slices.DeleteFunc(sent, func(s sentSpan) bool {
				return s.attr("gen_ai.operation.name") != "invoke_agent" || s.count(span.TotalKeys[1]) == 0
			})
			equal(t, name+", "+sampler, sent.values("tracefix.total.input_tokens"), "1:9")
		}
	}
}

func TestACheckpointSavesNoPairThatIsNotDurable(t *testing.T) {
	framework := written(1, "1 invoke_agent", "2<1 chat model=m in=5 out=3 at=1-8")
	r := onDisk(t, "store: {max_size: 16MiB}").post("otlp", written(2, clientCall))
	for run := 10; len(must(os.ReadDir(filepath.Join(r.config.Store.Dir, pipeline.TracesJournal)))) < 2; run++ {
		r.post("otlp", otherCalls(run, 100))
	}
	r.store.Sync = func(file *os.File) error {
		if filepath.Ext(file.Name()) == ".log" {
			return errors.New("not yet")
		}
		return r.synced.sync(file)
	}
	_, err := r.Ingest(t.Context(), r.format("otlp"), slices.Clone(framework), r.config.Receiver.Options())
	equal(t, "refused", err != nil && r.Checkpoint(t.Context()) != nil, true)
	dir := r.copyStore()
	r.store.Sync = r.synced.sync
	equal(t, "output", r.restartFrom(dir).post("otlp", framework).wait(batchWait).sent.tokens()[span.Output], 3)
}

func TestALongRunKeepsTheFiguresOfAClientThatIsForgotten(t *testing.T) {
	own := written(2, "3 chat model=m in=9 cached=4 out=3 at=2-7"+byClient)
	r := onDisk(t, dollarAToken).post("otlp", own, written(1, "2<1 chat model=m in=9 out=3 at=1-8")).kill()
	for run := 3; run < 6; run++ {
		r.post("otlp", otherCalls(run, 4200)).wait(3 * batchWait).wait(3 * batchWait).sent = nil
	}
	equal(t, "cost", r.post("otlp", written(1, "1 invoke_agent")).sent.values(span.KeyCost), "2:35")
}

func TestACallInTwoTracesHasTheBestCost(t *testing.T) {
	own := written(2, "3 chat model=m in=9 cached=4 out=3 at=2-7"+byClient)
	reported := written(1, "2 chat model=m in=9 out=3 usd=7 at=1-8")
	for name, c := range map[string]struct {
		requests [][]byte
		want     string
	}{
		"reported":                   {[][]byte{own, reported}, "2:7,reported"},
		"reported before the client": {[][]byte{reported, own}, "2:7,reported"},
		"a model without a price":    {[][]byte{own, written(1, "2 chat model=alias in=9 cached=4 out=3 at=1-8")}, "2:35,config"},
	} {
		r := onDisk(t, dollarAToken).post("otlp", c.requests...).wait(batchWait)
		equal(t, name, r.sent.values(span.KeyCost, span.KeyCostSource), c.want)
	}
}

func TestLikeCallsAtOneTimeKeepTheirOwnTwins(t *testing.T) {
	const call = " chat model=m in=9 out=3 "
	long := written(11, "3"+call+"at=2-8 "+span.UsagePrefix+"cache_write.input_tokens=4"+byClient)
	short := written(12, "4"+call+"at=4-5 cached=4"+byClient)
	aroundLong, aroundShort := written(1, "1"+call+"at=1-9"), written(2, "2"+call+"at=3-6")
	r := onDisk(t, "").post("otlp", short, long, aroundLong, aroundShort).wait(batchWait)
	equal(t, "reads", r.sent.values(span.UsagePrefix+"cache_read.input_tokens"), "2:4")
	equal(t, "tokens", r.sent.tokens(), tokens{18, 6, 4, 4})

	r = onDisk(t, "").post("otlp", short, long, aroundLong).wait(batchWait)
	equal(t, "one without a framework", r.sent.values(keyOutput, span.KeyType), "1:3,- 3:-,step 4:3,-")

	r = onDisk(t, "")
	for id := 3; id < 6; id++ {
		r.post("otlp", written(id, fmt.Sprint(id, " chat model=m failed at=", id, "-7", byClient)))
	}
	r.post("otlp", written(1, "1 chat model=m failed at=1-7")).wait(batchWait)
	equal(t, "failures", r.meteredCalls(modelCalls), 3)
}

func TestWhatElseRecordsACallThatAClientHasStillCountsNothing(t *testing.T) {
	own := written(2, "3 chat model=m in=8 cached=4 out=3 at=2-7"+byClient)
	log := written(1, "4<1 /log model=m gen_ai.provider.name=p in=4 out=3 at=8-8")
	for name, other := range map[string][]byte{
		"a log of its usage": bytes.ReplaceAll(log, []byte("08000000000"), []byte("08005000000")),
		"a second tracer":    written(1, "4<1 chat model=m in=4 out=3 at=1-8 scope=b"),
		"a span around it":   written(1, "5<1 chat model=m at=1-8 scope=b"),
	} {
		call := "2<1 chat model=m in=4 out=3 at=1-8"
		if name == "a span around it" {
			call = "2<5" + call[3:]
		}
		for _, gap := range []time.Duration{0, time.Minute} {
			r := onDisk(t, "").post("otlp", own).wait(gap).post("otlp", slices.Concat(other, written(1, call, "1 invoke_agent")))
			sent := r.wait(batchWait).sent
			equal(t, fmt.Sprint(name, " after ", gap), sent.tokens(), tokens{8, 3, 4})
			run := strings.Fields(sent.values("tracefix.total.model_calls", "tracefix.total.input_tokens"))[0]
			equal(t, fmt.Sprint(name, " after ", gap, ": the run's calls and input"), run, "1:1,8")
			equal(t, fmt.Sprint(name, " after ", gap, ": metered"), r.meteredCalls(modelCalls), 1)
		}
	}
}

func TestAFailedCallInAClientsOwnTraceCountsOnce(t *testing.T) {
	const client, call = "3 chat model=m at=2-7" + byClient, "2<1 chat model=m "
	for name, c := range map[string]struct {
		client, framework, want string
		calls                   uint64
	}{
		"both failed":                 {client + " failed", call + "at=1-7 failed", "3:-,step", 1},
		"a stream that broke":         {client + " in=5 out=1 failed", call + "at=1-7 failed", "3:1,step", 1},
		"the framework tried again":   {client + " failed", call + "at=1-9 in=5 out=3", "2:3,-", 2},
		"the framework failed later":  {client + " failed", call + "at=1-9 failed", "", 2},
		"the framework started later": {client + " failed", call + "at=3-7 failed", "", 2},
		"only the framework failed":   {client, call + "at=1-7 failed", "", 2},
	} {
		t.Run(name, func(t *testing.T) {
			own, framework := written(2, c.client), written(1, "1 invoke_agent", c.framework)
			r := onDisk(t, "").post("otlp", own).wait(5*time.Second).post("otlp", framework).wait(batchWait)
			equal(t, "output and type", r.sent.values(keyOutput, span.KeyType), c.want)
			wantUnchangedByASecondPass(t, r.config, r.sent)
			for _, rate := range []string{"1", "0"} {
				for _, gap := range []time.Duration{0, time.Minute} {
					r := onDisk(t, "sampler: {rate: "+rate+"}").post("otlp", own).wait(gap).post("otlp", framework).wait(batchWait)
					equal(t, fmt.Sprint("metered at rate ", rate, " after ", gap), r.meteredCalls(modelCalls), c.calls)
					if rate == "1" {
						totals := strings.Fields(r.sent.values("tracefix.total.model_calls"))
						equal(t, fmt.Sprint("in the run's totals after ", gap), totals[0], "1:1")
						equal(t, fmt.Sprint("in the client's after ", gap), slices.Contains(totals, "3:1"), gap > 0 || c.calls == 2)
					}
				}
			}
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
		equal(t, sampler, metered, tokens{runs * (runs + 1) / 2, 3 * runs})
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
