package semconv

import (
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

var haystack = dialect{
	name:   "haystack",
	title:  "Haystack",
	tested: "3.4.1",
	notes: "A component is a model call if it is a generator, and otherwise a step. The model and usage are only in " +
		"a call's output, which Haystack sends with `HAYSTACK_CONTENT_TRACING_ENABLED=true`.",
	names: []string{"haystack.*"},
	kinds: []kind{
		{"haystack.agent.run", opAgent}, {"haystack.agent.step.llm", opChat}, {"haystack.agent.step.tool", opTool},
		{"haystack.pipeline.run", opWorkflow}, {"haystack.async_pipeline.run", opWorkflow},
	},
	otherwise: span.TypeStep,
	shared: []rule{
		harmless("haystack.tool.error").failsOn("true"),
		input("haystack.agent.step.llm.input", "haystack.agent.input", "haystack.component.input"),
		output("haystack.agent.step.llm.output", "haystack.agent.output", "haystack.component.output"),
		toolArguments("haystack.agent.step.tool.input"),
		toolResult("haystack.agent.step.tool.output"),
	},
	refine: refineHaystack,
}

func refineHaystack(r *reading) {
	component := r.attr("haystack.component.type")
	switch {
	case strings.HasSuffix(component, "Generator"):
		r.become(opChat)
	case strings.HasSuffix(component, "Embedder"):
		r.become(opEmbeddings)
	case strings.HasSuffix(component, "Retriever"):
		r.become(opRetrieval)
	}
	if !r.isModelCall() {
		return
	}
	output := r.attr("haystack.agent.step.llm.output") + r.attr("haystack.component.output")
	for _, meta := range gjson.GetMany(output, "replies.0.meta", "meta.0", "meta") {
		r.offer(someModel, scalar(meta.Get("model")))
		r.offer(finishReasons, scalar(meta.Get("finish_reason")))
		r.readUsage(meta.Get("usage"))
	}
}
