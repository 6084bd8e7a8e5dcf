package semconv

import (
	"tracefixd/span"
)

var langSmith = dialect{
	name:   "langsmith",
	title:  "LangSmith",
	tested: "0.14.0",
	notes: "Cache and reasoning counts are read from the JSON in `gen_ai.usage.*_token_details` or " +
		"`langsmith.usage_metadata`. " +
		"The root `chain` is an agent. An `exception` event means that the run failed.",
	kindKey:  "langsmith.span.kind",
	kindWins: true, // its Python SDK calls a prompt template "chat"
	shared: []rule{
		move(providerName, "langsmith.metadata.ls_provider"),
		move(requestModel, "langsmith.metadata.ls_model_name"),
		move(maxTokens, "langsmith.metadata.ls_max_tokens"),
		move(temperature, "langsmith.metadata.ls_temperature"),
		move(conversationID, "langsmith.metadata.session_id", "langsmith.metadata.thread_id",
			"langsmith.metadata.conversation_id"),
		move(userID, "langsmith.metadata.user_id"),
		rootMarker("langsmith.is_root"),
		harmless("langsmith.trace.session_name", "langsmith.trace.session_id"),
		anyShape("langsmith.span.tags"),
		discard("langsmith.traceable", "langsmith.traceable_parent_otel_span_id", "langsmith.span.parent_id",
			"langsmith.trace.name",
			"langsmith.usage_metadata", "langsmith.metadata.usage_metadata"),
		strip("langsmith.*"),
	},
	own: []rule{
		discard("gen_ai.usage.input_token_details", "gen_ai.usage.output_token_details"),
	},
	refine: refineLangSmith,
}

func refineLangSmith(r *reading) {
	if r.text(spanKind) == "chain" && r.isTop() {
		r.become(opAgent)
	}
	run := r.attr("langsmith.trace.name")
	// The JavaScript SDK can write a streamed call onto the span around it, whose other calls it does not include.
	if r.isModelCall() && run != "" && run != r.span.Name {
		r.span.Tokens.Role = span.RoleSingle
	}
	r.nameSubject(r.span.Name)
	for _, key := range [...]string{
		"gen_ai.usage.input_token_details", "gen_ai.usage.output_token_details", "langsmith.usage_metadata",
		"langsmith.metadata.usage_metadata",
	} {
		r.readUsage(parseObject(r.attr(key)))
	}
	if lastException(r.span) != nil {
		r.fail()
	}
}
