package otlpin_test

import (
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/receiver/otlpin"
)

const batchSpans = 512

// batch is a request of model calls of about 280 bytes each, plus content.
func batch(content string) ptrace.Traces {
	traces := ptrace.NewTraces()
	rs := traces.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "shop")
	ss := rs.ScopeSpans().AppendEmpty()
	ss.Scope().SetName("openinference.instrumentation.openai")
	for i := range batchSpans {
		s := ss.Spans().AppendEmpty()
		s.SetTraceID([16]byte{1, byte(i)})
		s.SetSpanID([8]byte{2, byte(i)})
		s.SetParentSpanID([8]byte{3})
		s.SetName("ChatCompletion")
		s.SetKind(ptrace.SpanKindClient)
		s.SetStartTimestamp(start)
		s.SetEndTimestamp(start + 1e9)
		s.Status().SetCode(ptrace.StatusCodeOk)
		s.Attributes().PutStr("openinference.span.kind", "LLM")
		s.Attributes().PutStr("llm.model_name", "gpt-4.1-2025-04-14")
		s.Attributes().PutStr("session.id", "33fe5f88-37e7-4916-a7ef-9d906741e6ff")
		s.Attributes().PutInt("llm.token_count.prompt", 1200)
		s.Attributes().PutInt("llm.token_count.completion", 80)
		if content != "" {
			s.Attributes().PutStr("input.value", content)
		}
	}
	return traces
}

type workload struct {
	name   string
	format decode.Format
	body   []byte
}

func workloads() (all []workload) {
	message := `{"role":"user","content":"` + strings.Repeat("What will the weather be like? ", 7) + `\n"},`
	for _, load := range [][2]string{{"lean", ""}, {"content", strings.Repeat(message, 8)}} {
		proto, _ := new(ptrace.ProtoMarshaler).MarshalTraces(batch(load[1]))
		json, _ := new(ptrace.JSONMarshaler).MarshalTraces(batch(load[1]))
		all = append(all, workload{"proto/" + load[0], otlpin.Proto, proto}, workload{"json/" + load[0], otlpin.JSON, json})
	}
	return all
}

func TestAllocationsDoNotGrowWithSpans(t *testing.T) {
	var sink decodetest.Discard
	for _, w := range workloads() {
		if allocations := testing.AllocsPerRun(5, func() { _ = w.format.Decode(w.body, options, &sink) }); allocations > 20 {
			t.Errorf("%s: %.0f allocations for %d spans", w.name, allocations, batchSpans)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	var sink decodetest.Discard
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := w.format.Decode(w.body, options, &sink); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batchSpans), "ns/span")
			b.ReportMetric(float64(len(w.body))/batchSpans, "bytes/span")
		})
	}
}

// BenchmarkPdata is the yardstick for BenchmarkDecode.
func BenchmarkPdata(b *testing.B) {
	oracles := map[string]ptrace.Unmarshaler{otlpin.JSON.Name: new(ptrace.JSONUnmarshaler), otlpin.Proto.Name: new(ptrace.ProtoUnmarshaler)}
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := oracles[w.format.Name].UnmarshalTraces(w.body); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batchSpans), "ns/span")
		})
	}
}
