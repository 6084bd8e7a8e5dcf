package pipeline_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/goleak"

	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func withMemory(maxMemory string) string {
	return "splice: {max_memory: " + maxMemory + ", rules: [{action: splice, type: step}]}\n"
}

// longRun is an agent whose steps take 5 to 120 s for ten minutes, each with a call of 100 tokens at its start.
func longRun(random *rand.Rand, run int, start time.Duration) (spans []made) {
	clock := start
	for id := 2; clock < start+10*time.Minute; id += 2 {
		length := time.Duration(5+random.IntN(116)) * time.Second
		spans = append(spans,
			made{run: run, id: id + 1, parent: id, operation: "chat", start: clock, length: time.Second, input: 100},
			made{run: run, id: id, parent: 1, operation: "chain", start: clock, length: length})
		clock += length
	}
	return append(spans, made{run: run, id: 1, operation: "invoke_agent", start: start, length: clock - start})
}

func TestLongRunsAreFilteredHoweverManyAreOpen(t *testing.T) {
	t.Parallel()
	const runs = 600
	r, random := onDisk(t, withMemory("64KiB")), rand.New(rand.NewPCG(1, 1))
	r.seen = nil
	var spans []made
	for run := range runs {
		spans = append(spans, longRun(random, run, time.Duration(run)*time.Second/2)...)
	}
	end := func(m made) time.Duration { return m.start + m.length }
	slices.SortStableFunc(spans, func(a, b made) int { return cmp.Compare(end(a), end(b)) })
	var clock time.Duration
	for request := range slices.Chunk(spans, 100) {
		last := end(request[len(request)-1])
		r.wait(last - clock).send(request...)
		clock = last
	}
	calls := (len(spans) - runs) / 2
	equal(t, "kept against the rule", r.Snapshot().Kept, [len(span.KeptNames)]int64{})
	equal(t, "shape", r.sent.shape(t), shape{traces: runs, spans: runs + calls, roots: runs})
	equal(t, "tokens", r.sent.tokens()[span.Input], int64(100*calls))
	equal(t, "within its memory", r.wait(0).Snapshot().SpliceBytes <= 64<<10, true)
}

func TestAFinishedTraceIsRememberedWhateverComesAfterIt(t *testing.T) {
	t.Parallel()
	r := onDisk(t, withMemory("16KiB"))
	r.seen = nil
	call := made{id: 3, parent: 2, operation: "chat", input: 100}
	r.send(made{id: 1, operation: "invoke_agent"}).send(made{id: 2, parent: 1, operation: "chain"}).send(call)
	for first := 1; first < 5000; first += 500 {
		others := make([]made, 500)
		for i := range others {
			others[i] = made{run: first + i, id: 1, operation: "chat"}
		}
		r.send(others...).wait(time.Minute)
	}
	r.kill().wait(4*time.Minute).send(call, made{id: 4, parent: 2, operation: "execute_tool"})
	trace := r.sent.byTrace()[pcommon.TraceID(traceOf(0))]
	equal(t, "tree", trace.tree(), "invoke_agent(chat execute_tool)")
	equal(t, "after splice.remember", len(r.wait(16 * time.Minute).send(call).timeOut().sent.byTrace()[trace[0].TraceID()]), 4)
}

func TestATraceThatComesRootFirstCostsTheStoreLittle(t *testing.T) {
	t.Parallel()
	const spans = 250
	r := onDisk(t, withMemory("1KiB")).send(made{id: 1, operation: "invoke_agent"})
	for id := 2; id <= spans; id++ {
		r.send(made{id: id, parent: 1, operation: "chat"}).wait(time.Second)
	}
	if used := r.Snapshot().StoreBytes; used > spans*1400 {
		t.Errorf("%d spans take %d bytes", spans, used)
	}
}

// Any order, repeats, timeouts and losses of power, with sampling and parking.
func TestMemoryChangesNoResult(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			play := func(maxMemory string) output {
				sampling := []string{"", "sampler: {rate: 0.5, keep: {errors: true, tokens_over: 400}}"}[seed%2]
				r, random := onDisk(t, withMemory(maxMemory)+sampling), rand.New(rand.NewPCG(seed, 2))
				spans := randomRuns(random, 12)
				for done := 0; done < len(spans); {
					request := slices.Clone(spans[done:min(len(spans), done+1+random.IntN(8))])
					done += len(request)
					r.send(append(request, spans[random.IntN(done)])...).wait(0)
					if action := random.IntN(20); action == 0 {
						r.kill()
					} else if action == 1 {
						r.timeOut().send(spans[:done]...) // senders that retry keep every trace remembered
					}
				}
				return r.flush().sent
			}
			tiny := play("1KiB")
			got := tiny.shape(t)
			equal(t, "shape", got, shape{traces: got.traces, spans: got.spans, roots: got.traces})
			sameOutput(t, "against ample memory", tiny, play("64MiB"))
		})
	}
}

func randomRuns(random *rand.Rand, runs int) (spans []made) {
	for run := range runs {
		for id := 1; id < 2+random.IntN(40); id++ {
			s := made{run: run, id: id, parent: max(id-1-random.IntN(3), min(id-1, 1)), failed: random.IntN(30) == 0}
			s.operation = []string{"chain", "chain", "chat", "invoke_agent"}[random.IntN(4)]
			s.start, s.length, s.input = time.Duration(id)*time.Second, time.Second, int64(random.IntN(2)*100)
			spans = append(spans, s)
		}
	}
	random.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
	return spans
}

func TestAnAcknowledgedSpanSurvivesALossOfPower(t *testing.T) {
	r := onDisk(t, "")
	r.backendDown = true
	r.send(agentRun(1, 0)...).send(agentRun(2, 0)[:3]...).kill()
	equal(t, "recovered", r.Snapshot().Recovered, 7)
}

