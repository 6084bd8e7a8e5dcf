package semconv

import (
	"strings"

	"tracefixd/span"
)

var crewAI = dialect{
	name:   "crewai",
	title:  "CrewAI",
	tested: "1.15.44, and a third party's capture of 1.6.1",
	notes: "OpenInference, with method names and UUIDs taken out of the names. A crew's or flow's `kickoff` is a " +
		"workflow; " +
		"CrewAI's own telemetry spans are steps.",
	ownScopes: []string{"crewai.telemetry", "openinference.instrumentation.crewai"},
	otherwise: span.TypeStep,
	own: append([]rule{
		move(spanKind, "openinference.span.kind"),
		move(agentName, "agent_role"),
		move(toolName, "tool_name"),
	}, openInferenceOwn...),
	refine: refineCrewAI,
}

func refineCrewAI(r *reading) {
	owner, method, _ := strings.Cut(r.span.Name, ".")
	switch {
	case r.operation == stepOperation && strings.HasPrefix(method, "kickoff"):
		r.become(opWorkflow)
		if !strings.HasPrefix(owner, "Crew_") && !strings.HasPrefix(owner, "Flow_") { // followed by a UUID
			r.nameSubject(owner)
		}
	case r.isModelCall():
		refineOpenInference(r)
	default:
		r.nameSubject(owner)
	}
}
