package semconv

import (
	"strings"

	"github.com/tidwall/gjson"
)

var openInference = dialect{
	name:   "openinference",
	title:  "OpenInference",
	tested: "openai 4.4.6, anthropic 0.2.8, langchain 4.2.1",
	notes: "The requested model and settings are read from the start of `llm.invocation_parameters`; " +
		"`llm.model_name` is the response model " +
		"where it differs. A `CHAIN` is an agent if LangChain's `metadata` names it as one, and a workflow if it is " +
		"a graph or has no parent.",
	kindKey: "openinference.span.kind",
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
	switch {
	case r.operation == stepOperation:
		r.promoteChain()
	case r.isModelCall():
		r.readSettings(r.attr("llm.invocation_parameters"))
		r.readResponseID(r.attr("output.value"))
	default:
		r.nameSubject(r.span.Name)
	}
}

// promoteChain finds, among LangChain's chains, the one that is the agent or the graph.
func (r *reading) promoteChain() {
	name, metadata := r.span.Name, r.attr("metadata")
	if strings.HasPrefix(name, "Runnable") {
		return
	}
	integration := gjson.Get(metadata, "ls_integration").Str
	outermost := integration != "" && !strings.Contains(metadata, `"langgraph_node"`)
	className := name == "LangGraph" || name == "AgentExecutor"
	switch {
	case name == "AgentExecutor", name == gjson.Get(metadata, "lc_agent_name").Str,
		integration == "langchain_create_agent" && (outermost || className):
		r.become(opAgent)
	case className || outermost && integration == "langgraph" || r.isTop():
		r.become(opWorkflow)
	}
	if !className {
		r.nameSubject(name)
	}
}
