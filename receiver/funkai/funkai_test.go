package funkai

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

// sample returns the files that match the patterns, as one body.
func sample(t testing.TB, patterns ...string) (body []byte) {
	t.Helper()
	for _, pattern := range patterns {
		files, _ := filepath.Glob("../../testdata/producers/funkai/" + pattern)
		if len(files) == 0 {
			t.Fatalf("no sample matches %s", pattern)
		}
		for _, file := range files {
			body = append(body, decodetest.Read(t, file)...)
		}
	}
	return body
}

func array(lines []byte) string {
	return "[" + string(bytes.Join(decodetest.Lines(lines), []byte(","))) + "]"
}

func label(s *span.Span) string {
	name := strings.NewReplacer("invoke_workflow", "flow", "invoke_agent ", "", "execute_tool ", "T.", " ", ".").Replace(s.Name)
	if s.Type == span.TypeLLM {
		name = fmt.Sprintf("%d/%d", s.Tokens.Get(span.Input), s.Tokens.Get(span.Output))
	}
	if s.Attrs.Get("tracefix.unfinished") != nil {
		name += "~"
	}
	return name + decodetest.Failed(s)
}

func want(t *testing.T, body []byte, tree, tokens string) []*span.Span {
	t.Helper()
	spans := decodetest.New(t, Format).Post(body).Finish()
	if got := decodetest.Tree(spans, label); got != tree {
		t.Errorf("got  %s\nwant %s", got, tree)
	}
	if got := decodetest.Counted(spans); got != tokens {
		t.Errorf("tokens %s, want %s", got, tokens)
	}
	return spans
}

const (
	pipeline      = "flow(load plan(200/20 260/30 T.search) summaries(summarise(60/11) summarise(50/10) summarise(70/12)))"
	pipelineUsage = "640/83 r128 t10"
	traps         = "flow(wrap(draft(100/20)) lead(150/25 T.agent:critic(critic(70/8)) 190/5) disk-check)"
)

var scenarios = []struct{ name, result, resultTokens, hooks, both, tokens string }{
	{"01", "flow(load plan(T.search) summaries(summarise summarise summarise))", pipelineUsage, pipeline, pipeline, pipelineUsage},
	{"02", "flow(wrap(draft) lead(T.agent:critic) disk-check)", "440/50", traps, traps, "510/58"},
	{"03", "flow(fetch! classify! checks(dns tls) mirror(fast slow) poll(probe probe) report)", "60/4",
		"flow(fetch classify!(80/12 T.lookup) checks(dns tls) mirror(fast slow) poll(probe probe) report(60/4))",
		"flow(fetch! classify!(80/12 T.lookup) checks(dns tls) mirror(fast slow) poll(probe probe) report(60/4))", "140/16"},
	{"04", "flow!", "", "flow(parse(45/4))", "flow!(parse(45/4))", "45/4"},
}

func TestScenarios(t *testing.T) {
	for _, c := range scenarios {
		t.Run(c.name, func(t *testing.T) {
			result, hooks := sample(t, c.name+"*.result.json"), sample(t, c.name+"*.hooks.ndjson")
			want(t, result, c.result, c.resultTokens)
			want(t, hooks, c.hooks, c.tokens)
			want(t, slices.Concat(result, hooks), c.both, c.tokens)
			want(t, slices.Concat(hooks, result), c.both, c.tokens)
			want(t, fmt.Appendf(nil, `{"result":%s,"hooks":%s}`, result, array(hooks)), c.both, c.tokens)
			if c.name != "04" {
				want(t, slices.Concat(hooks, result, hooks, result), c.both, c.tokens)
				agentHooks := regexp.MustCompile(`(?m)^.*"flow\.on.*\n`).ReplaceAll(hooks, nil)
				want(t, slices.Concat(agentHooks, result), c.both, c.tokens)
			}
		})
	}
}

func TestSeveralRuns(t *testing.T) {
	var trees []string
	for _, c := range scenarios {
		trees = append(trees, c.both)
	}
	want(t, sample(t, "*.result.json", "*.hooks.ndjson"), strings.Join(trees, " | "), "1335/161 r128 t10")
	want(t, sample(t, "0[1-4]*"), strings.Join(trees, " | "), "1335/161 r128 t10")
}

