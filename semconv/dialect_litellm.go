package semconv

import "tracefixd/span"

var liteLLM = dialect{
	name:      "litellm",
	title:     "LiteLLM",
	notes:     "The raw request and the proxy's own work are steps. `llm.request.type` calls a chat `completion`.",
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
		r.become(opStep)
		r.unset(operationName)
	case r.text(operationName) == "completion" || r.operation == nil && r.has(requestModel):
		r.becomeCall(false)
	}
}
