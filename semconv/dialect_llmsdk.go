package semconv

import (
	"tracefixd/semconv/content"
	"tracefixd/span"
)

var llmSDK = dialect{
	name:   "llm-sdk",
	title:  "@combycode/llm-sdk",
	tested: "2.0.1, 3.3.1",
	notes: "Input leaves the cache out for the provider `anthropic` only. `mcp.tool_call` becomes `tools/call " +
		"{tool}` with no operation, " +
		"since its tool span has that. `http.request` gains `server.address`.",
	ownScopes: []string{"combycode.telemetry"},
	kinds:     []kind{{"agent.run", opAgent}, {"tool.call", opTool}, {"llm.request", opChat}},
	shared:    []rule{harmless("message.direction", "message.count", "message.chars")},
	own: []rule{
		move(providerName, "gen_ai.provider"),
		move(requestModel, "gen_ai.model", "agent.model"),
		move(agentID, "agent.id"),
		move(toolName, "tool.name", "mcp.tool"),
		harmless("agent.source", "agent.reason", "agent.phase", "llm.queue", "mcp.server", "mcp.transport", "media.type"),
		typed(asInt, "http.status_code", "mcp.tool_count", "media.count"),
		typed(asDouble, "tool.latency_ms"),
		typed(asBool, "mcp.is_error").failsOn("true"),
		errorText("tool.error", "agent.error").failsOn("*"),
	},
	refine: refineLLMSDK,
}

func refineLLMSDK(r *reading) {
	s := r.span
	r.cacheLeftOut = providerNamed(r.text(providerName)) == providerAnthropic
	switch s.Name {
	case "mcp.tool_call":
		r.offerText(mcpMethod, "tools/call")
		if s.Status == span.StatusError {
			r.offerText(errorType, "tool_error")
		}
	case "mcp.connect":
		s.Type = span.TypeMCP
	case "media.generate":
		s.Type = span.TypeMedia
	case "http.request":
		s.Type = span.TypeHTTP
		u, ok := content.SplitURL(r.attr("http.url"))
		if ok && r.signs&signServer == 0 && !r.config.Drop.Match("server.address") {
			s.Attrs.AddStr("server.address", r.policy.MaskLabel(u.Hostname()))
		}
	}
}
