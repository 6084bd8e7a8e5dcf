package semconv

import "tracefixd/span"

var codex = dialect{
	name:      "codex",
	title:     "Codex CLI",
	notes:     "A span with token counts is a model call. Input is taken to include the cache, as in OpenAI's API.",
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
		input("prompt"),
		toolArguments("arguments"),
		toolResult("output"),
	},
	refine: func(r *reading) {
		if r.operation == nil && (r.has(inputTokens) || r.has(outputTokens)) {
			r.become(opChat)
			r.offerText(providerName, "openai")
		}
	},
}