func TestSpansThatWaitedAtARestartAreMeteredWhenTheyLeave(t *testing.T) {
	for _, rate := range []string{"1", "0"} {
		run := agentRun(1, 0)
		r := onDisk(t, "sampler: {rate: "+rate+"}").send(run[:3]...).kill().send(run[3])
		got, _ := r.metered()
		equal(t, "tokens at rate "+rate, got[span.Input], 200)
	}
}

func TestARequestOfManyChunksIsJudgedAsOne(t *testing.T) {
	t.Parallel()
	const runs = 9000
	var spans []made
	for _, s := range []made{
		{id: 1, operation: "invoke_agent", input: 100}, {id: 3, parent: 2, operation: "chat", input: 100}, {id: 2, parent: 1, operation: "chain"},
	} {
		for s.run = range runs {
			s.padding = strings.Repeat("x", 100)
			spans = append(spans, s)
		}
	}
	r := inMemory(t, configured(t, withMemory("1MiB"))).send(spans...)
	equal(t, "shape", r.sent.shape(t), shape{traces: runs, spans: 2 * runs, roots: runs})
	for _, s := range r.sent {
		equal(t, s.Name()+" counts", s.attr("gen_ai.usage.input_tokens") == "100", s.Name() == "chat")
	}
}

func TestAResourceIsStoredOnceHoweverManyScopesItHas(t *testing.T) {
	for name, parent := range map[string]pcommon.SpanID{"queued": {}, "waiting": {9}} {
		traces := ptrace.NewTraces()
		resource := traces.ResourceSpans().AppendEmpty()
		for i := range 450 {
			resource.Resource().Attributes().PutStr(fmt.Sprint("app.k", i), strings.Repeat("v", 2000))
		}
		for i := range 16 {
			scope := resource.ScopeSpans().AppendEmpty()
			scope.Scope().SetName(fmt.Sprint("scope", i))
			s := scope.Spans().AppendEmpty()
			s.SetTraceID(pcommon.TraceID(traceOf(i)))
			s.SetSpanID(pcommon.SpanID{1})
			s.SetParentSpanID(parent)
			s.SetStartTimestamp(1e18)
		}
		body := must((&ptrace.ProtoMarshaler{}).MarshalTraces(traces))
		r := onDisk(t, "semconv: {keep: app.*}").post("otlp-proto", body)
		if used := r.diskUsed(pipeline.TracesJournal); used < len(body)*9/10 || used > len(body)*11/10 {
			t.Errorf("%s: a request of %d bytes takes %d", name, len(body), used)
		}
		equal(t, "attributes", r.kill().flush().sent[15].request.ResourceSpans().At(0).Resource().Attributes().Len(), 450)
	}
}

func TestAMenderThatPanicsCostsItsRunTheMendingAndNothingElse(t *testing.T) {
	panics := func([]*span.Span, []*span.Memo) span.Mended { panic("CANARY") }
	returnsNil := func(parts []*span.Span, _ []*span.Memo) span.Mended {
		return span.Mended{Ready: parts, Memos: []*span.Memo{nil}}
	}
	for i, mender := range []span.Mender{panics, panics, returnsNil, returnsNil} {
		trigger := i%2 == 0
		buggy := &decode.Format{
			Name: "buggy",
			Decode: func(_ []byte, _ decode.Options, sink decode.Sink) error {
				for i, part := range []*span.Part{nil, {Mender: "buggy", Trigger: trigger}, nil} {
					origin := span.NewOrigin("shop", "test")
					sink.Span(i+1, &span.Span{Origin: origin, TraceID: traceOf(i), ID: span.ID{1}, Name: "x", Start: 1, End: 2, Part: part})
				}
				return nil
			},
			Mend: mender,
		}
		r := onDisk(t, "", buggy).post("buggy", nil).kill().timeOut().kill().timeOut().send(agentRun(9, 0)...)
		equal(t, "shape", r.sent.shape(t), shape{traces: 4, spans: 7, roots: 4})
		equal(t, "log lines", strings.Count(r.log.String(), "met a bug"), 1)
		equal(t, "the panic's value in the log", strings.Contains(r.log.String(), "CANARY"), false)
	}
}

func TestAFullStoreSaysWhatItGivesUp(t *testing.T) {
	t.Parallel()
	r := onDisk(t, "store: {max_size: 1MiB}\n"+withMemory("16KiB"))
	r.seen = nil
	for first := 0; r.Snapshot().Evictions == 0 && first < 30_000; first += 500 {
		spans := make([]made, 500)
		for i := range spans {
			spans[i] = made{run: first + i, id: 1, operation: "chat", input: 1}
		}
		r.send(spans...).wait(0).sent = nil
	}
	equal(t, "logged", strings.Contains(r.log.String(), "raise store.max_size"), true)
}

func TestSplicedHTTPCallsStillShowTheirFailures(t *testing.T) {
	r := inMemory(t, configured(t, splicing("http")))
	r.post("otlp", sample(t, "../emitters/auto-instrumentations.jsonl"))
	var failures []string
	for _, s := range r.flush().sent {
		for _, e := range s.Events().All() {
			if attrs := e.Attributes().AsRaw(); e.Name() == span.EventRemovedFailure {
				failures = append(failures, fmt.Sprint(attrs["http.response.status_code"], " ", attrs[span.KeyErrorCause]))
			}
		}
	}
	slices.Sort(failures)
	equal(t, "failures", strings.Join(failures, ", "), "429 rate_limit, 500 server")
	equal(t, "calls spliced", r.Snapshot().Dropped[metrics.Spliced] > 2, true)
}
