package semconv

import (
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

var googleADK = dialect{
	name:   "google-adk",
	title:  "Google ADK and A2A",
	tested: "Python 2.17.1, Java 1.8.0, and a third party's capture",
	notes: "`call_llm` is the model call, or a step if it has `generate_content` below it. " +
		"ADK names Gemini as the provider of any model, " +
		"so that is believed only of a Gemini model. A tool response that opens with `error`, or with the `status` `error`, is a failure.",
	markers:   []string{"gcp.vertex.agent.invocation_id", "gcp.vertex.agent.event_id", "gcp.vertex.agent.llm_request"},
	names:     []string{"a2a.server.*", "a2a.utils.*", "a2a.client.*"},
	ownScopes: []string{"gcp.vertex.agent"},
	kinds:     []kind{{"a2a.*", opStep}, {"agent_run*", opAgent}},
	otherwise: span.TypeStep,
	shared: []rule{
		move(conversationID, "gcp.vertex.agent.session_id"),
		harmless("gcp.vertex.agent.invocation_id", "gcp.vertex.agent.event_id"),
		toolArguments("gcp.vertex.agent.tool_call_args"),
		toolResult("gcp.vertex.agent.tool_response"),
		input("gcp.vertex.agent.llm_request"),
		output("gcp.vertex.agent.llm_response"),
		strip("gcp.vertex.agent.*"),
	},
	refine: refineADK,
}

func refineADK(r *reading) {
	if r.text(providerName) == "gemini" && !strings.Contains(r.text(requestModel), "gemini") {
		r.unset(providerName)
	}
	if r.span.Name == "call_llm" {
		r.becomeCall()
		if r.text(operationName) == "call_llm" { // in Java, where what its tools run is below it
			r.span.Tokens.Role = span.RoleSingle
		} else {
			r.beTentative(span.TypeStep)
			r.span.Tokens.Role = span.RoleTotal // only its response has the thinking tokens
		}
		r.readUsage(gjson.Get(r.attr("gcp.vertex.agent.llm_response"), "usage_metadata"))
	}
	if r.text(toolName) == "(merged tools)" { // it follows the spans of parallel calls
		r.becomeStep()
	}
	if strings.HasPrefix(r.span.Name, "agent_run [") {
		r.nameSubject(r.span.Name)
	}
	if reportsError(r.attr("gcp.vertex.agent.tool_response")) {
		r.fail()
	}
}

// reportsError looks only at the first member of a tool's response.
func reportsError(response string) (reports bool) {
	gjson.Parse(response).ForEach(func(key, value gjson.Result) bool {
		reports = key.Str == "error" && value.Type == gjson.String || key.Str == "status" && value.Str == "error"
		return false
	})
	return reports
}
