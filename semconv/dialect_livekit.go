package semconv

var liveKit = dialect{
	name:      "livekit",
	title:     "LiveKit Agents",
	tested:    "1.8.10",
	notes:     "Speaks `gen_ai`. Each attempt at a model call is a step, and so is a session's setting up and closing.",
	ownScopes: []string{"livekit-agents"},
	kinds: []kind{
		{"llm_request_run", opStep}, {"session_start", opStep}, {"setup_toolsets", opStep}, {"on_enter", opStep},
		{"on_exit", opStep}, {"drain_agent_activity", opStep}, {"session_close", opStep},
	},
}
