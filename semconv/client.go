package semconv

import (
	"slices"
	"strings"

	"tracefixd/span"
)

// The spans nearest to a model call are those of a provider's client: its own, or an instrumentation's.

// clientNames end the scopes of those instrumentations, as in openinference.instrumentation.openai.
var clientNames = []string{
	"openai", "openai_v2", "anthropic", "genai", "google_genai", "google_generativeai", "vertexai", "bedrock",
	"mistralai", "groq", "cohere", "ollama", "together", "litellm",
}

// noteClient holds in every dialect, since a span processor may add another's keys to the SDK's spans.
func (r *reading) noteClient() {
	if matches(anthropicSDK.scopes[0], r.span.Origin.Scope) {
		r.yieldToTwin()
		r.span.Tokens.IsExact = r.span.Tentative
	}
}

// wrapsClient reports whether a span is a model call as an instrumentation of a provider's client sees it.
func wrapsClient(s *span.Span) bool {
	scope := strings.TrimSuffix(s.Origin.Scope, ".v1")
	return s.Type == span.TypeLLM && slices.Contains(clientNames, scope[strings.LastIndexAny(scope, "./-")+1:])
}

// endsEarly knows OpenInference's span for a raw response of Anthropic's SDK, which LangChain streams from.
func endsEarly(s *span.Span) bool {
	isBare := s.Tokens.Reported == 0 && s.Status == span.StatusUnset
	return isBare && s.Inherits && s.Origin.Scope == "openinference.instrumentation.anthropic"
}

// MayGainFromClient reports whether a completed span is a tracer's model call without cache counts,
// which Anthropic's Python SDK may report in a trace of its own.
func MayGainFromClient(s *span.Span) bool {
	lacksCache := s.Tokens.Has(span.Input) && !s.Tokens.Has(span.CacheRead) && !s.Tokens.IsExact
	if s.Type != span.TypeLLM || !lacksCache || s.Attrs.Str(KeyProviderName) != "anthropic" {
		return false
	}
	return s.Origin.Resource.Str("telemetry.sdk.language") == "python" || s.Dialect == monocle.name // which names no language
}
