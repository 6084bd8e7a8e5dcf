package semconv

import "strings"

var openLIT = dialect{
	name:   "openlit",
	title:  "OpenLIT's LangGraph, OpenAI Agents and CrewAI instrumentations",
	tested: "1.45.0",
	notes: "They give `invoke_agent` to graph nodes, turns, tasks and the methods of a flow too, which are steps. " +
		"So are the spans around a graph's stream, since its LangChain instrumentation has the run too.",
	scopes: []string{"openlit.instrumentation.langgraph", "openlit.instrumentation.openai_agents", "openlit.instrumentation.crewai"},
	refine: func(r *reading) {
		isNode := strings.HasSuffix(r.span.Origin.Scope, "langgraph")
		isStream := isNode && strings.HasSuffix(r.span.Name, " stream")
		isExecutor := r.is(opWorkflow) && r.text(agentName) == "AgentExecutor" && !r.isTop()
		if isStream || isExecutor || r.is(opAgent) && (isNode || r.span.Name == opAgent || !r.has(agentName)) {
			r.becomeStep()
			r.unset(agentName)
		}
	},
}
