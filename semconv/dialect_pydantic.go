package semconv

import "tracefixd/span"

var pydanticAI = dialect{
	name:      "pydantic-ai",
	title:     "Pydantic AI",
	tested:    "2.85.0",
	notes:     "A span with `agent_name` and no operation is the agent.",
	ownScopes: []string{"pydantic-ai"},
	kinds:     []kind{{"running tools", opStep}, {"running tool", opTool}},
	otherwise: span.TypeStep,
	own: []rule{
		move(agentName, "agent_name"),
		move(requestModel, "model_name"),
		input("events", "pydantic_ai.all_messages", "all_messages_events"),
		output("final_result"),
		toolArguments("tool_arguments"),
		toolResult("tool_response"),
	},
	refine: func(r *reading) {
		if r.operation == nil && r.attr("agent_name") != "" {
			r.become(opAgent)
		}
		if r.attr("pydantic_ai.tool.deferral.name") == "ApprovalRequired" {
			r.notePause()
		}
	},
}
