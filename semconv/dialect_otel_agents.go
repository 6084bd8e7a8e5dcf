package semconv

import "strings"

var otelAgents = dialect{
	name:   "otel-openai-agents",
	title:  "OpenAI Agents SDK, under `opentelemetry-instrumentation-openai-agents-v2`",
	tested: "0.1.0",
	notes: "Speaks `gen_ai`. The agent `OpenAI Agent` and the id `agent` are placeholders, and are removed. " +
		"Turns and tasks have the operation `unknown`, and are steps. The span around the agents is a workflow. " +
		"OpenLLMetry's instrumentation has the same scope, so those of its spans that have no key of its own are read here too.",
	scopes: []string{"opentelemetry.instrumentation.openai_agents"},
	refine: refineOTelAgents,
}

func refineOTelAgents(r *reading) {
	if r.text(agentName) == "OpenAI Agent" {
		r.unset(agentName)
	}
	if r.text(agentID) == "agent" {
		r.unset(agentID)
	}
	switch {
	case r.text(operationName) == "unknown":
		r.becomeStep()
	case r.is(opAgent) && !r.has(agentName) && !strings.HasPrefix(r.span.Name, opAgent):
		r.become(opWorkflow) // the trace around the agents
		r.nameSubject(r.span.Name)
	}
}
