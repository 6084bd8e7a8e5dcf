package semconv

import "testing"

func TestOddValuesAreRead(t *testing.T) {
	const chat = `"gen_ai.operation.name":"chat",`
	checkExamples(t, plain, []example{
		{
			"an empty list of finish reasons, spelled with a space",
			newSpan("org.springframework.boot", "chat m", `{`+chat+`"gen_ai.response.finish_reasons":"[ ]"}`),
			wants(`gen_ai.operation.name="chat"`),
		},
		{
			"a model call to which its dialect adds an attribute",
			newSpan("combycode.telemetry", "http.request", `{`+chat+`"http.url":"https://{host}/v1"}`),
			wants(`gen_ai.operation.name="chat"`),
		},
		{
			"a usage object whose numbers are quoted",
			newSpan("x", "chat m", `{`+chat+`"gen_ai.usage.input_tokens":100,"my.usage":{"prompt_tokens":"100","cached_tokens":"40"}}`),
			wants("input_tokens=100", "cache_read.input_tokens=40"),
		},
	})
}
