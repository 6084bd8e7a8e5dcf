package semconv

import "tracefixd/span"

const keyEventName = "event.name"

// notAI reads the spans that no other dialect does. Its rules are those for OpenTelemetry's general conventions.
var notAI = dialect{
	name:  NoDialect,
	title: "Every span",
	notes: "Keys of OpenTelemetry's general conventions. A span that no dialect recognises is not renamed; " +
		"only the content policy applies. The registry's other keys hold labels, and pass as such.",
	shared: []rule{
		{keys: []string{"url.full", "http.url", "url.original"}, action: actURL, sign: signURL},
		{keys: []string{"url.path", "http.target", "http.path"}, action: actURLPath},
		{keys: []string{"url.query", "http.query"}, action: actURLQuery},
		{keys: []string{"db.query.text", "db.statement", "graphql.document"}, action: actStatement, sign: signStatement},
		{keys: []string{"db.system.name", "db.system"}, sign: signDatabase},
		{keys: []string{"http.request.method", "http.method"}, sign: signHTTPMethod},
		{keys: []string{"server.address"}, sign: signServer},
		anyShape("asgi.event.type", "sk.available_functions", "logfire.pending_parent_id").shows(signPlumbing),
		{keys: []string{"outcome"}, sign: signMicrometer},
		{keys: []string{keyEventName}, sign: signEventName},
		{keys: []string{KeyDialect, span.KeyUsageInherited}, action: actOurs, sign: signSecondPass},
		{keys: []string{span.OwnPrefix + "*"}, action: actOurs},
		anyShape("http.route").shows(signRoute),
		anyShape("url.template", "http.status_text", "db.query.summary", "db.connection_string",
			"code.file.path", "code.filepath", "code.function.name", "code.function", "code.namespace", "thread.name",
			"service.name", "deployment.name", "os.description", "os.version", "host.cpu.model.name", "host.image.name",
			"device.model.name", "browser.brands", "process.runtime.name", "process.runtime.version",
			"process.runtime.description", "process.executable.path", "container.runtime.description",
			"container.image.name",
			"container.image.repo_digests", "webengine.description", "cloud.resource_id", "faas.id", "faas.cron",
			"aws.sqs.queue.url", "aws.queue_url", "aws.dynamodb.consumed_capacity", "aws.dynamodb.projection",
			"aws.dynamodb.attribute_definitions", "aws.dynamodb.global_secondary_indexes",
			"aws.dynamodb.local_secondary_indexes",
			"vcs.change.title", "security_rule.description", "security_rule.reference", "cicd.worker.url.full",
			"messaging.url", "messaging.destination.name", "messaging.destination", "cloudevents.event_source",
			"otel.scope.schema_url", "vcs.repository.url.full", "cicd.pipeline.name", "cicd.pipeline.task.name",
			"cicd.pipeline.run.url.full", "cicd.pipeline.task.run.url.full", "test.case.name", "test.suite.name",
			"tls.client.issuer", "tls.client.subject", "tls.server.issuer", "tls.server.subject", "jvm.gc.action"),
		harmless("exception.type", "exception.escaped", "process.command", "container.command", "dns.answers",
			"feature_flag.result.value", "aspnetcore.rate_limiting.result", "aspnetcore.diagnostics.exception.result",
			"cicd.pipeline.result", "cicd.pipeline.task.run.result", "otel.span.sampling_result"),
		strip("url.fragment", "http.fragment"),
	},
}
