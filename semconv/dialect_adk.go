package semconv

import (
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

var googleADK = dialect{
	name:   "google-adk",
	title:  "Google ADK and A2A",
	tested: "2.17.1, and a third party's capture",
	notes: "`call_llm` is the model call, or a step if it has `generate_content` below it. " +
		"ADK names Gemini as the provider of any model, " +
		"so that is believed only of a Gemini model. A tool response that opens with `error` is a failure.",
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
		r.beTentative(span.TypeStep)
		r.span.Tokens.Role = span.RoleTotal // only its response has the thinking tokens
		r.readUsage(gjson.Get(r.attr("gcp.vertex.agent.llm_response"), "usage_metadata"))
	}
	if r.text(toolName) == "(merged tools)" { // it follows the spans of parallel calls
		r.becomeStep()
	}
	if strings.HasPrefix(r.span.Name, "agent_run [") {
		r.nameSubject(r.span.Name)
	}
	if strings.HasPrefix(r.attr("gcp.vertex.agent.tool_response"), `{"error": "`) {
		r.fail()
	}
}
