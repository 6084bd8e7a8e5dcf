package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"tracefixd/internal/status/metrics"
	"tracefixd/receiver"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/sampler"
	"tracefixd/span"
)

// The rig checks the balance after every step.
func TestMixedInputBalances(t *testing.T) {
	type body struct {
		format string
		bytes  []byte
	}
	bodies := []body{{"otlp", decodetest.Read(t, testdata+"faults/missing-ids.json")}, {"otlp", []byte("{")}, {"llm-sdk", []byte(`{"type":"llm"}`)}}
	for _, c := range scenarios() {
		for _, request := range c.requests(t) {
			bodies = append(bodies, body{c.format, request})
		}
	}
	configs := []string{
		"sampler: {rate: 0.5}\nsplice: {max_memory: 64KiB, rules: [{action: prune, name: '*search'}, {action: splice, type: http}]}",
		"sampler: {rate: 0.3, keep: {errors: true, tokens_over: 500}}\n" + splicing("llm, step"),
		"semconv: {content: events}",
	}
	r, random := onDisk(t, configs[0]), rand.New(rand.NewPCG(5, 6))
	var dropped [len(metrics.ReasonNames)]int64
	for range 1500 {
		switch step := random.IntN(300); {
		case step == 0:
			r.kill()
		case step == 1:
			r.stop()
		case step < 6:
			r.Reload(new(configured(t, configs[random.IntN(len(configs))])).Pipeline())
		case step < 10:
			r.backendDown = !r.backendDown
		case step < 40:
			r.wait(time.Duration(random.IntN(60)) * time.Second)
		default:
			b := bodies[random.IntN(len(bodies))]
			_, _ = r.try(b.format, b.bytes) // some are meant to fail
		}
		for reason, count := range r.Snapshot().Dropped {
			dropped[reason] = max(dropped[reason], count)
		}
	}
	r.backendDown = false
	r.wait(2 * time.Hour).wait(0).flush().wait(2 * time.Hour).finish()
	for _, reason := range []metrics.Reason{metrics.Spliced, metrics.Pruned, metrics.SampledOut, metrics.Duplicate, metrics.Merged, metrics.Rejected} {
		equal(t, "any "+metrics.ReasonNames[reason], dropped[reason] > 0, true)
	}
}

func TestARefusedBodyCountsNothing(t *testing.T) {
	r, whole := inMemory(t, configured(t, splicing("llm"))), request(agentRun(1, 0)...)
	if _, err := r.try("otlp-proto", append(whole, whole[:20]...)); err == nil {
		t.Fatal("a body that is cut short was taken")
	}
	counts := r.flush().Snapshot()
	equal(t, "received, sent", [2]int{int(counts.TotalReceived()), len(r.sent)}, [2]int{})
}

func TestReload(t *testing.T) {
	waiting := agentRun(1, 0)
	r := onDisk(t, "splice: {rules: [{action: prune, name: never}, {action: splice, type: llm}]}").send(waiting[0])
	r.Reload(new(configured(t, splicing("tool")+"semconv: {drop: app.*}\nsampler: {rate: 0.99}")).Pipeline())
	waiting[3].padding = "dropped"
	r.send(waiting[1:]...)
	equal(t, "each span is judged by the rules it came under", r.sent.tree(), "invoke_agent(chat)")
	equal(t, "tokens", r.sent.tokens()[span.Input], 200)
	equal(t, "the new content policy", r.sent.contains("dropped"), false)
	equal(t, "the new rate", r.sent[0].attr(sampler.KeyRate), "0.99")
	equal(t, "rules", fmt.Sprint(r.Snapshot().Rules), "[{splice type=tool 1 1 0} { 0 1 0}]")
}

func TestConcurrentSendersTicksAndReloads(t *testing.T) {
	r := onDisk(t, splicing("tool")+"sampler: {rate: 0.5, keep: {errors: true}}")
	const senders, runsEach = 4, 25
	var work sync.WaitGroup
	for sender := range senders {
		work.Go(func() {
			for run := range runsEach {
				for _, s := range agentRun(sender*runsEach+run, 4) {
					if _, err := r.Ingest(t.Context(), must(receiver.Lookup("otlp-proto")), request(s), r.config.Receiver.Options()); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	for counts := r.Snapshot(); counts.TotalReceived() < 4*senders*runsEach && !t.Failed(); counts = r.Snapshot() {
		check(t, r.Tick(t.Context()))
		r.settle().Reload(r.config.Pipeline())
		time.Sleep(time.Millisecond)
	}
	work.Wait()
	equal(t, "shape", r.flush().sent.shape(t), shape{traces: senders * runsEach, spans: 3 * senders * runsEach, roots: senders * runsEach})
}
