package pipeline_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/sampler"
	"tracefixd/span"
)

// made is a span of a made-up run. Span 1 is the root.
type made struct {
	run, id, parent int
	operation       string
	start, length   time.Duration
	failed          bool
	input           int64
	model, padding  string
}

func traceOf(run int) span.TraceID { return span.DeriveTraceID(fmt.Sprint("run ", run)) }

func request(spans ...made) []byte {
	traces, epoch := ptrace.NewTraces(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	list := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, m := range spans {
		s := list.AppendEmpty()
		s.SetTraceID(pcommon.TraceID(traceOf(m.run)))
		s.SetSpanID(pcommon.SpanID{7: byte(m.id)})
		s.SetParentSpanID(pcommon.SpanID{7: byte(m.parent)})
		s.SetName(m.operation)
		s.SetStartTimestamp(pcommon.NewTimestampFromTime(epoch.Add(m.start)))
		s.SetEndTimestamp(pcommon.NewTimestampFromTime(epoch.Add(m.start + m.length)))
		for key, value := range map[string]string{"gen_ai.operation.name": m.operation, "gen_ai.request.model": m.model, "app.padding": m.padding} {
			if value != "" {
				s.Attributes().PutStr(key, value)
			}
		}
		if m.input > 0 {
			s.Attributes().PutInt("gen_ai.usage.input_tokens", m.input)
		}
		if m.failed {
			s.Status().SetCode(ptrace.StatusCodeError)
		}
	}
	return must((&ptrace.ProtoMarshaler{}).MarshalTraces(traces))
}

func (r *rig) send(spans ...made) *rig {
	r.t.Helper()
	return r.post("otlp-proto", request(spans...))
}

// agentRun is agent(tool(chat) chat) in the order of their ends. Each call has 100 tokens, which the agent repeats.
func agentRun(run int, failing int) []made {
	spans := []made{
		{id: 3, parent: 2, operation: "chat", length: time.Second, input: 100},
		{id: 2, parent: 1, operation: "execute_tool", length: 2 * time.Second},
		{id: 4, parent: 1, operation: "chat", start: 2 * time.Second, length: time.Second, input: 100},
		{id: 1, operation: "invoke_agent", length: 3 * time.Second, input: 200},
	}
	for i := range spans {
		spans[i].run, spans[i].failed = run, spans[i].id == failing
	}
	return spans
}

// killDuringRecall stops after recalled spans are in their traces, but before their parked runs have noted that.
func (r *rig) killDuringRecall() *rig {
	before := r.copyStore()
	after := r.wait(0).copyStore()
	check(r.t, os.RemoveAll(filepath.Join(after, pipeline.ParkedJournal)))
	_ = os.Rename(filepath.Join(before, pipeline.ParkedJournal), filepath.Join(after, pipeline.ParkedJournal)) // nothing may be parked yet
	return r.restartFrom(after)
}

func TestFailedRunsArriveWholeAcrossKills(t *testing.T) {
	const runs = 60
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, random := onDisk(t, splicing("tool")+"sampler: {rate: 0.1, keep: {errors: true}}"), rand.New(rand.NewPCG(seed, 0))
			var spans []made
			reasons := map[pcommon.TraceID]string{}
			for run := range runs {
				failing := max(random.IntN(12)-7, 0)
				spans = append(spans, agentRun(run, failing)...)
				if r.Sampler().Samples(&span.Span{TraceID: traceOf(run)}) {
					reasons[pcommon.TraceID(traceOf(run))] = "0.1"
				} else if failing > 0 {
					reasons[pcommon.TraceID(traceOf(run))] = "errors"
				}
			}
			random.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
			for len(spans) > 0 {
				n := min(1+random.IntN(12), len(spans))
				r.send(spans[:n]...)
				switch random.IntN(6) {
				case 0:
					r.kill()
				case 1:
					r.kill().send(spans[:n]...) // the reply was lost
				case 2:
					r.killDuringRecall()
				case 3:
					r.wait(10 * time.Second)
				}
				spans = spans[n:]
			}
			traces := r.flush().sent.byTrace()
			equal(t, "traces", len(traces), len(reasons))
			for id, trace := range traces {
				equal(t, "shape", trace.shape(t), shape{traces: 1, spans: len(trace), roots: 1})
				equal(t, "tokens", trace.tokens()[span.Input], 200)
				equal(t, "spans but the tool", len(trace)-strings.Count(trace.tree(), "execute_tool"), 3)
				for _, s := range trace {
					equal(t, "reason", s.attr(sampler.KeyRate)+s.attr(sampler.KeyReason)+s.attr(sampler.KeyPartial), reasons[id])
				}
			}
		})
	}
}

