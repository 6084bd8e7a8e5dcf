package semconv

import "tracefixd/span"

const keyExceptionMessage = "exception.message"

// notAI reads the spans that no other dialect does. Its rules are those for OpenTelemetry's general conventions.
var notAI = dialect{
	name:  NoDialect,
	title: "Every span",
	notes: "Keys of OpenTelemetry's general conventions. A span that no dialect recognises keeps its name and keys; only the content policy applies.",
	shared: []rule{
		{keys: []string{"url.full", "http.url", "url.original"}, action: actURL, sign: signURL},
		{keys: []string{"url.path", "url.query", "url.fragment", "http.target", "http.path", "http.query", "http.fragment"}, action: actURLPart},
		{keys: []string{"http.request.method", "http.method"}, sign: signHTTPMethod},
		{keys: []string{"http.route"}, sign: signRoute},
		{keys: []string{"server.address"}, sign: signServer},
		{keys: []string{keyEventName}, sign: signEventName},
		{keys: []string{KeyDialect, span.KeyUsageInherited}, action: actOurs, sign: signSettled},
		{keys: []string{span.OwnPrefix + "*"}, action: actOurs},
		harmless("exception.type", "exception.escaped"),
		content(slotError, keyExceptionMessage, "exception.stacktrace", "error.message", "error.msg", "error.stack", "error.stack_trace",
			"otel.status_description", "http.error_message", "grpc.error_message", "rpc.jsonrpc.error_message"),
		strip("http.request.body", "http.response.body", "http.request.body.content", "http.response.body.content",
			"http.request.body.text", "http.response.body.text"),
	},
}
