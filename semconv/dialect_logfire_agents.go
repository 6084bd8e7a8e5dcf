package semconv

var logfireAgents = dialect{
	name:      "logfire-agents",
	title:     "OpenAI Agents SDK, under Logfire",
	tested:    "6.3.0",
	notes:     "A span's name is a template, which tells its type. The agent's or tool's name is in `name`.",
	ownScopes: []string{"logfire.openai_agents"},
	kinds: []kind{
		{"OpenAI Agents trace*", opWorkflow}, {"Agent run*", opAgent}, {"Function: *", opTool},
		{"Task: *", opStep}, {"Turn *", opStep}, {"Responses API*", opChat}, {"Chat completion*", opChat},
	},
	own: []rule{
		move(conversationID, "group_id"),
		input("input", "raw_input"),
		output("output"),
	},
	refine: func(r *reading) { r.nameSubject(r.attr("name")) },
}
