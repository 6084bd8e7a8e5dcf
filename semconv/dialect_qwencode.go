package semconv

import "tracefixd/span"

var qwenCode = dialect{
	name:      "qwen-code",
	title:     "Qwen Code",
	tested:    "0.24.4",
	notes:     "See [coding agents](inputs/coding-agents.md). Its output includes thoughts.",
	names:     []string{"qwen-code.*"},
	ownScopes: []string{"qwen-code"},
	otherwise: span.TypeStep,
	own: []rule{
		move(reasoningTokens, "thoughts_token_count"),
		input("prompt", "request_text", "new_context"),
		output("response_text", "result"),
		toolArguments("function_args"),
		strip("execution_summary", "metadata"),
	},
}
