package semconv

import "tracefixd/span"

var voltAgent = dialect{
	name:      "voltagent",
	title:     "VoltAgent",
	tested:    "`@voltagent/core` 2.10.0",
	notes:     "A model span has only the last step of its call, so the agent counts the rest of its total.",
	ownScopes: []string{"@voltagent/core"},

	own: []rule{move(spanKind, "span.type"), move(conversationID, "conversation.id"), move(stream, "llm.stream")},
	refine: func(r *reading) {
		if !r.has(spanKind) && r.attr("entity.type") == "agent" && r.attr("agent.state") != "" {
			r.become(opAgent)
			r.offerText(agentName, r.attr("entity.name"))
			r.span.Tokens.Role = span.RoleTotal
		}
	},
}
