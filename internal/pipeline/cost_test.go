package pipeline_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"tracefixd/internal/config"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

const (
	keyAgent        = "gen_ai.agent.name"
	keyConversation = "gen_ai.conversation.id"
	// anyModel gives a price to the made-up models of some captures.
	anyModel = "semconv: {prices: [{model: '*', input: 3, cache_read: 0.3, output: 15}]}\n"
)

// eachRecording runs a test on the captures, the emitters' cases, the conformance suite and the producers' samples.
func eachRecording(t *testing.T, test func(*testing.T, []receivedBody)) {
	run := func(name string, read func(*testing.T) []receivedBody) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, read(t))
		})
	}
	bodies := func(format string, contents ...[]byte) (all []receivedBody) {
		for _, content := range contents {
			all = append(all, receivedBody{format, content, config.Default().Receiver.Options()})
		}
		return all
	}
	for _, glob := range []string{"frameworks/*/traces.otlp.jsonl", "emitters/*.jsonl"} {
		for _, path := range must(filepath.Glob(testdata + glob)) {
			run(path[len(testdata):], func(t *testing.T) []receivedBody { return bodies("otlp", decodetest.Read(t, path)) })
		}
	}
	for _, path := range must(filepath.Glob(recordings + "*/requests.http.gz")) {
		run(filepath.Base(filepath.Dir(path)), func(t *testing.T) []receivedBody { return receive(t, path) })
	}
	for _, c := range scenarios() {
		run(c.files, func(t *testing.T) []receivedBody { return bodies(c.format, c.requests(t)...) })
	}
}

func (r *rig) ingest(bodies ...receivedBody) *rig {
	r.t.Helper()
	for _, body := range bodies {
		must(r.Ingest(r.t.Context(), r.format(body.format), bytes.Clone(body.content), body.options))
	}
	return r.settle()
}

// count returns an integer attribute, or a cost as it is counted.
func (s sentSpan) count(key string) int64 {
	value, ok := s.Attributes().Get(key)
	switch {
	case !ok:
		return 0
	case value.Type() == pcommon.ValueTypeDouble:
		return span.CostOf(value.Double())
	}
	return value.Int()
}

func (o output) sum(key string) (sum int64) {
	for _, s := range o {
		sum += s.count(key)
	}
	return sum
}

// wantTotalsAndContext checks each trace against what its own tree says.
func wantTotalsAndContext(t *testing.T, what string, sent output) {
	t.Helper()
	for _, trace := range sent.byTrace() {
		byID, conversations := map[pcommon.SpanID]sentSpan{}, map[string]bool{}
		for _, s := range trace {
			byID[s.SpanID()] = s
			conversations[s.attr(keyConversation)] = true
		}
		delete(conversations, "")
		below := map[pcommon.SpanID]output{}
		for _, s := range trace {
			agent := ""
			for at, ok := s, true; ok; at, ok = byID[at.ParentSpanID()] {
				below[at.SpanID()] = append(below[at.SpanID()], s)
				if typeOf(at) == "agent" {
					agent = cmp.Or(agent, at.attr(keyAgent))
				}
			}
			if s.attr(span.UsagePrefix+"input_tokens") == "" || s.attr("tracefix.dialect") == "" {
				continue
			}
			lacksAgent := s.attr(keyAgent) == "" && agent != "" && typeOf(s) != "agent"
			if lacksAgent || s.attr(keyConversation) == "" && len(conversations) == 1 {
				t.Fatalf("%s: tokens without their agent or conversation: %s", what, s.json())
			}
		}
		for id, s := range byID {
			_, hasParent := byID[s.ParentSpanID()]
			isLoneOrphan := !s.ParentSpanID().IsEmpty() && len(below[id]) == 1
			if (hasParent || isLoneOrphan) && typeOf(s) != "agent" {
				continue
			}
			for total, key := range []string{span.UsagePrefix + "input_tokens", span.UsagePrefix + "output_tokens", span.KeyCost} {
				equal(t, what+": "+span.TotalKeys[total]+" of "+s.Name(), s.count(span.TotalKeys[total]), below[id].sum(key))
			}
		}
	}
}

