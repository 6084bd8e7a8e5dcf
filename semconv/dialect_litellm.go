package semconv

import (
	"slices"
	"strings"

	"tracefixd/span"
)

var liteLLM = dialect{
	name:   "litellm",
	title:  "LiteLLM",
	tested: "1.115.1",
	notes: "The proxy's own work is steps. So is the raw request, unless LiteLLM has written its call onto the " +
		"caller's span: that then stays what it was. `llm.request.type` calls a chat `completion`.",
	markers:   []string{"litellm.call_id", "hidden_params", "metadata.user_api_key_hash"},
	names:     []string{"litellm-*", "litellm_request", "raw_gen_ai_request", "RAW_GENAI_REQUEST"},
	ownScopes: []string{"litellm"},
	otherwise: span.TypeStep,
	shared:    []rule{harmless("litellm.call_id"), strip("litellm.*", "hidden_params", "metadata.user_api_key_hash")},
	own:       []rule{strip("metadata.*")},
	refine:    refineLiteLLM,
}

func refineLiteLLM(r *reading) {
	switch {
	case r.span.Name == "raw_gen_ai_request" || r.span.Name == "RAW_GENAI_REQUEST":
		r.becomeStep()
		for _, h := range r.hinted {
			key, isRaw := strings.CutPrefix(r.span.Attrs[h.position].Key, "llm.")
			if provider, _, _ := strings.Cut(key, "."); isRaw && h.field == someModel {
				r.offerText(providerName, provider)
			}
		}
		if slices.ContainsFunc(r.span.Attrs, isStreamFlag) { // it has no usage to show that it is a call
			r.become(opChat)
			r.beTentative(span.TypeStep)
			return
		}
	case r.text(operationName) == "completion" || r.operation == nil && r.has(requestModel):
		r.becomeCall()
	}
	// Inside a span of its caller's, LiteLLM makes none, and writes one of its calls over that.
	s := r.span
	if !r.isModelCall() || s.Origin.Scope == "litellm" || strings.HasPrefix(s.Name, "litellm") || s.Kind == span.KindClient {
		return
	}
	s.Tokens.Role = span.RoleSingle
	r.beTentative(span.TypeOther)
	if s.Tentative && r.has(agentName) && !r.has(toolName) {
		s.Otherwise = span.TypeAgent
	}
}

func isStreamFlag(a span.Attr) bool {
	return strings.HasPrefix(a.Key, "llm.") && strings.HasSuffix(a.Key, ".stream") && strings.EqualFold(a.Text(), "true")
}

// noteLiteLLM holds in every dialect, since its callbacks write other dialects' keys.
func (r *reading) noteLiteLLM() {
	if r.span.Origin.Scope == "litellm" && r.text(operationName) == "completion" {
		r.become(opChat)
	}
}
