package backendtest

import (
	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Span is what the backend remembers of a span.
type Span struct {
	Trace       pcommon.TraceID
	ID, Parent  pcommon.SpanID
	Name        string
	InputTokens int64
	Pinned      bool
	// Form is a hash of the whole span, with its resource and scope.
	Form uint64
}

func describe(traces ptrace.Traces) (spans []Span) {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			alone := ptrace.NewTraces()
			resource.Resource().CopyTo(alone.ResourceSpans().AppendEmpty().Resource())
			list := alone.ResourceSpans().At(0).ScopeSpans().AppendEmpty()
			scope.Scope().CopyTo(list.Scope())
			slot := list.Spans().AppendEmpty()
			for _, s := range scope.Spans().All() {
				s.CopyTo(slot)
				form, _ := (&ptrace.ProtoMarshaler{}).MarshalTraces(alone)
				described := Span{Trace: s.TraceID(), ID: s.SpanID(), Parent: s.ParentSpanID(), Name: s.Name()}
				described.Form = xxhash.Sum64(form)
				if tokens, ok := s.Attributes().Get("gen_ai.usage.input_tokens"); ok {
					described.InputTokens = tokens.Int()
				}
				if kept, ok := s.Attributes().Get("tracefix.kept"); ok {
					described.Pinned = kept.Str() == "pinned"
				}
				spans = append(spans, described)
			}
		}
	}
	return spans
}