func TestCostAndTokensAddUpToTheirTotalsInAnyOrderAndAcrossRestarts(t *testing.T) {
	eachRecording(t, func(t *testing.T, bodies []receivedBody) {
		for _, yaml := range []string{"", anyModel + splicing("http, step")} {
			c := configured(t, yaml)
			all := [][]receivedBody{bodies}
			// The producers' own records are shuffled in splits_test.go.
			if strings.HasPrefix(bodies[0].format, "otlp") && !strings.Contains(t.Name(), "llm-sdk") {
				all = orders(aBodyASpan(bodies), *shuffles/10)
			}
			first := inMemory(t, c).settling().ingest(all[0]...).finish()
			wantUnchangedByASecondPass(t, c, first)
			for i, order := range all {
				what := fmt.Sprint(yaml, "order ", i)
				r := inMemory(t, configured(t, strings.Replace(yaml, "splice: {", "splice: {max_memory: 1KiB, ", 1))).settling()
				if i < 2 && yaml != "" {
					r = onDisk(t, yaml).settling().ingest(order[:len(order)/2]...).kill()
					order = order[len(order)/2:]
				}
				sent := r.ingest(order...).finish()
				if !strings.HasSuffix(t.Name(), "langsmith-project-otel") { // its run's totals have calls that another trace counts
					wantTotalsAndContext(t, what, sent)
				}
				equal(t, what+": cost", sent.sum(span.KeyCost), first.sum(span.KeyCost))
			}
		}
	})
}

func TestOnlyATraceInSmallPiecesWaitsForOvertakenRequests(t *testing.T) {
	const top, first, second = "1 invoke_agent", "2<1 chat model=m in=1 at=1-2", "3<1 chat model=m in=2 at=3-4"
	total := span.TotalKeys[span.TotalInput]
	r := onDisk(t, "").settling()
	equal(t, "in one request", r.post("otlp", written(1, first, second, top)).sent.values(total), "1:3")

	r.sent = nil
	r.post("otlp", written(2, first), written(2, top)).wait(400 * time.Millisecond).kill().wait(400 * time.Millisecond)
	equal(t, "sent early", len(r.post("otlp", written(2, second)).wait(400*time.Millisecond).sent), 0)
	equal(t, "overtaken", r.wait(100*time.Millisecond).sent.values(total), "1:3")
	equal(t, "with a span after its top", len(r.post("otlp", written(2, "4<1 /late")).sent), 4)

	r.sent = nil
	batch := written(3, top)
	for run := range 32 {
		batch = append(batch, written(10+run, "2<1 /open")...)
	}
	equal(t, "in a batch", r.post("otlp", written(3, first), batch).sent.values(total), "1:1")
}

func TestSteadyTrafficDoesNotKeepAWholeTraceSettling(t *testing.T) {
	for _, memory := range []string{"1KiB", "1MiB"} {
		r := onDisk(t, withMemory(memory)).settling()
		r.send(made{id: 1, operation: "invoke_agent"})
		for id := 2; id <= 20; id++ {
			r.wait(400 * time.Millisecond).send(made{id: id, parent: 1, operation: "execute_tool"})
			if id == 12 {
				equal(t, "sent after 4.4 s", len(r.sent), 0)
			}
		}
		equal(t, "sent after 7.6 s", len(r.sent), 20)
	}
}

