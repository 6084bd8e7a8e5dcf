package semconv

import "strings"

var monocle = dialect{
	name:    "monocle",
	title:   "Monocle",
	tested:  "0.8.15",
	notes:   "A span's subject is its first entity, and a model call's model its second. The counts are on an event.",
	markers: []string{"monocle_apptrace.version"},
	shared:  []rule{harmless("monocle_apptrace.version")},
	own:     []rule{move(spanKind, "span.type"), move(conversationID, "scope.agentic.session")},
	refine:  refineMonocle,
}

func refineMonocle(r *reading) {
	switch r.text(spanKind) {
	case "agentic.invocation":
		r.become(opAgent)
	case "agentic.tool.invocation":
		r.become(opTool)
	case "agentic.turn", "inference.modelapi":
		r.become(opStep)
	}
	r.nameSubject(r.attr("entity.1.name"))
	if strings.HasPrefix(r.attr("entity.2.type"), "model.") {
		r.offerText(requestModel, r.attr("entity.2.name"))
		r.offerText(providerName, strings.TrimPrefix(r.attr("entity.1.type"), "inference."))
	}
}
