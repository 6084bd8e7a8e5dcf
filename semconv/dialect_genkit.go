package semconv

import (
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

var genkit = dialect{
	name:   "genkit",
	title:  "Genkit",
	tested: "1.42.0",
	notes: "`genkit:name` is `{provider}/{model}`, or the flow's or tool's name. Usage and the finish reason are " +
		"read from `genkit:output`.",
	kindKey: "genkit:metadata:subtype",
	markers: []string{"genkit:type"},
	kinds: []kind{
		{"model", opChat}, {"embedder", opEmbeddings}, {"tool.v2", opTool}, {"flow", opWorkflow},
	},
	otherwise: span.TypeStep,
	shared: []rule{
		move(conversationID, "genkit:sessionId"),
		harmless("genkit:type", "genkit:isFailureSource"),
		anyShape("genkit:path"),
		discard("genkit:state").failsOn("error"),
		discard("genkit:name", "genkit:key", "genkit:isRoot"),
		input("genkit:input"),
		output("genkit:output"),
		strip("genkit:*"),
	},
	refine: refineGenkit,
}

func refineGenkit(r *reading) {
	name := r.attr("genkit:name")
	if !r.isModelCall() {
		r.nameSubject(name)
		return
	}
	if provider, model, ok := strings.Cut(name, "/"); ok {
		r.offerText(providerName, provider)
		name = model
	}
	r.offerText(requestModel, name)

	gjson.Parse(r.attr("genkit:output")).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "finishReason":
			r.offer(finishReasons, scalar(value))
		case "usage":
			r.readUsage(value)
		case "raw", "custom": // the provider's response
			r.readUsage(value.Get("usage"))
			r.readResponseID(value.Raw)
			r.offer(responseModel, scalar(value.Get("model")))
		}
		return true
	})
}