func TestCostAndTokensAddUpInOtherPeoplesCaptures(t *testing.T) {
	const samples = "../../../shared/samples/"
	paths := slices.Concat(
		must(filepath.Glob(samples+"frameworks/public-*/traces.otlp.jsonl")), must(filepath.Glob(samples+"public-traces/*.json*")),
	)
	if len(paths) == 0 {
		t.Skip("third-party captures are not part of the repository")
	}
	const input = span.UsagePrefix + "input_tokens"
	withTokens := 0
	for _, path := range paths {
		content := decodetest.Read(t, path)
		format := receiver.Recognize(content)
		if format == nil {
			continue // it has only the keys of log events
		}
		for _, yaml := range []string{"", anyModel + splicing("http, step")} {
			c := configured(t, yaml)
			r := inMemory(t, c)
			must(r.Ingest(t.Context(), format, bytes.Clone(content), c.Receiver.Options()))
			sent, what := r.finish(), path[len(samples):]+" "+yaml
			if sent.sum(input) == 0 {
				continue
			}
			withTokens++
			wantTotalsAndContext(t, what, sent)
			wantUnchangedByASecondPass(t, c, sent)
			byAgent := map[string]int64{}
			for _, s := range sent {
				byAgent[s.attr(keyAgent)] += s.count(input)
			}
			if slices.ContainsFunc(sent, func(s sentSpan) bool { return typeOf(s) == "agent" }) {
				equal(t, what+": tokens of no agent", byAgent[""], 0)
			}
			equal(t, what+": has a cost", sent.sum(span.KeyCost) > 0, true)
		}
	}
	equal(t, "any has tokens", withTokens > 0, true)
}

func (r *rig) spentByAgent() map[string]float64 {
	registry, spent := prometheus.NewRegistry(), map[string]float64{}
	registry.MustRegister(r.usage)
	for _, family := range must(registry.Gather()) {
		for _, m := range family.GetMetric() {
			for _, pair := range m.GetLabel() {
				if family.GetName() == "tracefixd_cost_usd_total" && pair.GetName() == "gen_ai_agent_name" {
					spent[pair.GetValue()] += m.GetCounter().GetValue()
				}
			}
		}
	}
	return spent
}

func TestTheCostMetricIsWholeAndNamesTheAgentAtAnyRate(t *testing.T) {
	eachRecording(t, func(t *testing.T, bodies []receivedBody) {
		if _, err := os.Stat(recordings + filepath.Base(t.Name()) + "/traces.json"); err == nil {
			return // two tracers have the run: see TestTheMetricsHaveARunOfTwoTracersOnce
		}
		want := map[string]float64{}
		for _, s := range inMemory(t, configured(t, anyModel)).ingest(bodies...).finish() {
			if s.attr(span.KeyCost) != "" {
				want[s.attr(keyAgent)] += span.USD(s.count(span.KeyCost))
			}
		}
		for _, yaml := range []string{"sampler: {rate: 0}", splicing("llm, agent")} {
			r := inMemory(t, configured(t, anyModel+yaml)).ingest(bodies...)
			r.finish()
			got := r.spentByAgent()
			if !maps.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
				t.Errorf("%s: got %v, want %v", yaml, got, want)
			}
		}
	})
}

// written returns a request for spans such as "2<1 chat in=100 gen_ai.request.model=m", in which 2 is below 1.
// Each lasts from second 0 to 9, or as at=3-4 says. The second word is the operation, or a name if it starts with /.
// The word failed sets the error status.
func written(run int, spans ...string) []byte {
	short := map[string]string{
		"in": span.UsagePrefix + "input_tokens", "out": span.UsagePrefix + "output_tokens",
		"cached": span.UsagePrefix + "cache_read.input_tokens", "usd": "gen_ai.usage.cost",
		"model": "gen_ai.request.model", "agent": keyAgent, "conversation": keyConversation,
		"tool": "gen_ai.tool.name", "args": "gen_ai.tool.call.arguments",
	}
	var scopes []string
	for _, text := range spans {
		words := strings.Fields(text)
		var id, parent, from int
		to, scope, more := 9, "a", ""
		_, _ = fmt.Sscanf(words[0], "%d<%d", &id, &parent)
		var attrs []string
		if !strings.HasPrefix(words[1], "/") {
			words = append(words, "gen_ai.operation.name="+words[1])
		}
		for _, word := range words[2:] {
			key, value, _ := strings.Cut(word, "=")
			switch key {
			case "at":
				must(fmt.Sscanf(value, "%d-%d", &from, &to))
			case "scope":
				scope = value
			case "failed":
				more = `"status":{"code":2},`
			default:
				attrs = append(attrs, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, cmp.Or(short[key], key), value))
			}
		}
		scopes = append(scopes, fmt.Sprintf(`{"scope":{"name":%q},"spans":[{"traceId":"%s","spanId":"%016x","parentSpanId":"%016x",`+
			`"name":%q,"startTimeUnixNano":"%d000000000","endTimeUnixNano":"%d000000000",%s"attributes":[%s]}]}`,
			scope, traceOf(run), id, parent, words[1], 1798761600+from, 1798761600+to, more, strings.Join(attrs, ",")))
	}
	return []byte(`{"resourceSpans":[{"scopeSpans":[` + strings.Join(scopes, ",") + `]}]}`)
}

