package semconv

import "strings"

var openLIT = dialect{
	name:   "openlit",
	title:  "OpenLIT's LangGraph and OpenAI Agents instrumentations",
	tested: "1.45.0",
	notes:  "They give `invoke_agent` to graph nodes, turns and tasks too, which are steps.",
	scopes: []string{"openlit.instrumentation.langgraph", "openlit.instrumentation.openai_agents"},
	refine: func(r *reading) {
		isNode := strings.HasSuffix(r.span.Origin.Scope, "langgraph")
		if r.is(opAgent) && (isNode || r.span.Name == opAgent) {
			r.becomeStep()
			r.unset(agentName)
		}
	},
}
