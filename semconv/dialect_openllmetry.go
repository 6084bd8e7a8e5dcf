package semconv

import (
	"strings"

	"github.com/tidwall/gjson"
)

var openLLMetry = dialect{
	name:   "openllmetry",
	title:  "OpenLLMetry, current and indexed",
	tested: "`@traceloop/node-server-sdk` 0.27.0, `traceloop-sdk` 0.62.4",
	notes: "Input leaves the cache out in the Node instrumentation for Anthropic, and in those for Bedrock. " +
		"A task with `tool.name` and `tool.arguments` is a tool.",
	kindKey:   "traceloop.span.kind",
	markers:   []string{"llm.request.type"},
	scopes:    []string{"@traceloop/*", "opentelemetry.instrumentation.bedrock"},
	ownScopes: []string{"@traceloop/instrumentation-mcp", "opentelemetry.instrumentation.mcp*"},
	kinds:     []kind{{"session", opStep}},
	shared: []rule{
		move(operationName, "llm.request.type"),
		move(conversationID, "traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"),
		move(userID, "traceloop.association.properties.user_id", "llm.user"),
		move(finishReasons, "llm.response.finish_reason", "llm.response.stop_reason"),
		move(stream, "llm.is_streaming"),
		move(topK, "llm.top_k"),
		move(frequencyPenalty, "llm.frequency_penalty"),
		move(presencePenalty, "llm.presence_penalty"),
		move(stopSequences, "llm.chat.stop_sequences"),
		move(reasoningLevel, "llm.request.reasoning_effort"),
		move(promptName, "traceloop.prompt.key"),
		move(promptVersion, "traceloop.prompt.version"),
		move(inputTokens, "llm.usage.prompt_tokens"),
		move(outputTokens, "llm.usage.completion_tokens"),
		move(reasoningTokens, "llm.usage.reasoning_tokens"),
		move(totalTokens, "llm.usage.total_tokens"),
		harmless("traceloop.workflow.name", "traceloop.entity.name", "traceloop.entity.path", "traceloop.entity.version"),
		input("traceloop.entity.input"),
		output("traceloop.entity.output"),
		toolDefinitions("llm.request.functions.*"),
		strip("traceloop.*"),
	},
	own:    []rule{discard("traceloop.entity.name")},
	refine: refineOpenLLMetry,
}

func refineOpenLLMetry(r *reading) {
	scope := r.span.Origin.Scope
	r.cacheLeftOut = scope == "@traceloop/instrumentation-anthropic" || strings.HasSuffix(scope, "bedrock")
	if method, ok := strings.CutSuffix(r.span.Name, ".mcp"); ok {
		r.offerText(mcpMethod, method)
	}
	if r.span.Name == "ResponseStreamWriter" { // for each message of MCP
		r.becomeStep()
	}
	if r.text(spanKind) == "workflow" && r.text(providerName) == "langgraph" && r.is(opAgent) && !r.isTop() {
		r.signs |= signPlumbing // the graph has a span of its own, just above
		return
	}
	if r.text(spanKind) == "task" && r.is(opAgent) && !r.has(agentName) {
		r.becomeStep() // CrewAI's task, around its agent
	}
	if r.text(spanKind) == "task" && r.attr("tool.name") != "" && r.attr("tool.arguments") != "" {
		r.become(opTool) // LlamaIndex's step that calls it
		r.offerText(toolName, r.attr("tool.name"))
	}
	if r.is(opTool) && isFailedResult(r.attr("traceloop.entity.output")) {
		r.fail()
	}
	if r.is(opWorkflow) {
		r.offerText(agentName, r.attr("traceloop.workflow.name"))
	}
	if entity := r.attr("traceloop.entity.name"); entity != "" {
		if r.is(opWorkflow) || r.is(opAgent) {
			r.unset(agentName) // it is copied from the enclosing agent
		}
		r.nameSubject(entity)
	}
}

// noteSubgraph takes the operation from OpenLLMetry's empty span for a graph inside another. The run beside it has the calls.
func (r *reading) noteSubgraph() {
	if r.is(opAgent) && !r.has(spanKind) && r.attr("traceloop.association.properties.langgraph_node") != "" && r.text(providerName) == "langgraph" {
		r.signs |= signPlumbing
	}
}

// isFailedResult reads the results of Agno's tools and of LlamaIndex's.
func isFailedResult(result string) bool {
	return strings.HasPrefix(result, "status='failure'") || gjson.Get(result, "tool_output.is_error").Bool()
}