// values spells some attributes of each span that has any of them, by its id: "2:a,b 3:-,c".
func (o output) values(keys ...string) string {
	var spans []string
	for _, s := range o {
		var values []string
		for _, key := range keys {
			values = append(values, cmp.Or(s.attr(key), "-"))
		}
		if text := strings.Join(values, ","); strings.Trim(text, "-,") != "" {
			spans = append(spans, fmt.Sprint(s.SpanID()[7], ":", text))
		}
	}
	slices.Sort(spans)
	return strings.Join(spans, " ")
}

// dollarAToken makes costs easy to read.
const dollarAToken = "semconv: {prices: [{model: m, input: 1e6, cache_read: 0, output: 1e7}]}\n"

func TestWhichSpanHasWhichCost(t *testing.T) {
	for name, c := range map[string]struct {
		spans       []string
		rules, want string
	}{
		"the table": {[]string{"1 chat model=gpt-4o-mini in=1000000 out=1000000"}, "", "1:0.75,table"},
		"reported":  {[]string{"1 chat model=m in=5 usd=0.25"}, "", "1:0.25,reported"},
		"in parts": {
			[]string{"1 chat model=m in=5 gen_ai.usage.input_cost=1 gen_ai.usage.output_cost=2"}, "", "1:3,reported",
		},
		"as JSON": {
			[]string{`1 chat model=m in=5 langfuse.observation.cost_details={"input":1,"total":4}`}, "", "1:4,reported",
		},
		"under any key":                    {[]string{"1 chat model=m in=5 acme.costUsd=2 acme.session.cost_usd=7"}, "", "1:2,reported"},
		"in the usage object":              {[]string{`1 chat model=m usage={"prompt_tokens":5,"cost":2}`}, "", "1:2,reported"},
		"Amazon's model without its maker": {[]string{"1 chat gen_ai.provider.name=aws.bedrock model=nova-pro-v1:0 in=1000000"}, "", "1:0.8,table"},
		"a reply from a cache": {
			[]string{"1 /run", "2<1 chat model=m in=5 litellm.cache_hit=True at=0-1", "3<1 chat model=m in=6 litellm.cache_hit=False at=1-2",
				`4<1 chat model=m in=7 langsmith.usage_metadata={"total_cost":0} at=2-3`},
			"", "2:0,reported 3:6,config 4:0,reported",
		},
		"of what a tool sold": {[]string{"1 execute_tool order.cost_usd=2"}, "", ""},
		"a reported 0, or nonsense": {
			[]string{"1 /run", "2<1 chat model=m in=5 usd=0 at=0-1", "3<1 chat model=m in=6 usd=NaN at=1-2", "4<1 chat model=x in=7 usd=-1 at=2-3"},
			"", "2:5,config 3:6,config",
		},
		"an unknown model": {[]string{"1 chat model=acme in=5"}, "", ""},
		"without tokens": {
			[]string{"1 invoke_agent model=m in=5", "2<1 execute_tool usd=2"}, "", "1:5,config 2:2,reported",
		},
		"twins": {
			[]string{"1 chat model=m in=5 out=1", "2<1 chat model=m in=5 out=1 scope=b at=1-8"}, "", "1:15,config",
		},
		"the twin reports it": {
			[]string{"1 chat model=m in=5 out=1", "2<1 chat model=m in=5 out=1 usd=2 scope=b at=1-8"}, "", "1:2,reported",
		},
		"the twin knows the model": {
			[]string{"1 chat model=alias in=5 out=1", "2<1 chat model=m in=5 out=1 scope=b at=1-8"}, "", "1:15,config",
		},
		"the twin knows of the cache": {
			[]string{"1 chat model=m in=5 out=1", "2<1 chat model=m in=5 out=1 cached=4 scope=b at=1-8"}, "", "1:11,config",
		},
		"a sum that does not know of the cache": {
			[]string{"1 chat model=m in=11", "2<1 chat model=m in=5 cached=4 at=1-2", "3<1 chat model=m in=6 at=3-4"},
			"", "2:1,config 3:6,config",
		},
		"a sum with more tokens": {
			[]string{"1 chat model=m in=8 out=3", "2<1 chat model=m in=5 out=1 cached=4 at=1-2"}, "", "1:23,config 2:11,config",
		},
		"a reported sum": {
			[]string{"1 chat model=m in=8 usd=10", "2<1 chat model=m in=5 usd=1 at=1-2"}, "", "1:9,reported 2:1,reported",
		},
		"spliced calls": {
			[]string{"1 invoke_agent", "2<1 chat model=m in=5 usd=2 at=1-2", "3<1 chat model=m in=6 at=3-4"},
			splicing("llm"), "1:8,config",
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := configured(t, dollarAToken+c.rules)
			sent := inMemory(t, config).post("otlp", written(1, c.spans...)).sent
			equal(t, "costs", sent.values(span.KeyCost, span.KeyCostSource), c.want)
			wantTotalsAndContext(t, "totals", sent)
			wantUnchangedByASecondPass(t, config, sent)
		})
	}
}

