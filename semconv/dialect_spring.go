package semconv

import "tracefixd/span"

var springAI = dialect{
	name:   "spring-ai",
	title:  "Spring AI",
	tested: "1.1.2, 2.0.2",
	notes: "A chat client is an agent, and its advisors are steps. In a tool loop of version 1, each model call " +
		"reports the earlier ones again, and counts only its own part.",
	kindKey: "spring.ai.kind",
	scopes:  []string{"org.springframework.boot"},
	kinds:   []kind{{"chat_client", opAgent}, {"advisor", opStep}},
	shared:  []rule{move(conversationID, "spring.ai.chat.client.conversation.id")},
	refine:  refineSpringAI,
}

func refineSpringAI(r *reading) {
	if r.text(operationName) == "framework" {
		r.unset(operationName)
	}
	// This advisor calls the model. Version 1 runs its whole tool loop there.
	r.span.HoldsLoop = r.text(spanKind) == "advisor" && r.span.Name == "call"
	r.normaliseFinishReasons()
	reasons := r.values[finishReasons].Items
	if r.isModelCall() && r.has(finishReasons) && len(reasons) > 0 && reasons[0].Str == "tool_call" {
		r.span.Tokens.Role = span.RoleRound
	}
}
