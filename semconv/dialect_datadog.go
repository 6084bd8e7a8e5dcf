package semconv

var datadog = dialect{
	name:   "datadog",
	title:  "Datadog's `ddtrace`",
	tested: "4.16.1",
	notes: "Speaks `gen_ai`. Without LLM Observability, a graph and its nodes are known only by their names. " +
		"A model call directly inside another is a step.",
	markers: []string{"_dd.llmobs.span_kind"},
	names:   []string{"langgraph.graph.state.*", "langgraph.utils.runnable.*"},
	kinds:   []kind{{"langgraph.graph.state.*", opAgent}, {"langgraph.utils.runnable.*", opStep}},
	shared:  []rule{copyTo(spanKind, "_dd.llmobs.span_kind")},
	refine: func(r *reading) {
		r.nameSubject(r.span.Name)
		r.yieldToTwin()
	},
}
