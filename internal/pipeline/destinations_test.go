package pipeline_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/otlp"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/semconv"
	"tracefixd/span"
)

func (r *rig) diskHas(text string) (found bool) {
	r.eachFile(func(_ string, content []byte) { found = found || bytes.Contains(content, []byte(text)) })
	return found
}

func aiEvent(trace span.TraceID) []byte {
	return fmt.Appendf(nil, `{"resourceLogs":[{"scopeLogs":[{"logRecords":[
		{"timeUnixNano":"1790000000000000000","traceId":"%s","eventName":"gen_ai.choice","body":{"stringValue":"CANARY"},
		 "attributes":[{"key":"gen_ai.input.messages","value":{"stringValue":"CANARY"}},{"key":"app.note","value":{"stringValue":"KEPT for a while now"}}]},
		{"timeUnixNano":"1790000000000000000","traceId":"%[1]s","body":{"stringValue":"a line"}}]}]}]}`, trace)
}

// policies is what a test draws for three destinations.
type policies struct {
	content map[string]string
	size    map[string]int
	// keeps lets KEPT through, and masks hides CANARY.
	keeps, masks bool
}

var destinationNames = []string{"otlp", "a", "b"}

func drawPolicies(random *rand.Rand, modes ...string) policies {
	p := policies{map[string]string{}, map[string]int{}, random.IntN(2) == 0, random.IntN(4) == 0}
	for _, name := range destinationNames {
		p.content[name], p.size[name] = modes[random.IntN(len(modes))], []int{0, 200, 2048}[random.IntN(3)]
	}
	return p
}

func (p policies) yaml(rate float64) string {
	const common = "endpoint: 'http://backend', signals: [traces, logs]"
	policy := func(name string) string {
		return fmt.Sprintf("content: %s, max_value_size: %d", p.content[name], p.size[name])
	}
	return fmt.Sprintf(`{otlp: {%s}, destinations: {a: {%[1]s, %s}, b: {%[1]s, %[3]s}}, semconv: {%s, keep: [%s], mask: [%s]},
		sampler: {rate: %g, keep: {errors: true}}, splice: {rules: {action: splice, type: [http, step]}}}`,
		common, policy("a"), policy("b"), policy("otlp"),
		map[bool]string{true: "app.note"}[p.keeps], map[bool]string{true: "CANARY"}[p.masks], rate)
}

func TestTextReachesOnlyThoseWhoAskForItAtTheTime(t *testing.T) {
	var requests [][]byte
	for _, name := range []string{"openinference-langchain", "vercel-ai-v6", "mastra", "genkit", "openllmetry-anthropic"} {
		requests = append(requests, aRequestASpan(decodetest.Read(t, testdata+"frameworks/"+name+"/traces.otlp.jsonl"))...)
	}
	for i := range requests {
		requests[i] = bytes.Replace(requests[i], []byte(`"attributes":[`), []byte(`"attributes":[{"key":"app.note","value":{"stringValue":"KEPT for a while now"}},`), 2)
	}
	marksSeen := map[string]int{}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 18))
		modes, rate := []string{"none", "events", "attributes"}, []float64{1, 0.3}[seed%2]
		if seed%5 == 0 {
			modes = modes[:1]
		}
		now := drawPolicies(random, modes...)
		r := onDisk(t, now.yaml(rate))
		r.backendDown = true
		trees := map[string]map[string]bool{"otlp": {}, "a": {}, "b": {}}
		deliver := func(name string) {
			for _, record := range slices.Concat(r.take(name, span.Traces), r.take(name, span.Logs)) {
				hasContent, hasKept := bytes.Contains(record.Request, []byte("CANARY")), bytes.Contains(record.Request, []byte("KEPT"))
				if hasContent && (now.content[name] == "none" || now.masks) || hasKept && !now.keeps {
					t.Fatalf("seed %d: %s got marked text under %+v", seed, name, now)
				}
				if hasContent {
					marksSeen[now.content[name]+" "+record.Signal.String()]++
				}
				noteTree(t, trees[name], record, now.content[name], now.size[name])
			}
		}
		for _, at := range random.Perm(len(requests)) {
			r.post("otlp", requests[at])
			switch random.IntN(16) {
			case 0, 1:
				now = drawPolicies(random, modes...)
				r.config = configured(t, now.yaml(rate)+"\n")
				r.config.Store.Dir = r.store.Path("")
				r.Reload(r.config.DaemonPipeline())
			case 2:
				dir := r.copyStore()
				now = drawPolicies(random, modes...)
				r.config = configured(t, now.yaml(rate))
				r.restartFrom(dir)
			case 3:
				r.wait(time.Duration(random.IntN(100)) * time.Second)
			case 4, 5:
				must(r.try("otlp-logs", aiEvent(traceOf(at))))
			case 6, 7, 8:
				deliver(destinationNames[random.IntN(3)])
			}
		}
		r.flush()
		if len(modes) == 1 && r.diskHas("CANARY") {
			t.Fatalf("seed %d: content that nobody asked for is on disk", seed)
		}
		for _, name := range destinationNames {
			deliver(name)
		}
		if len(trees["otlp"]) < 10 || !maps.Equal(trees["otlp"], trees["a"]) || !maps.Equal(trees["otlp"], trees["b"]) {
			t.Fatalf("seed %d: the destinations got %d, %d and %d spans, or other trees", seed, len(trees["otlp"]), len(trees["a"]), len(trees["b"]))
		}
		if r.wait(3 * time.Second).wait(2 * time.Hour).wait(3 * time.Second).diskHas("CANARY") {
			t.Fatalf("seed %d: content stays on disk after its delivery", seed)
		}
	}
	equal(t, "kinds of delivery that had content", len(marksSeen), 4)
}

