package semconv

var anthropicSDK = dialect{
	name:   "anthropic",
	title:  "Anthropic's SDK",
	tested: "`@anthropic-ai/sdk` 0.137.0, 1.25.0; Python 2.25.0",
	notes: "Speaks `gen_ai`. Its span is a model call although it has HTTP attributes, " +
		"and a step if a framework has its own span of that call.",
	scopes: []string{"com.anthropic.sdk*"},
	shared: []rule{
		move(finishReasons, "anthropic.message.stop_reason"),
		harmless("anthropic.request.service_tier", "anthropic.response.service_tier", "anthropic.request.id",
			"anthropic.request_id"),
		strip("anthropic.*"),
	},
}
