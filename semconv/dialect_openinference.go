package semconv

import (
	"strings"
)

var openInference = dialect{
	name:  "openinference",
	title: "OpenInference",
	tested: "openai 4.4.6, anthropic 0.2.8, langchain 4.2.1; Python: openai 0.1.81, langchain 0.1.80, " +
		"openai-agents 2.6.0, llama-index 4.6.1",
	notes: "The requested model and settings are read from the start of `llm.invocation_parameters`; " +
		"`llm.model_name` is the response model " +
		"where it differs. A `CHAIN` is an agent if LangChain's `metadata` names it as one, and a workflow if it is " +
		"a graph or has no parent. The spans that BeeAI makes of events are steps.",
	topIsWorkflow: true,
	kindKey:       "openinference.span.kind",
	shared: []rule{
		move(providerName, "llm.provider", "llm.system"),
		move(requestModel, "llm.request.model_name"),
		move(responseModel, "llm.response.model_name"),
		move(someModel, "llm.model_name", "embedding.model_name", "reranker.model_name"),
		move(finishReasons, "llm.finish_reason"),
		move(promptVersion, "llm.prompt_template.version"),
		move(inputTokens, "llm.token_count.prompt"),
		move(outputTokens, "llm.token_count.completion"),
		move(cacheRead, "llm.token_count.prompt_details.cache_read", "llm.token_count.prompt_details.cache_input"),
		move(cacheWrite, "llm.token_count.prompt_details.cache_write"),
		move(reasoningTokens, "llm.token_count.completion_details.reasoning"),
		move(audioInput, "llm.token_count.prompt_details.audio"),
		move(audioOutput, "llm.token_count.completion_details.audio"),
		move(totalTokens, "llm.token_count.total"),
		harmless("llm.cost.*"),
		discard("input.mime_type", "output.mime_type"),
		input("llm.input_messages.*", "llm.input_messages", "llm.prompts", "input.value"),
		output("llm.output_messages.*", "llm.output_messages", "output.value"),
		toolDefinitions("llm.tools.*"),
		strip("llm.*", "openinference.*"),
	},
	own:    openInferenceOwn,
	refine: refineOpenInference,
}

var openInferenceOwn = []rule{
	move(toolName, "tool.name", "tool_call.function.name"),
	move(toolCallID, "tool_call.id", "tool.id"),
	move(agentName, "agent.name"),
	strip("metadata", "metadata.*", "prompt.*", "document.*"),
}

func refineOpenInference(r *reading) {
	r.doubtAgent()
	exception := lastException(r.span)
	if exception != nil && strings.HasSuffix(exception.Attrs.Str(keyExceptionType), "GraphInterrupt") {
		r.notePause() // its status is OK
	}
	switch {
	case strings.HasSuffix(r.span.Origin.Scope, "beeai") && r.attr("metadata.path") != "":
		r.become(opStep) // an event, which BeeAI gives a span with its parent's kind
	case r.isModelsHelper():
		r.become(opStep)
	case r.operation == stepOperation && r.span.Attrs.Get("agno.workflow.steps_count") != nil:
		r.become(opWorkflow)
		r.nameSubject(r.span.Name)
	case r.isModelCall():
		r.readSettings(r.attr("llm.invocation_parameters"))
		r.readResponseID(r.attr("output.value"))
	case r.is(opAgent) && r.isTop() && strings.HasSuffix(r.span.Origin.Scope, "openai_agents") && !r.has(agentName):
		r.become(opWorkflow) // the trace around the agents
		r.nameSubject(r.span.Name)
	default:
		r.nameSubject(r.span.Name)
	}
}
