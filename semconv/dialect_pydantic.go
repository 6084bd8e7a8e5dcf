package semconv

import "tracefixd/span"

var pydanticAI = dialect{
	name:  "pydantic-ai",
	title: "Pydantic AI",
	notes: "A span with `agent_name` and no operation is the agent. Anthropic's cache counts under " +
		"`gen_ai.usage.details` are read.",
	ownScopes: []string{"pydantic-ai"},
	kinds:     []kind{{"running tools", opStep}, {"running tool", opTool}},
	otherwise: span.TypeStep,
	own: []rule{
		move(agentName, "agent_name"),
		move(requestModel, "model_name"),
		move(cacheRead, "gen_ai.usage.details.cache_read_tokens", "gen_ai.usage.details.cache_read_input_tokens",
			"gen_ai.usage.details.cached_tokens"),
		move(cacheWrite, "gen_ai.usage.details.cache_write_tokens", "gen_ai.usage.details.cache_creation_input_tokens"),
		move(reasoningTokens, "gen_ai.usage.details.reasoning_tokens", "gen_ai.usage.details.thoughts_tokens"),
		input("events", "pydantic_ai.all_messages", "all_messages_events"),
		output("final_result"),
		toolArguments("tool_arguments"),
		toolResult("tool_response"),
	},
	refine: func(r *reading) {
		if r.operation == nil && r.attr("agent_name") != "" {
			r.become(opAgent)
		}
	},
}