// noteTree adds the ids, names and tokens of a record's spans, and checks their form.
func noteTree(t *testing.T, tree map[string]bool, record otlp.Record, mode string, size int) {
	t.Helper()
	if record.Signal == span.Logs {
		equal(t, "log records", must((&plog.ProtoUnmarshaler{}).UnmarshalLogs(record.Request)).LogRecordCount(), record.Count)
		return
	}
	received := rig{t: t}
	received.receive(record)
	for _, s := range received.sent {
		tree[fmt.Sprint(s.TraceID(), s.SpanID(), s.ParentSpanID(), s.attr("gen_ai.operation.name"), output{s}.tokens())] = true
		messages := s.attr("gen_ai.input.messages")
		if messages != "" && (mode != "attributes" || size > 0 && len(messages) > size || !strings.HasPrefix(messages, "[")) {
			t.Fatalf("under %s and %d bytes: %s", mode, size, s.json())
		}
		for _, event := range s.Events().All() {
			if _, has := event.Attributes().Get("gen_ai.input.messages"); has && mode != "events" {
				t.Fatalf("under %s: %s", mode, s.json())
			}
		}
	}
}

// What a destination without content gets does not depend on what the others want.
func TestNarrowedSpansAreThoseOfTheNarrowPolicy(t *testing.T) {
	eachCapture(t, func(t *testing.T, c capture) {
		var forms [2][]string
		for i, content := range []string{"none", "attributes"} {
			r := onDisk(t, `{otlp: {endpoint: "http://a"}, destinations: {tool: {endpoint: "http://b", max_value_size: 0, content: `+content+`}}}`)
			for _, s := range r.post(c.format, c.body).flush().sent {
				s.Attributes().Remove(semconv.KeyStrippedCount)
				s.Attributes().Remove(semconv.KeyStrippedBytes)
				s.Events().RemoveIf(func(e ptrace.SpanEvent) bool { return e.Name() == "exception" })
				var events []string
				for _, e := range s.Events().All() {
					events = append(events, fmt.Sprint(e.Name(), e.Attributes().AsRaw()))
				}
				forms[i] = append(forms[i], fmt.Sprintln(s.SpanID(), s.Name(), s.Attributes().AsRaw(), events))
			}
			slices.Sort(forms[i])
		}
		equal(t, "spans", len(forms[1]), len(forms[0]))
		for i := range forms[0] {
			equal(t, "span", forms[1][i], forms[0][i])
		}
	})
}

func TestAIEventsFollowTheirTrace(t *testing.T) {
	r := onDisk(t, `{otlp: {endpoint: "http://a", signals: [traces, logs]}, sampler: {rate: 0, keep: {errors: true}}}`)
	logRecords := func() (count int) {
		for _, record := range r.take("otlp", span.Logs) {
			count += record.Count
		}
		return count
	}
	for run := range 2 {
		must(r.try("otlp-logs", aiEvent(traceOf(run))))
	}
	equal(t, "the application's own lines", logRecords(), 2)
	r.wait(time.Second).kill().send(agentRun(0, 0)...).send(agentRun(1, 2)...).wait(time.Second)
	equal(t, "the event of the failed run", logRecords(), 1)
}
