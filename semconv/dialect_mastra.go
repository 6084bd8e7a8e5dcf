package semconv

var mastra = dialect{
	name:    "mastra",
	title:   "Mastra",
	tested:  "`@mastra/core` 1.71.0",
	notes:   "Speaks `gen_ai`. Spans with an operation of Mastra's own are steps.",
	kindKey: "mastra.span.type",
	kinds: []kind{
		{"agent_run", opAgent}, {"workflow_run", opWorkflow}, {"tool_call", opTool}, {"mcp_tool_call", opTool},
		{"*", opStep},
	},
	shared: []rule{
		move(conversationID, "mastra.metadata.threadId"),
		harmless("mastra.metadata.runId", "mastra.metadata.toolCallId", "mastra.metadata.toolName",
			"mastra.completion_start_time",
			"mastra.model_step.step_index", "mastra.model_step.is_continued"),
		anyShape("mastra.tags"),
		input("mastra.agent_run.input", "mastra.workflow_run.input"),
		output("mastra.agent_run.output", "mastra.workflow_run.output"),
		strip("mastra.*"),
	},
}
