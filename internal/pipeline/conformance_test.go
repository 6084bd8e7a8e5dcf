package pipeline_test

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/internal/config"
	"tracefixd/receiver"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

// conformance/README.md describes the recordings.
const recordings = "../../conformance/testdata/"

var update = flag.Bool("update", false, "write the trees of the conformance suite anew")

func TestConformance(t *testing.T) {
	paths := must(filepath.Glob(recordings + "*/requests.http.gz"))
	if len(paths) == 0 {
		t.Fatal("no recordings")
	}
	for _, path := range paths {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			bodies, want := receive(t, path), readTruth(t, dir, "reported.json", "traces.json")
			spliced := configured(t, splicing("http, step"))
			wantTree(t, filepath.Join(dir, "tree.txt"), replay(t, spliced, bodies))

			for what, c := range map[string]config.Config{"unspliced": config.Default(), "spliced": spliced} {
				wantTruth(t, what+", as recorded", replay(t, c, bodies), want)
				for i, order := range orders(aBodyASpan(bodies), *shuffles) {
					wantTruth(t, fmt.Sprint(what, ", order ", i), replay(t, c, order), want)
				}
			}
		})
	}
}

func TestAStopChangesNoMetric(t *testing.T) {
	for _, path := range must(filepath.Glob(recordings + "*/requests.http.gz")) {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			spans, want := aBodyASpan(receive(t, path)), readTruth(t, dir, "reported.json")
			slices.SortStableFunc(spans, func(a, b receivedBody) int { return cmp.Compare(a.end(), b.end()) })
			run := func(before int) string {
				r := onDisk(t, "").ingest(spans[:before]...).flush()
				tokens, _ := r.metered()
				models, tools := r.meteredCalls(modelCalls), r.meteredCalls(toolCalls)
				r.restartFrom(r.config.Store.Dir).ingest(spans[before:]...).wait(time.Second).wait(batchWait)
				later, _ := r.timeOut().wait(r.config.Splice.LongHold()).metered()
				equal(t, "input", tokens[span.Input]+later[span.Input], want.Input)
				if before == 0 {
					equal(t, "model calls that succeeded", r.meteredReplies(), int64(want.ModelCalls))
				}
				return fmt.Sprint(models+r.meteredCalls(modelCalls), tools+r.meteredCalls(toolCalls))
			}
			unstopped := run(0)
			for before := 1; before < len(spans); before += 1 + len(spans)/8 {
				equal(t, fmt.Sprint("model and tool calls, with a stop after span ", before), run(before), unstopped)
			}
		})
	}
}

func TestTheMetricsHaveARunOfTwoTracersOnce(t *testing.T) {
	const flat = "semconv: {prices: [{model: '*', input: 1e6, output: 1e6}]}\n"
	for _, path := range must(filepath.Glob(recordings + "*/traces.json")) {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			bodies, want := receive(t, filepath.Join(dir, "requests.http.gz")), readTruth(t, dir)
			reversed := slices.Clone(bodies)
			slices.Reverse(reversed)
			for i, order := range [][]receivedBody{bodies, reversed, aBodyASpan(bodies)} {
				for _, rate := range []string{"1", "0"} {
					r := onDisk(t, flat+"sampler: {rate: "+rate+"}").settling().ingest(order...)
					for range 20 {
						r.wait(time.Second)
					}
					what := fmt.Sprint("order ", i, " at rate ", rate, ": ")
					metered, _ := r.metered()
					equal(t, what+"tokens", metered, tokens{want.Input, want.Output, want.CacheRead, want.CacheWrite, want.Reasoning})
					spent := r.spentByAgent()
					equal(t, what+"dollars", math.Round(spent["support"]+spent[""]), float64(want.Input+want.Output))
					if i != 1 { // reversed, an instrumentation's first trace leaves before any twin has come
						equal(t, what+"dollars of no agent", spent[""], 0)
					}
					equal(t, what+"model calls", r.meteredCalls(modelCalls), uint64(want.ModelCalls))
					equal(t, what+"tool calls", r.meteredCalls(toolCalls), uint64(want.ToolCalls))
					equal(t, what+"agent runs", r.meteredCalls(agentRuns), uint64(1+strings.Count(dir, "openai-agents"))) // and its workflow
				}
			}
		})
	}
}

func TestAClientsSpansMayComeABatchEarlyOrLate(t *testing.T) {
	for _, path := range must(filepath.Glob(recordings + "*/requests.http.gz")) {
		var clients, others []receivedBody
		spans := aBodyASpan(receive(t, path))
		for _, body := range spans {
			if bytes.Contains(body.content, []byte("com.anthropic.sdk")) && !bytes.Contains(body.content, []byte("parentSpanId")) {
				clients = append(clients, body)
			} else {
				others = append(others, body)
			}
		}
		if len(clients) == 0 {
			continue
		}
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			run := func(first, second []receivedBody) string {
				sent := onDisk(t, "").ingest(first...).wait(5 * time.Second).ingest(second...).wait(batchWait).sent
				var totals []int64
				for _, s := range sent {
					totals = append(totals, s.count("tracefix.total.cost_usd"))
				}
				return fmt.Sprint(sent.tokens(), sent.sum(span.KeyCost), slices.Max(totals))
			}
			want := run(spans, nil)
			equal(t, "early", run(clients, others), want)
			equal(t, "late", run(others, clients), want)
		})
	}
}