func TestUsageRecords(t *testing.T) {
	want(t, sample(t, "06*"), "flow.digest(70/12 plan(200/20 260/30) summarise(50/10 60/11))", pipelineUsage)
	named := strings.Replace(pipeline, "flow", "flow.digest", 1)
	want(t, sample(t, "06*", "01*.json"), strings.Replace(named, "200/20 260/30 T.search", "T.search 200/20 260/30", 1), pipelineUsage)
	want(t, sample(t, "06*", "01*.ndjson"), named, pipelineUsage)
	for _, s := range want(t, sample(t, "06*", "01*"), named, pipelineUsage) {
		if label(s) == "260/30" && (s.Name != "chat openai/gpt-4.1" || s.Tokens.Get(span.CacheRead) != 128) {
			t.Errorf("the record did not complete its call: %+v", s)
		}
	}
	want(t, append(sample(t, "02*.json"), `{"modelId":"m","inputTokens":70,"outputTokens":8,"source":{"stepId":"lead","agentId":"critic"}}`...),
		"flow(wrap(draft) lead(T.agent:critic(critic(70/8))) disk-check)", "510/58")
	want(t, append(sample(t, "03*.json"), `{"modelId":"m","inputTokens":80,"outputTokens":12,"source":{"stepId":"classify"}}`...),
		strings.Replace(scenarios[2].result, "classify!", "classify!(80/12)", 1), "140/16")
}

func TestWithoutTimeEveryCopyCounts(t *testing.T) {
	record := []byte(`{"modelId":"m","inputTokens":5,"outputTokens":1}`)
	spans := decodetest.New(t, Format).Post(slices.Concat(record, record), record).Finish()
	if tree := decodetest.Tree(spans, label); tree != "flow(5/1 5/1 5/1)" || decodetest.Counted(spans) != "15/3" || spans[0].Repairs != span.RepairTime {
		t.Errorf("got %s, %+v", tree, spans[0])
	}
	dated := fmt.Appendf(nil, `{"runId":"r1","startedAt":1798868834686,"usage":[%s,%s]}`, record, record)
	if spans := decodetest.New(t, Format).Post(dated, dated).Finish(); decodetest.Counted(spans) != "10/2" {
		t.Errorf("a dated replay gives %s", decodetest.Tree(spans, label))
	}
}

func TestEnvelope(t *testing.T) {
	const traceparent = `"traceparent":"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",`
	envelope := func(head string) []byte {
		return fmt.Appendf(nil, `{%s"flow":"digest","result":%s,"hooks":%s,"usage":%s}`, head, sample(t, "01*.json"), array(sample(t, "01*.ndjson")), array(sample(t, "06*")))
	}
	named := strings.Replace(pipeline, "flow", "flow.digest", 1)
	if s := want(t, envelope(`"runId":"run-7",`), named, pipelineUsage)[0]; s.TraceID != decode.TraceID("run-7") || s.TraceText != "run-7" {
		t.Errorf("trace %s of %q", s.TraceID, s.TraceText)
	}
	spans := want(t, slices.Concat(envelope(traceparent+`"runId":"a",`), envelope(traceparent+`"runId":"b",`)), "^"+named+" ^"+named, "1280/166 r256 t20")
	if root := spans[len(spans)-1]; root.TraceID.String() != "0af7651916cd43dd8448eb211c80319c" || root.Parent.String() != "b7ad6b7169203331" {
		t.Errorf("root %+v", root)
	}
	spans = want(t, envelope(`"traceparent":"junk",`), named, pipelineUsage)
	if root := spans[len(spans)-1]; root.Repairs != span.RepairParent {
		t.Errorf("a bad traceparent leaves %v", root.Repairs.Names())
	}
}

func TestOddResults(t *testing.T) {
	want(t, []byte(`[{"id":"a","type":"step","startedAt":1798868834686},{"id":"b","type":"agent","startedAt":1798868834687,"finishedAt":1798868834690,"usage":{"inputTokens":"3"}}]`), "flow(a~ b)", "3/0")
	want(t, []byte(`{"ok":true,"output":"hi","usage":{"inputTokens":3,"outputTokens":1}}`), "flow(invoke_agent)", "3/1")
	// Runs that began together and took as long are still two.
	result := sample(t, "02*.json")
	other := bytes.Replace(result, []byte(`reply\"`), []byte(`other\"`), 1)
	want(t, slices.Concat(result, other), scenarios[1].result+" | "+scenarios[1].result, "880/100")
}

