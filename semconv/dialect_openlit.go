package semconv

import "strings"

var openLIT = dialect{
	name:   "openlit",
	title:  "OpenLIT's LangGraph and OpenAI Agents instrumentations",
	tested: "1.45.0",
	notes: "They give `invoke_agent` to graph nodes, turns and tasks too, which are steps. " +
		"So are the spans around a graph's stream, since its LangChain instrumentation has the run too.",
	scopes: []string{"openlit.instrumentation.langgraph", "openlit.instrumentation.openai_agents"},
	refine: func(r *reading) {
		isNode := strings.HasSuffix(r.span.Origin.Scope, "langgraph")
		isStream := isNode && strings.HasSuffix(r.span.Name, " stream")
		if isStream || r.is(opAgent) && (isNode || r.span.Name == opAgent) {
			r.becomeStep()
			r.unset(agentName)
		}
	},
}
