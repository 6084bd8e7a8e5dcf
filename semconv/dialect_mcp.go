package semconv

import "strings"

var mcp = dialect{
	name:    "mcp",
	title:   "Model Context Protocol",
	tested:  "Python SDK 2.4.1",
	notes:   "Named `{method} {tool or prompt}`. A span with `error.type` has failed, whatever its status.",
	markers: []string{"mcp.method.name"},
	shared: []rule{
		move(toolName, "mcp.tool.name"),
		move(promptName, "mcp.prompt.name"),
		{keys: []string{"mcp.resource.uri"}, action: actURL},
		typed(asString, "mcp.session.id", "mcp.protocol.version"),
		harmless("mcp.request.id", "mcp.server", "mcp.server.name", "mcp.server.version", "mcp.client.name",
			"mcp.client.version", "mcp.transport"),
		harmless("mcp.is_error", "mcp.tool.result.is_error").failsOn("true"),
		toolArguments("mcp.request.argument.*"),
		toolResult("mcp.tool.result.content", "mcp.response.value"),
		strip("mcp.*"),
	},
	own: []rule{
		move(rpcStatusCode, "rpc.response.status_code", "rpc.jsonrpc.error_code"),
		typed(asString, "jsonrpc.request.id"),
	},
	refine: func(r *reading) {
		if _, tool, ok := strings.Cut(r.span.Name, "tools/call "); ok {
			r.offerText(toolName, tool)
		}
		if r.has(errorType) {
			r.fail()
		}
	},
}
