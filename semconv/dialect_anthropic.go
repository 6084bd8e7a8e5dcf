package semconv

import "tracefixd/span"

var anthropicSDK = dialect{
	name:   "anthropic",
	title:  "Anthropic's SDK",
	tested: "`@anthropic-ai/sdk` 0.137.0, 1.25.0; Python 2.25.0",
	notes: "Speaks `gen_ai`. Its span is a model call although it has HTTP attributes, " +
		"and a step if a framework has its own span of that call.",
	scopes: []string{"com.anthropic.sdk*"},
	shared: []rule{
		move(finishReasons, "anthropic.message.stop_reason"),
		harmless("anthropic.request.service_tier", "anthropic.response.service_tier", "anthropic.request.id",
			"anthropic.request_id"),
		strip("anthropic.*"),
	},
}

// noteClient holds in every dialect, since a span processor may add another's keys to the SDK's spans.
func (r *reading) noteClient() {
	if matches(anthropicSDK.scopes[0], r.span.Origin.Scope) {
		r.yieldToTwin()
		r.span.Tokens.IsExact = r.span.Tentative
	}
}

// MayGainFromClient reports whether a completed span is a tracer's model call without cache counts,
// which Anthropic's Python SDK may report in a trace of its own.
func MayGainFromClient(s *span.Span) bool {
	lacksCache := s.Tokens.Has(span.Input) && !s.Tokens.Has(span.CacheRead) && !s.Tokens.IsExact
	return s.Type == span.TypeLLM && lacksCache && s.Attrs.Str(KeyProviderName) == "anthropic" &&
		(s.Origin.Resource.Str("telemetry.sdk.language") == "python" || s.Dialect == monocle.name) // whose resource has no language
}
