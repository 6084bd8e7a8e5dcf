package semconv

import "tracefixd/span"

var codex = dialect{
	name:      "codex",
	title:     "Codex CLI",
	tested:    "0.169.0",
	notes:     "See [coding agents](inputs/coding-agents.md). These rows are for its events, where they come as spans or are passed on.",
	names:     []string{"codex.*"},
	ownScopes: []string{"codex_cli_rs", "codex_exec", "codex_otel*", "codex-app-server"},
	kinds:     []kind{{"codex.tool_result", opTool}},
	otherwise: span.TypeStep,
	own: []rule{
		move(requestModel, "model"),
		move(conversationID, "conversation.id"),
		move(toolName, "tool_name"),
		move(toolCallID, "call_id"),
		move(inputTokens, "input_token_count"),
		move(outputTokens, "output_token_count"),
		move(cacheRead, "cached_token_count"),
		move(reasoningTokens, "reasoning_token_count"),
		harmless("success").failsOn("false"),
		harmless("codex.usage.reasoning_output_tokens"), // its model call counts them
		input("prompt"),
		toolArguments("arguments"),
		toolResult("output"),
		output("response"),
		strip("cwd"),
	},
	refine: func(r *reading) {
		if r.operation == nil && (r.has(inputTokens) || r.has(outputTokens)) {
			r.become(opChat)
			r.offerText(providerName, "openai")
		}
	},
}
