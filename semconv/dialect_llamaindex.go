package semconv

import (
	"strings"

	"tracefixd/span"
)

var llamaIndex = dialect{
	name:   "llamaindex",
	title:  "LlamaIndex's own OpenTelemetry spans",
	tested: "`llama-index-observability-otel` 0.7.0",
	notes: "A span is a method. A model call is known by its events, which have the model, and the counts unless it streamed. " +
		"A tool's name is read from the summary of its step.",
	ownScopes:     []string{"llamaindex.opentelemetry.tracer"},
	kinds:         []kind{{"BaseWorkflowAgent.*", opStep}, {"FunctionTool.call", opTool}, {"FunctionTool.acall", opTool}},
	topIsWorkflow: true,
	refine:        refineLlamaIndex,
}

func refineLlamaIndex(r *reading) {
	for _, event := range r.span.Events {
		if event.Name == "LLMChatStartEvent" || event.Name == "LLMCompletionStartEvent" {
			r.become(opChat)
			r.offerText(requestModel, event.Attrs.Str("model_dict.model_name"))
			return
		}
	}
	call, isToolCall := strings.CutPrefix(r.attr("llamaindex.step.input_summary"), "ToolCall(tool_name='")
	switch {
	case r.is(opTool) && isToolCall:
		name, _, _ := strings.Cut(call, "'")
		r.offerText(toolName, name)
	case r.operation == nil && r.span.Type == span.TypeOther && (r.isTop() || strings.Contains(r.span.Name, "._")):
		r.become(opStep)
	}
}
