package semconv

import "tracefixd/span"

var claudeCode = dialect{
	name:  "claude-code",
	title: "Claude Code",
	notes: "See [coding agents](inputs/coding-agents.md). Input leaves both cache counts out. Without a `session.id`, " +
		"a tool's failure stays on its `claude_code.tool.execution`, which is then `other` and not a step.",
	names:     []string{"claude_code.*"},
	ownScopes: []string{"com.anthropic.claude_code*"},
	kinds: []kind{
		{"claude_code.llm_request", opChat}, {"claude_code.tool", opTool}, {"claude_code.interaction", opAgent},
	},
	otherwise: span.TypeStep,
	own: []rule{
		move(requestModel, "model"),
		move(toolName, "tool_name"),
		move(toolCallID, "tool_use_id"),
		move(finishReasons, "stop_reason"),
		move(inputTokens, "input_tokens"),
		move(outputTokens, "output_tokens"),
		move(cacheRead, "cache_read_tokens"),
		move(cacheWrite, "cache_creation_tokens"),
		harmless("success").failsOn("false"),
		input("user_prompt", "prompt", "prompt_text", "new_context"),
		output("response.model_output", "response"),
		toolArguments("tool_input", "tool_parameters", "full_command"),
		strip("file_path", "body", "body_ref", "workspace.host_paths", "system_reminders", "hook_definitions", "tools"),
	},
	refine: refineClaudeCode,
}

func refineClaudeCode(r *reading) {
	switch {
	case r.isModelCall():
		r.offerText(providerName, providerAnthropic)
		r.offerMilliseconds(timeToFirstChunk, "ttft_ms")
	case r.is(opAgent):
		r.offerText(agentName, "claude-code")
	case r.operation == nil && r.span.Status == span.StatusError:
		r.become(opOther)
	}
	if bare := r.span.Attrs.Get("input_tokens"); bare != nil { // a gen_ai count beside it may include the cache
		uncached, _ := numberIn(bare)
		r.cacheLeftOut = int64(uncached) == r.count(inputTokens)
	}
}
