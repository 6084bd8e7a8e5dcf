package semconv

import "tracefixd/span"

var opencode = dialect{
	name:      "opencode",
	title:     "opencode",
	tested:    "1.18.33",
	notes:     "See [coding agents](inputs/coding-agents.md). Its model and tool calls are the Vercel AI SDK's.",
	ownScopes: []string{"opencode"},
	otherwise: span.TypeStep,
}