func TestAFailureHalfAnHourLateRecallsItsRun(t *testing.T) {
	run := agentRun(1, 4)
	r := onDisk(t, splicing("tool")+"sampler: {rate: 0, keep: {errors: true}}").send(run[:2]...).send(agentRun(2, 0)...)
	for range 30 {
		r.wait(time.Minute)
	}
	equal(t, "sent before the failure", len(r.kill().sent), 0)
	r.send(run[2]).wait(0).timeOut()
	equal(t, "sent with the failure", r.sent.tree(), "chat chat")
	r.kill().send(run[3]).wait(0)
	equal(t, "later spans follow", r.sent.tree(), "invoke_agent(chat chat)")
	equal(t, pipeline.ParkedJournal, r.Snapshot().Waiting[metrics.Parked], 4)
}

func TestReasonsToKeep(t *testing.T) {
	for _, c := range []struct {
		keep, reason string
		spans        int
	}{
		{"errors: true", "", 4},
		{"slower_than: 3s", "", 4},
		{"slower_than: 2999ms", "slower_than", 4},
		{"slower_than: 2999ms", "slower_than", 3}, // no one span is that long
		{"tokens_over: 200", "", 4},
		{"tokens_over: 199", "tokens_over", 4},
		{"tokens_over: 199", "tokens_over", 3},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			run := agentRun(1, 0)[:c.spans]
			r := onDisk(t, "sampler: {rate: 0, keep: {"+c.keep+"}}").send(run[0]).timeOut().kill().send(run[0]).send(run[1:]...).send(run[2])
			sent := r.timeOut().timeOut().sent
			if c.reason == "" {
				equal(t, "sent", len(sent), 0)
				return
			}
			equal(t, "sent", len(sent), c.spans)
			equal(t, "tokens", sent.tokens()[span.Input], 200)
			equal(t, "reason", sent[0].attr(sampler.KeyReason), c.reason)
		})
	}
}

func TestPastTheWindow(t *testing.T) {
	r := onDisk(t, "sampler: {rate: 0, keep: {errors: true, window: 16s}}")
	pass := func(seconds int) {
		for range seconds {
			r.wait(time.Second)
		}
	}
	inTime, active, silent, kept := agentRun(1, 1), agentRun(2, 1), agentRun(3, 1), agentRun(4, 3)
	r.send(inTime[:3]...).send(active[0]).send(silent[:3]...).send(kept[0])
	pass(15)
	r.send(inTime[3]).send(active[1:3]...).send(kept[1:3]...)
	pass(6)
	r.send(active[3], silent[3], kept[3])
	pass(45)
	traces := r.sent.byTrace()
	for run, want := range map[int]string{
		1: "invoke_agent(execute_tool(chat) chat)", 2: "invoke_agent(execute_tool chat)true", 3: "invoke_agent", 4: "invoke_agent(execute_tool(chat) chat)",
	} {
		trace := traces[pcommon.TraceID(traceOf(run))]
		equal(t, fmt.Sprint("run ", run), trace.tree()+trace[0].attr(sampler.KeyPartial), want)
	}
	counts := r.Snapshot()
	equal(t, "parked, sampled out", [2]int64{counts.Waiting[metrics.Parked], counts.Dropped[metrics.SampledOut]}, [2]int64{0, 4})
}