// receivedBody is what the server makes of a request's path, headers and encoding.
type receivedBody struct {
	format  string
	content []byte
	options decode.Options
}

// end returns that of the span in a body from aBodyASpan, or 0 for a format that is not OTLP.
func (b receivedBody) end() uint64 {
	return gjson.GetBytes(b.content, "resourceSpans.0.scopeSpans.0.spans.0.endTimeUnixNano").Uint()
}

// inbox is a receiver.Ingester that passes on what it is given.
type inbox chan receivedBody

func (in inbox) Decode(
	format *decode.Format, body []byte, options decode.Options,
) (func(context.Context) (decode.Outcome, error), error) {
	in <- receivedBody{format.Name, bytes.Clone(body), options}
	return func(context.Context) (decode.Outcome, error) { return decode.Outcome{Accepted: 1}, nil }, nil
}

// receive sends a recording to the real server, which must take every request.
func receive(t *testing.T, path string) (bodies []receivedBody) {
	t.Helper()
	c, in := config.Default().Receiver, make(inbox, 1)
	c.GRPC, c.HTTP = "", "127.0.0.1:0"
	server := must(receiver.Listen(c, in, zerolog.Nop(), func(receiver.Refusal) {}))
	go func() { _ = server.Serve() }() // a failure shows in the replies
	defer func() { check(t, server.Shutdown(t.Context())) }()

	wire := bufio.NewReader(must(gzip.NewReader(bytes.NewReader(decodetest.Read(t, path)))))
	for {
		request, err := http.ReadRequest(wire)
		if errors.Is(err, io.EOF) {
			return bodies
		}
		check(t, err)
		request.RequestURI, request.URL.Scheme, request.URL.Host = "", "http", server.HTTPAddr()
		request.Body = io.NopCloser(bytes.NewReader(must(io.ReadAll(request.Body))))
		reply, err := http.DefaultClient.Do(request)
		check(t, err)
		check(t, reply.Body.Close())
		equal(t, "success of "+request.URL.Path+", "+reply.Status, reply.StatusCode/100 == 2 && len(in) == 1, true)
		bodies = append(bodies, <-in)
	}
}

