package semconv

import "tracefixd/span"

var geminiCLI = dialect{
	name:   "gemini-cli",
	title:  "Gemini CLI",
	tested: "0.61.0",
	notes: "See [coding agents](inputs/coding-agents.md). These rows are for its events, where they come as spans " +
		"or are passed on. Thoughts are added to the output, which leaves them out in Gemini's API.",
	ownScopes: []string{"gemini-cli"},
	names:     []string{"gemini_cli.*"},
	kinds:     []kind{{"gemini_cli.api_response", opChat}, {"gemini_cli.tool_call", opTool}},
	otherwise: span.TypeStep,
	own: []rule{
		move(requestModel, "model"),
		move(toolName, "function_name"),
		move(inputTokens, "input_token_count"),
		move(outputTokens, "output_token_count"),
		move(cacheRead, "cached_content_token_count"),
		move(reasoningTokens, "thoughts_token_count"),
		harmless("success").failsOn("false"),
		input("prompt", "request_text"),
		output("response_text"),
		toolArguments("function_args"),
		strip("metadata"),
	},
	refine: func(r *reading) {
		if r.operation == nil && r.has(inputTokens) {
			r.become(opChat)
		}
		if r.has(outputTokens) && r.has(reasoningTokens) && r.span.Attrs.Get("gen_ai.usage.output_tokens") == nil {
			r.set(outputTokens, span.Int(r.count(outputTokens)+r.count(reasoningTokens)))
		}
	},
}