func TestParkedSpansNeverCrowdOutSampledOnes(t *testing.T) {
	accepted := map[string]int{}
	for _, keep := range []string{"false", "true"} {
		r := onDisk(t, "store: {max_size: 2MiB}\nsampler: {rate: 0.2, keep: {errors: "+keep+"}}")
		r.backendDown = true
		anyParked := false
		for run := 0; ; {
			spans := make([]made, 1000)
			for i := range spans {
				run++
				spans[i] = made{run: run, id: 1, operation: "chat", padding: strings.Repeat("x", 100)}
			}
			if _, err := r.try("otlp-proto", request(spans...)); errors.As(err, new(*decode.UnavailableError)) {
				break
			}
			accepted[keep]++
			// The newest segment, which is one request here, cannot be given up.
			const newest = 400 << 10
			anyParked = r.wait(0).Snapshot().Waiting[metrics.Parked] > 0 || anyParked
			if parked, queued := r.diskUsed(pipeline.ParkedJournal), r.diskUsed(pipeline.TracesJournal); parked > max(min(512<<10, 2<<20-queued), newest) {
				t.Fatalf("parked spans take %d bytes beside the queue's %d", parked, queued)
			}
		}
		r.backendDown = false
		r.settle()
		equal(t, "anything parked", anyParked, keep == "true")
		accepted[keep+" sent"] = len(r.sent)
	}
	equal(t, "requests", accepted["true"], accepted["false"])
	equal(t, "spans", accepted["true sent"], accepted["false sent"])
}

func TestParkedSpansHaveTheirWholeShare(t *testing.T) {
	const share = 2 << 20
	r := onDisk(t, "store: {max_size: 8MiB}\nsampler: {rate: 0, keep: {errors: true}}")
	least := share
	for first := 0; first < 40_000; first += 100 {
		spans := make([]made, 100)
		for i := range spans {
			spans[i] = made{run: first + i, id: 1, operation: "chat", padding: strings.Repeat("x", 100)}
		}
		if r.send(spans...).wait(0); first > 20_000 {
			least = min(least, r.diskUsed(pipeline.ParkedJournal))
		}
	}
	if least < share*13/16 { // two segments go at once, at some sizes of span
		t.Errorf("they were down to %d of %d bytes", least, share)
	}
}

func (r *rig) diskUsed(journal string) (bytes int) {
	r.eachFile(func(path string, content []byte) {
		if filepath.Base(filepath.Dir(path)) == journal {
			bytes += len(content)
		}
	})
	return bytes
}

func TestWithoutKeepNoUnsampledSpanIsWritten(t *testing.T) {
	run := agentRun(1, 2)
	run[0].padding = "a-label"
	r := onDisk(t, "sampler: {rate: 0}").send(run[:3]...)
	r.eachFile(func(path string, content []byte) {
		equal(t, "an attribute in "+path, bytes.Contains(content, []byte("a-label")), false)
	})
	r.send(run[3]).post("llm-sdk", sample(t, nestedAgent+".ontrace.ndjson")).timeOut().flush()
	equal(t, "sampled out", r.Snapshot().Dropped[metrics.SampledOut], 19)
}

func TestSeriesAreCapped(t *testing.T) {
	r := inMemory(t, configured(t, "admin: {max_series: 5}\nsampler: {rate: 0.01}"))
	for run := range 100 {
		r.send(made{run: run, id: 1, operation: "chat", model: fmt.Sprint("model-", run), input: 7})
	}
	got, series := r.metered()
	equal(t, "tokens", got[span.Input], 700)
	equal(t, "series with the overflow", series, 6)
}

func TestParkedSpansAreNotMeteredAgainAfterARestart(t *testing.T) {
	r := onDisk(t, "sampler: {rate: 0, keep: {tokens_over: 5000}}").send(agentRun(1, 0)[:3]...)
	r.post("llm-sdk", decodetest.Lines(sample(t, nestedAgent+".ontrace.ndjson"))...).post("openai-agents", sample(t, "../frameworks/openai-agents/*"))
	before, _ := r.timeOut().timeOut().metered()
	equal(t, "before", before[span.Input], 200+970+2700)
	after, _ := r.kill().timeOut().timeOut().metered()
	equal(t, "after", after, tokens{})
}
