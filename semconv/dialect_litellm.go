package semconv

var liteLLM = dialect{
	name:   "litellm",
	title:  "LiteLLM",
	notes:  "The raw request span repeats its parent, and is a step. `llm.request.type` calls a chat `completion`.",
	names:  []string{"litellm-*", "litellm_request", "raw_gen_ai_request", "RAW_GENAI_REQUEST"},
	scopes: []string{"litellm"},
	kinds:  []kind{{"litellm-completion", opChat}, {"litellm-acompletion", opChat}, {"litellm_request", opChat}},
	shared: []rule{harmless("litellm.call_id"), strip("litellm.*")},
	own:    []rule{strip("metadata.*")},
	refine: refineLiteLLM,
}

func refineLiteLLM(r *reading) {
	switch {
	case r.span.Name == "raw_gen_ai_request" || r.span.Name == "RAW_GENAI_REQUEST":
		r.become(opStep)
		r.unset(operationName)
	case r.text(operationName) == "completion":
		r.become(opChat)
	}
}