// Concurrent runs of one agent, some failing and some delegating, give hooks that only sums can tell apart.
func TestConcurrentAgentsCountEachTokenOnce(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		body, tokens := concurrentRun(random, 1+random.IntN(40))
		spans := decodetest.New(t, Format).Post(body).Finish()
		if tree := decodetest.Tree(spans, label); decodetest.Counted(spans) != tokens || strings.ContainsAny(tree, "?|") || strings.Contains(tree, "CYCLE") {
			t.Fatalf("seed %d: %s, want %s in %s", seed, decodetest.Counted(spans), tokens, tree)
		}
	}
}

func TestWideRun(t *testing.T) {
	body, tokens := concurrentRun(rand.New(rand.NewPCG(1, 0)), 3*lookback)
	d := decodetest.New(t, Format)
	d.Options.MaxAttributes = 100_000
	if got := decodetest.Counted(d.Post(body).Finish()); got != tokens {
		t.Errorf("tokens %s, want %s", got, tokens)
	}
}

func concurrentRun(random *rand.Rand, agents int) (body []byte, tokens string) {
	var entries, hooks []string
	var sum size
	hook := func(agent string, turn int, at int64, tools string) size {
		s := size{1 + random.Int64N(6), 1 + random.Int64N(3)}
		hooks = append(hooks, fmt.Sprintf(`{"hook":"agent.onStepFinish","at":%d,"event":{"stepId":"%s:%d","toolCalls":[%s],"usage":{"inputTokens":%d,"outputTokens":%d}}}`, at, agent, turn, tools, s.in, s.out))
		sum = size{sum.in + s.in, sum.out + s.out}
		return s
	}
	for range agents {
		start := 1798868834000 + random.Int64N(200)
		at, total := start, size{}
		for turn := range 1 + random.IntN(4) {
			tools := ""
			if at += 1 + random.Int64N(30); random.IntN(5) == 0 {
				hook("critic", 0, at, "")
				tools = `{"toolName":"agent:critic"}`
			}
			s := hook("writer", turn, at, tools)
			total = size{total.in + s.in, total.out + s.out}
		}
		outcome := fmt.Sprintf(`"usage":{"inputTokens":%d,"outputTokens":%d}`, total.in, total.out)
		if random.IntN(5) == 0 {
			outcome = `"error":{}`
		}
		entries = append(entries, fmt.Sprintf(`{"id":"write","type":"agent","startedAt":%d,"finishedAt":%d,%s}`, start, at, outcome))
	}
	return fmt.Appendf(nil, `{"result":{"ok":true,"trace":[%s]},"hooks":[%s]}`, strings.Join(entries, ","), strings.Join(hooks, ",")), fmt.Sprintf("%d/%d", sum.in, sum.out)
}

var content = regexp.MustCompile(`(?i)solar|renewables|polite|alert 9|bad request|row 7|127\.0\.0\.1|81%`)

func TestContentIsOnlyWhereItIsStripped(t *testing.T) {
	decodetest.WantStrippable(t, decodetest.New(t, Format).Post(sample(t, "0[1-4]*")).Finish(), content)
}

func TestRefusals(t *testing.T) {
	for pattern, want := range map[string]error{
		"05*": errStream, "../agent-mcp/02*": decode.ErrOtherFormat, "../activity-frames/*": decode.ErrOtherFormat,
		"../llm-sdk/v3.3.1/01*": decode.ErrOtherFormat,
	} {
		if err := decodetest.New(t, Format).Try(sample(t, pattern)); !errors.Is(err, want) {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	concurrent, _ := concurrentRun(rand.New(rand.NewPCG(1, 0)), 4)
	decodetest.Fuzz(f, Format, sample(f, "01*.json", "06*"), sample(f, "02*.ndjson"), sample(f, "03*.ndjson"), sample(f, "04*"), sample(f, "05*"), sample(f, "06*"), concurrent)
}

func BenchmarkDecode(b *testing.B) {
	decodetest.Benchmark(b, Format, sample(b, "01*"))
}