func TestCallsKeepTheCostThatAnEarlierSumLacks(t *testing.T) {
	calls := written(1, "2<1 chat model=m in=5 out=1 at=1-2", "3<1 chat model=m in=6 cached=4 out=2 at=3-4")
	for sum, want := range map[string]string{
		"1 invoke_agent in=11 out=3":                  "1:11,- 2:-,15 3:-,22",
		"1 chat model=alias in=11 out=3":              "1:11,- 2:-,15 3:-,22",
		"1 invoke_agent in=5 out=1 usd=100":           "1:5,100 3:6,22",
		"1 invoke_agent in=5 out=1":                   "1:5,- 2:-,15 3:6,22",
		"1 invoke_agent model=m in=11 cached=4 out=3": "1:11,37",
		"1 invoke_agent in=11 out=3 usd=37":           "1:11,37",
	} {
		r := onDisk(t, dollarAToken).post("otlp", written(1, sum)).kill().post("otlp", calls).timeOut()
		equal(t, sum, r.sent.values(span.UsagePrefix+"input_tokens", span.KeyCost), want)
		wantUnchangedByASecondPass(t, r.config, r.sent)
	}
}

func TestContextGoesDown(t *testing.T) {
	c := configured(t, "splice: {inherit: [app.tenant, app.prompt], rules: [{action: splice, name: /removed}]}")
	sent := inMemory(t, c).post("otlp", written(1,
		"1 /root app.tenant=acme app.prompt=CANARY user.id=ann@example.com",
		"2<1 invoke_agent agent=outer conversation=one",
		"3<2 /removed app.tenant=zeta",
		"4<3 chat model=m app.tenant=",
		"5<2 invoke_agent agent=inner conversation=two session.id=only",
		"6<5 execute_tool agent=own",
		"7<6 chat model=m",
		"8<2 /plain",
		"9<1 chat model=m",
	)).sent
	equal(t, "context", sent.values(keyAgent, keyConversation, "session.id", "app.tenant"),
		"1:-,-,-,acme 2:outer,one,only,acme 4:outer,one,only,zeta 5:inner,two,only,acme "+
			"6:own,two,only,acme 7:inner,two,only,acme 9:-,-,only,acme")
	equal(t, "users", strings.Count(sent.values("user.id"), "[email]"), 7)
	equal(t, "CANARY", sent.contains("CANARY"), false)
	wantUnchangedByASecondPass(t, c, sent)
}

