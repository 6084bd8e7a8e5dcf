package semconv

import (
	"strconv"
	"strings"
	"testing"

	"tracefixd/span"
)

// remap returns a function that maps a fresh copy of s, as a decoder that reuses its span would supply it.
func remap(m *Mapper) func(*span.Span) {
	var work span.Span
	var scratch Scratch
	var eventAttrs span.Attrs
	return func(s *span.Span) {
		attrs, events, stripped := work.Attrs[:0], work.Events[:0], work.Stripped[:0]
		work = *s
		attrs, events = append(attrs, s.Attrs...), append(events, s.Events...)
		work.Attrs, work.Events, work.Stripped, eventAttrs = attrs, events, stripped, eventAttrs[:0]
		for i := range work.Events {
			start := len(eventAttrs)
			eventAttrs = append(eventAttrs, work.Events[i].Attrs...)
			work.Events[i].Attrs = eventAttrs[start:len(eventAttrs):len(eventAttrs)]
		}
		m.Map(&work, &scratch)
	}
}

func modelCall() *span.Span {
	return newSpan("openinference.instrumentation.openai", "ChatCompletion", `{
		"openinference.span.kind":"LLM","llm.provider":"openai","llm.model_name":"gpt-5-mini","llm.finish_reason":"tool_calls",
		"llm.token_count.prompt":1200,"llm.token_count.completion":80,"llm.token_count.prompt_details.cache_read":1024,
		"session.id":"sess-42","app.tenant":"acme","llm.input_messages.0.message.role":"user"}`,
		with("llm.input_messages.0.message.content", span.Str(strings.Repeat("q", 4000))), with("output.value", span.Str(strings.Repeat("a", 2000))))
}

func TestMapDoesNotAllocate(t *testing.T) {
	run := remap(plain)
	for _, s := range append(capture(t, "openinference-langchain"), modelCall()) {
		if allocations := testing.AllocsPerRun(10, func() { run(s) }); allocations > 0 {
			t.Errorf("%s: %v allocations", s.Name, allocations)
		}
	}
}

// Each benchmark reports the time for one span, copying it included.
func benchmarkSpans(b *testing.B, m *Mapper, spans ...*span.Span) {
	run := remap(m)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		run(spans[i%len(spans)])
	}
}

func BenchmarkSpan(b *testing.B) {
	b.Run("model-call", func(b *testing.B) { benchmarkSpans(b, plain, modelCall()) })
	b.Run("step", func(b *testing.B) {
		benchmarkSpans(b, plain, newSpan("openinference.instrumentation.langchain", "RunnableSequence", `{"openinference.span.kind":"CHAIN","session.id":"s"}`))
	})
	b.Run("http", func(b *testing.B) {
		benchmarkSpans(b, plain, newSpan("http", "GET", `{"http.request.method":"GET","url.full":"https://shop.test/orders/17","server.address":"shop.test","http.response.status_code":200}`, client))
	})
	for _, count := range []int{200, 2000} {
		s := modelCall()
		for i := range count {
			s.Attrs.Add("llm.input_messages."+strconv.Itoa(i+1)+".message.content", span.Str("text"))
		}
		b.Run("attributes-"+strconv.Itoa(count), func(b *testing.B) { benchmarkSpans(b, plain, s) })
		b.Run("events-"+strconv.Itoa(count), func(b *testing.B) { benchmarkSpans(b, withEvents, s) })
	}
}

func BenchmarkDialect(b *testing.B) {
	for _, name := range []string{
		"genkit", "langfuse", "langsmith", "mastra", "openinference-langchain", "openinference-openai",
		"openllmetry-anthropic", "otel-openai", "vercel-ai-v5-anthropic", "vercel-ai-v6", "vercel-ai-v7",
	} {
		b.Run(name, func(b *testing.B) { benchmarkSpans(b, plain, capture(b, name)...) })
	}
}