// aBodyASpan splits the bodies of the formats that aRequestASpan knows, and leaves the others whole.
func aBodyASpan(bodies []receivedBody) (split []receivedBody) {
	for _, body := range bodies {
		if body.format == "otlp-proto" {
			traces := must((&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(body.content))
			body.format, body.content = "otlp", must((&ptrace.JSONMarshaler{}).MarshalTraces(traces))
		}
		requests := aRequestASpan(body.content)
		if len(requests) == 0 {
			split = append(split, body)
		}
		for _, request := range requests {
			split = append(split, receivedBody{body.format, request, body.options})
		}
	}
	return split
}

// needSettling are the emitters with a span that is wrong if it leaves before another of its trace has come. A sent span never changes,
// so they are replayed with the daemon's wait for requests that were overtaken. The others are right without that.
var needSettling = []string{
	"anthropic-openllmetry", "langgraph-anthropic-phoenix", "langgraph-langfuse-openllmetry", "openai-agents-unnamed-otel",
	"autogen-team-openinference", "crewai-tasks-openlit", "pydantic-ai-delegation-mlflow", "strands-nested-otel",
}

func replay(t *testing.T, c config.Config, bodies []receivedBody) output {
	t.Helper()
	r := inMemory(t, c)
	if slices.Contains(needSettling, filepath.Base(t.Name())) {
		r.settling()
	}
	for _, body := range bodies {
		outcome, err := r.Ingest(t.Context(), r.format(body.format), bytes.Clone(body.content), body.options)
		check(t, err)
		equal(t, "rejected", outcome.Rejected, 0)
	}
	return r.flush().sent
}

// truth is what happened in a run.
type truth struct {
	ModelCalls      int   `json:"model_calls"`
	ToolCalls       int   `json:"tool_calls"`
	FailedToolCalls int   `json:"failed_tool_calls"`
	Input           int64 `json:"input_tokens"`
	Output          int64 `json:"output_tokens"`
	CacheRead       int64 `json:"cache_read_tokens"`
	CacheWrite      int64 `json:"cache_write_tokens"`
	Reasoning       int64 `json:"reasoning_tokens"`
}

// readTruth returns what the model server saw, with the corrections in those of some files that there are.
func readTruth(t *testing.T, dir string, corrections ...string) (want truth) {
	t.Helper()
	check(t, json.Unmarshal(decodetest.Read(t, filepath.Join(dir, "truth.json")), &want))
	for _, name := range corrections {
		corrected, err := os.ReadFile(filepath.Join(dir, name))
		if !os.IsNotExist(err) {
			check(t, json.Unmarshal(corrected, &want))
		}
	}
	return want
}

func wantTruth(t *testing.T, what string, sent output, want truth) {
	t.Helper()
	sum := sent.tokens()
	got := truth{
		Input: sum[span.Input], Output: sum[span.Output],
		CacheRead: sum[span.CacheRead], CacheWrite: sum[span.CacheWrite], Reasoning: sum[span.Reasoning],
	}
	for _, call := range sent.innermost("chat", "generate_content", "text_completion") {
		if !call.failed() && !sent.isTwinBeside(call) { // only some emitters see the attempt that got the 429
			got.ModelCalls++
		}
	}
	for _, call := range sent.innermost("execute_tool") {
		got.ToolCalls++
		if call.failed() {
			got.FailedToolCalls++
		}
	}
	equal(t, what, got, want)
	shape := sent.shape(t)
	equal(t, what+": roots", shape.roots, shape.traces)
	equal(t, what+": orphans", shape.orphans, 0)
	equal(t, what+": CANARY", sent.contains("CANARY"), false)
}

func (s sentSpan) failed() bool { return s.Status().Code() == ptrace.StatusCodeError }

// isTwinBeside reports whether the input that a call reports is counted by a sibling or at its time, but by no span above it.
func (o output) isTwinBeside(call sentSpan) bool {
	repeated := call.attr("tracefix.usage.input_tokens")
	counting := slices.DeleteFunc(slices.Clone(o), func(s sentSpan) bool {
		isApart := s.EndTimestamp() <= call.StartTimestamp() || call.EndTimestamp() <= s.StartTimestamp()
		return repeated == "" || isApart && s.ParentSpanID() != call.ParentSpanID() || s.attr(span.UsagePrefix+"input_tokens") != repeated
	})
	isAbove := func(s sentSpan) bool { return o.isBelow(call, s) }
	return call.attr(span.UsagePrefix+"input_tokens") == "" && len(counting) > 0 && !slices.ContainsFunc(counting, isAbove)
}

func (o output) isBelow(s, ancestor sentSpan) bool {
	at := slices.IndexFunc(o, func(parent sentSpan) bool { return parent.SpanID() == s.ParentSpanID() })
	return at >= 0 && (o[at].SpanID() == ancestor.SpanID() || o.isBelow(o[at], ancestor))
}

// innermost returns the spans of the operations that have no other such span below them.
// A call that two layers of instrumentation report is thus one call.
func (o output) innermost(operations ...string) (calls output) {
	parents, outer := map[pcommon.SpanID]pcommon.SpanID{}, map[pcommon.SpanID]bool{}
	for _, s := range o {
		if s.attr("gen_ai.operation.name") != "invoke_agent" { // an agent's calls are not those of the tool that runs it
			parents[s.SpanID()] = s.ParentSpanID()
		}
		if slices.Contains(operations, s.attr("gen_ai.operation.name")) {
			calls = append(calls, s)
		}
	}
	for _, call := range calls {
		for id := call.ParentSpanID(); !id.IsEmpty() && !outer[id]; id = parents[id] {
			outer[id] = true
		}
	}
	return slices.DeleteFunc(calls, func(s sentSpan) bool { return outer[s.SpanID()] })
}

func wantTree(t *testing.T, path string, sent output) {
	t.Helper()
	got := sent.outline()
	if *update {
		check(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want := string(decodetest.Read(t, path))
	if got != want {
		t.Errorf("the tree is\n%swant\n%sIf the new one is better, run the test with -update.", got, want)
	}
}

// outline prints a line a span, with its tokens and its failure. Siblings are in order of starting.
func (o output) outline() string {
	sorted := slices.SortedFunc(slices.Values(o), func(a, b sentSpan) int {
		return cmp.Or(cmp.Compare(a.StartTimestamp(), b.StartTimestamp()), cmp.Compare(a.Name(), b.Name()))
	})
	present := map[pcommon.SpanID]pcommon.SpanID{}
	for _, s := range o {
		present[s.SpanID()] = s.SpanID()
	}
	var text strings.Builder
	var below func(parent pcommon.SpanID, indent string)
	below = func(parent pcommon.SpanID, indent string) {
		for _, s := range sorted {
			if present[s.ParentSpanID()] == parent {
				text.WriteString(indent + s.Name() + s.remarks() + "\n")
				below(s.SpanID(), indent+"  ")
			}
		}
	}
	below(pcommon.SpanID{}, "")
	return text.String()
}

func (s sentSpan) remarks() (text string) {
	for c, name := range [len(tokens{})]string{"in", "out", "cache_read", "cache_write", "reasoning"} {
		count := s.attr(span.UsagePrefix + span.CounterNames[c])
		if count != "" {
			text += "  " + name + "=" + count
		}
	}
	if s.failed() {
		text += "  failed=" + s.attr("error.type")
	}
	return text
}
