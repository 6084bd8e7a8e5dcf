package semconv

import (
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

var mlflow = dialect{
	name:   "mlflow",
	title:  "MLflow",
	tested: "3.19.0",
	notes: "Values lose their JSON quotes. Usage is read from `mlflow.chat.tokenUsage` and the response. " +
		"A `CHAIN` at the top is a workflow. A span above the model calls counts what they do not report, unless it is a Pydantic AI agent below the top.",
	topIsWorkflow: true,
	kindKey:       "mlflow.spanType",
	shared: []rule{
		move(requestModel, "mlflow.llm.model"),
		move(providerName, "mlflow.llm.provider"),
		move(conversationID, "mlflow.trace.session"),
		move(userID, "mlflow.trace.user"),
		typed(asString, "mlflow.traceRequestId", "mlflow.experimentId", "mlflow.spanFunctionName", "mlflow.message.format"),
		discard("mlflow.chat.tokenUsage"),
		input("mlflow.spanInputs"),
		output("mlflow.spanOutputs"),
		toolDefinitions("mlflow.chat.tools"),
		strip("mlflow.*"),
	},
	refine: refineMLflow,
}

func refineMLflow(r *reading) {
	if strings.Contains(r.span.Name, ".") { // a class and its method
		r.nameSubject(r.attr("name"))
	}
	r.nameSubject(r.span.Name)
	r.readUsage(parseObject(r.attr("mlflow.chat.tokenUsage")))
	framework := unquoted(r.attr("mlflow.message.format"))
	mayBeDelegate := framework == "pydantic_ai" && r.is(opAgent) && !r.isTop() // whose figure may include its caller's
	if r.isModelsHelper() && framework == "llamaindex" {
		r.become(opStep)
		return
	}
	if r.isModelCall() {
		member := "usage"
		if r.text(providerName) == "gemini" {
			member = "usage_metadata"
		}
		r.readUsage(gjson.Get(r.attr("mlflow.spanOutputs"), member))
		r.readSettings(r.attr("mlflow.spanInputs"))
	} else if r.has(inputTokens) && !mayBeDelegate {
		r.span.Tokens.Role = span.RoleTotal // MLflow itself counts the outermost figure
	}
}
