package semconv

import "tracefixd/span"

var logfire = dialect{
	name:   "logfire",
	title:  "Logfire's OpenAI and Anthropic instrumentations",
	tested: "6.3.0",
	notes: "A streamed call is reported by a log when it ends, and the span of its request, which has no reply, is a step. " +
		"Inside a framework's own span of the call, both are steps.",
	scopes: []string{"logfire.openai", "logfire.anthropic"},
	refine: refineLogfire,
}

func refineLogfire(r *reading) {
	if !r.isModelCall() {
		return
	}
	r.readSettings(r.attr("request_data"))
	isLog := r.attr("logfire.span_type") == "log"
	if isLog {
		r.span.ParentElsewhere = false // Logfire restores the caller's context as if it were remote
	}
	hasReply := r.has(inputTokens) || r.has(responseID) || r.attr("response_data") != "" || r.attr("gen_ai.output.messages") != ""
	if !hasReply && !isLog && (r.is(opChat) || r.is(opCompletion)) && r.span.Status != span.StatusError {
		r.becomeStep()
	}
	r.yieldToTwin()
}