func TestTotalsCountCallsFailuresAndRepeats(t *testing.T) {
	spans := []string{
		"3<2 execute_tool tool=search args=a failed", "4<2 execute_tool tool=search args=a",
		"5<2 execute_tool tool=search args=b", "7<6 /call tool=fetch args=a mcp.method.name=tools/call",
		"6<2 execute_tool tool=fetch args=a",
		"2<1 invoke_agent", "8<1 execute_tool tool=search args=a", "9<1 chat model=acme failed", "1 /root",
	}
	for _, yaml := range []string{"", splicing("tool, llm")} {
		r := onDisk(t, yaml)
		for _, text := range spans {
			r.post("otlp", written(1, text)).timeOut().kill()
		}
		// 6 leaves before its parent has come, and so is taken for a top.
		equal(t, yaml, r.sent.values(span.TotalKeys[:]...), "1:-,-,-,1,5,2,3 2:-,-,-,0,4,1,2 6:-,-,-,0,1,0,1")
	}
	plain := inMemory(t, config.Default()).post("otlp", written(1, "1 /health", "2<1 /db failed")).sent
	equal(t, "a trace without AI", plain.values(span.TotalKeys[:]...), "")
}

func TestARunawayShowsWhileItRuns(t *testing.T) {
	for _, yaml := range []string{"", "splice: {max_memory: 1KiB}", "sampler: {rate: 0}"} {
		r := onDisk(t, dollarAToken+yaml)
		r.post("otlp", written(2, "2<1 /db"), written(3, "1 chat model=m in=100"), written(4, "2<1 chat model=m in=1"))
		for i := range 8 {
			at := fmt.Sprintf(" at=%d-%d", 2*i, 2*i+1)
			r.post("otlp", written(1,
				fmt.Sprint(3*i+2, "<1 chat model=m in=2", at), fmt.Sprint(3*i+3, "<1 chat model=m in=2 scope=b", at),
				fmt.Sprint(3*i+4, "<1 execute_tool tool=search args=again", at),
			)).wait(time.Minute)
			want := metrics.OpenRuns{Count: 2, Oldest: time.Duration(i+1) * time.Minute, MaxUSD: float64(2*i + 2), MaxRepeats: int64(i + 1)}
			equal(t, yaml, r.OpenRuns(), want)
			if i == 6 {
				equal(t, yaml+", after a restart", r.post("otlp", written(2, "3<1 /db")).kill().OpenRuns(), want)
			}
		}
		r.post("otlp", written(1, "1 invoke_agent"), written(4, "1 invoke_agent"))
		equal(t, yaml+", in the end", r.OpenRuns(), metrics.OpenRuns{})
	}
}

func TestACallWithoutAnOperationAddsToItsOpenRunOnce(t *testing.T) {
	r := inMemory(t, configured(t, dollarAToken))
	r.post("otlp", written(1, "3<2 /call model=m in=2"), written(1, "2<1 /wrapper model=m in=2"))
	equal(t, "cost", r.OpenRuns().MaxUSD, 2)
}

func TestCostOverKeepsACostlyRun(t *testing.T) {
	r := onDisk(t, dollarAToken+"sampler: {rate: 0, keep: {cost_over: 10}}")
	r.post("otlp", written(1, "2<1 chat model=m in=6 at=0-1"), written(2, "2<1 chat model=m in=10", "1 invoke_agent")).timeOut().kill()
	sent := r.post("otlp", written(1, "3<1 chat model=m in=5 at=2-3", "1 invoke_agent agent=a")).wait(time.Second).sent
	equal(t, "kept", sent.values("tracefix.sampling.reason", keyAgent, span.TotalKeys[span.TotalCost]),
		"1:cost_over,a,11 2:cost_over,a,- 3:cost_over,a,-")
}
