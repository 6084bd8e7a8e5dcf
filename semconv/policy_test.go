package semconv

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

const aiKeys = `"gen_ai.operation.name":"chat","gen_ai.request.model":"m"`

var longText = strings.Repeat("x", 256) + canary

func with(key string, v span.Value) func(*span.Span) {
	return func(s *span.Span) { s.Attrs.Set(key, v) }
}

func TestContentPolicy(t *testing.T) {
	const noContent = "!" + canary
	ai := func(attrs string, changes ...func(*span.Span)) *span.Span {
		return newSpan("x", "chat m", `{`+aiKeys+`,`+attrs+`}`, changes...)
	}
	link := func(s *span.Span) {
		s.Links = []span.Link{{TraceID: s.TraceID, ID: s.Parent, Attrs: attrsOf(`{"input.value":"CANARY","why":"retry"}`)}}
	}
	checkExamples(t, plain, []example{
		{"application's keys", ai(`"app.tenant":"acme","app.tags":["a"],"app.limits":{"max":3},"app.empty":""`), wants(`app.tenant="acme"`, `app.tags=["a"]`, `app.limits={"max":3}`, `app.empty=""`, "!stripped")},
		{"unlisted key in an AI namespace", ai(`"gen_ai.new":"CANARY","llm.new":"CANARY"`), wants(noContent, "tracefix.stripped.count=2", "tracefix.stripped.bytes=12")},
		{"long string", ai(`"a":"` + longText + `","b":"` + longText[:128] + `"`), wants(noContent, `b="`+longText[:128]+`"`)},
		{"long string inside", ai(`"a":{"b":[["` + longText + `"]]}`), wants(noContent)},
		{"long bytes", ai(`"b":1`, with("a", span.Bytes(longText))), wants("tracefix.stripped.count=1")},
		{"long once repaired", ai(`"b":1`, with("a", span.Str(strings.Repeat("\xffa", 100)))), wants("tracefix.stripped.count=1")},
		{"messages under an application's key", ai(`"app.history":[{"role":"user","content":"CANARY"}]`), wants(noContent)},
		{"long label", ai(`"gen_ai.agent.name":"` + longText + `","gen_ai.tool.type":"` + longText + `","error.type":"` + longText + `"`), wants(noContent)},
		{"label that is a map", ai(`"gen_ai.response.model":{"a":"CANARY"},"llm.response.model_name":"r"`), wants(noContent, `gen_ai.response.model="r"`)},
		{"prompt as the name", newSpan("x", longText, `{"openinference.span.kind":"AGENT"}`), wants(noContent, "name=invoke_agent")},
		{"prompt as an event's name", ai(`"a":1`, event(longText, `{}`)), wants(noContent, "event=event")},
		{"answer that has an id", newSpan("x", "c", `{"openinference.span.kind":"LLM","output.value":"{\"id\":\"CANARY\"}"}`), wants(noContent)},
		{"content on a span that is not AI", newSpan("x", "s", `{"input.value":"CANARY","gen_ai.prompt.0.content":"CANARY","ai.telemetry.functionId":"`+longText+`"}`), wants(noContent, "dialect=none")},
		{"nested content key", newSpan("x", "s", `{"gen_ai":{"prompt":"CANARY"},"a":{"b":{"input.value":"CANARY"}}}`), wants(noContent)},
		{"long string on a span that is not AI", newSpan("pg", "q", `{"a":"`+longText+`"}`), wants(noContent)},
		{"error text", newSpan("x", "s", `{"error.message":"CANARY"}`, failed(canary), event("exception", `{"exception.type":"E","exception.message":"CANARY","exception.stacktrace":"CANARY"}`)), wants(noContent, `event:exception.type="E"`, "status=error", `error.type="E"`)},
		{"a dialect's event on any span", newSpan("x", "s", `{}`, event("codex.user_prompt", `{"prompt":"CANARY"}`)), wants(noContent)},
		{"message event", newSpan("x", "s", `{}`, event("gen_ai.choice", `{"x":"CANARY","finish_reason":"stop","index":0}`)), wants(noContent, `event:finish_reason="stop"`)},
		{"a dialect's other event", newSpan("x", "s", `{}`, event("codex.api_request", `{"attempt":"1","x":"CANARY a"}`)), wants(noContent, `event:attempt="1"`)},
		{"event named by event.name", newSpan("x", "s", `{}`, event("log", `{"event.name":"gen_ai.user.message","content":"CANARY"}`)), wants(noContent)},
		{"application's event", newSpan("x", "s", `{}`, event("log", `{"event.name":"cart.add","item":"socks"}`)), wants(`event:item="socks"`)},
		{"link", newSpan("x", "s", `{}`, link), wants(noContent, `link:why="retry"`)},
		{"outgoing URL", newSpan("x", "GET", `{"url.full":"https://u:CANARY@h.test:8/CANARY?CANARY","url.path":"/CANARY","url.query":"CANARY","url.template":"/{id}"}`, client), wants(noContent, `url.full="https://h.test:8"`, `url.template="/{id}"`)},
		{"old URL keys", newSpan("x", "GET", `{"http.url":"http://h.test?CANARY","http.target":"/CANARY"}`, client), wants(noContent, `http.url="http://h.test"`)},
		{"URL without a host", newSpan("x", "GET", `{"http.url":"/CANARY?next=http://h.test"}`, client), wants(`http.url=""`)},
		{"URL in the name", newSpan("x", "fetch GET https://h.test/CANARY", `{"http.method":"GET"}`, client), wants("name=fetch GET https://h.test")},
		{"path in the name", newSpan("x", "GET /orders/CANARY", `{"http.method":"GET","url.path":"/orders/CANARY"}`, client), wants(noContent, "name=GET /orders")},
		{"template in the name", newSpan("x", "GET /orders/{id}", `{"http.method":"GET","url.path":"/orders/17"}`, client), wants("name=GET /orders/{id}")},
		{"incoming query", newSpan("x", "GET /a?q=CANARY", `{"url.query":"q=CANARY&CANARY","http.target":"/u/CANARY%40h.test?token=CANARY","url.fragment":"CANARY","http.route":"/a?q=CANARY"}`, server),
			wants(noContent, "name=GET /a", `url.query="q=REDACTED&REDACTED"`, `http.target="/u/[email]?token=REDACTED"`)},
		{"numbers in an AI namespace", ai(`"llm.attempt":2,"ai.cached":true,"llm.input_messages.0.age":41`), wants("llm.attempt=2", "ai.cached=true", "!age=41")},
		{"key that is content", ai(`"seen.CANARY@h.test":1,"llm.CANARY@h.test":1,"llm.input_messages.CANARY@h.test":"a"`), wants(noContent)},
		{"event whose name says that it is content", newSpan("x", "s", `{}`, event("user.prompt", `{"value":"CANARY","lang":"en"}`)), wants(noContent, `event:lang="en"`)},
		{"tracefixd's prefix", newSpan("x", "s", `{"tracefix.dialect":"gen_ai","tracefix.original_name":"CANARY is my name","tracefix.x":"CANARY a b c"}`), wants(noContent)},
		{"tracestate", newSpan("x", "s", `{}`, func(s *span.Span) { s.TraceState = "a=1,u=CANARY@h.test" }), wants("tracestate=a=1")},
		{"statement", newSpan("pg", "SELECT a FROM t WHERE b = 'CANARY'", `{"db.system":"postgresql","db.statement":"SELECT a FROM t WHERE b = 'CANARY'"}`, client),
			wants("name=SELECT a FROM t WHERE b = ?", `db.statement="SELECT a FROM t WHERE b = ?"`)},
		{"command as the name", newSpan("r", "SET k CANARY", `{"db.system":"redis","db.statement":"SET k CANARY"}`, client), wants(noContent, "name=SET k ?")},
		{"sentence as a request's name", newSpan("x", "tell me about CANARY", `{"http.method":"POST","http.route":"/ask"}`, server), wants("name=POST /ask")},
		{"sentence as any span's name", newSpan("shop.worker", "tell me about CANARY", `{}`), wants("name=shop.worker")},
		{"URI as the name", newSpan("x", "resources/read crm://c/CANARY", `{"mcp.method.name":"resources/read"}`), wants(noContent, `tracefix.original_name="resources/read crm://c"`)},
		{"role as the agent", newSpan("x", "invoke_agent Senior Data Research Analyst", `{"gen_ai.operation.name":"invoke_agent","gen_ai.agent.name":"Senior Data Research Analyst\n"}`),
			wants("name=invoke_agent Senior Data Research Analyst", "!stripped")},
		{"sentence as the agent", newSpan("x", "invoke_agent tell me about CANARY", `{"gen_ai.operation.name":"invoke_agent","gen_ai.agent.name":"tell me about CANARY"}`), wants(noContent, "name=invoke_agent", "!original_name")},
		{"fields", ai(`"langfuse.user.id":"CANARY@h.test","session.id":"sk-CANARY-0123456789","gen_ai.request.stop_sequences":["CANARY\n"]`), wants(noContent, `user.id="[email]"`)},
		{"incoming URL", newSpan("x", "GET /a", `{"http.url":"http://u:CANARY@h.test/a?b=CANARY","url.path":"/a"}`, server), wants(`http.url="http://h.test/a?b=REDACTED"`, `url.path="/a"`)},
	})
}

func TestNumbersThatAreSecrets(t *testing.T) {
	const noSecret, noCard = "!123456", "!111111111"
	span := func(attrs string) *span.Span { return newSpan("x", "chat m", `{`+aiKeys+`,`+attrs+`}`) }
	checkExamples(t, plain, []example{
		{"credentials", span(`"password":123456,"user.pin":1234567,"otp_token":123456,"verificationCode":123456,"card.cvv":737`), wants(noSecret, "!737", "tracefix.stripped.count=5")},
		{"credential as a double", span(`"password":123456.0`), wants(noSecret)},
		{"in an AI namespace", span(`"ai.telemetry.metadata.passcode":123456,"llm.card":4111111111111111`), wants(noSecret, noCard)},
		{"inside", span(`"app.login":{"password":123456},"app.input":{"pin":123456},"app.otp":[123456],"app.cards":[4111111111111111]`), wants(noSecret, `app.cards=["[card]"]`)},
		{"on an event", newSpan("x", "s", `{}`, event("login", `{"otp":123456,"card_no":4111111111111111}`)), wants(noSecret, noCard)},
		{"a string under a key whose numbers pass", span(`"oauth.cached_token":"123456"`), wants(noSecret)},
		{"below secrets", span(`"secrets.db":123456,"credentials.pin":123456,"secret.ttl":3600`), wants(noSecret, "secret.ttl=3600")},
		{"a phone's among arguments", span(`"tool.args.phone":4151234567`), wants(noSecret)},
		{"card", span(`"app.card":4111111111111111,"app.pan":4111111111111111.0,"tool.args.n":4111111111111111`), wants(`app.card="[card]"`, `app.pan="[card]"`, noCard)},
		{"card under any key", span(`"payment.number":4111111111111111,"app.x":5555555555554444,"value":378282246310005,"app.form":{"n":4111111111111111}`),
			wants(`payment.number="[card]"`, `app.x="[card]"`, `value="[card]"`, noCard)},
		{"card beside a time", span(`"card_at_checkout":4111111111111111,"order.total.paid_with":4111111111111111,"payment.method":4111111111111111`), wants(noCard)},
		{"long numbers that are no cards", span(`"app.x":4111111111111112,"app.y":1798761600000000,"app.z":1798761600000000003`), wants("!card")},
		{"clocks and offsets", span(`"perf_counter":4111111111111111,"app.startNs":4111111111111111,"kafka.offset":4111111111111111,"app.bytes":4111111111111111`), wants("!card", "!stripped")},
		{"people's numbers", span(`"user.phone":4151234567,"ssn":123456789,"phoneNumber":4151234567,"app.phone_number":"+14151234567","app.input":{"phone":4151234567}`), wants(noSecret)},
		{"measures", span(`"time_to_first_token":250000000,"app.timeToFirstChunk":250000000,"cost_per_token":0.002,"app.input_token":1200,"app.secrets":300,"usage.token":1200,"maxtoken":1200,"cookie.max_age":3600,"x-token-count":1200,"app.timings":{"auth":250},"app.input":1200,"app.tokens.input":150000000`),
			wants("time_to_first_token=250000000", "app.input_token=1200", "app.secrets=300", "!stripped")},
		{"ids and times", span(`"app.order.id":4111111111111111,"gen_ai.request.seed":4111111111111111,"app.at":4111111111111111,"output.created":1798761600`), wants("!card", "!stripped")},
	})
	checkExamples(t, configured(func(c *Config) { c.Keep = globs("app.*") }), []example{
		{"kept, below secrets", span(`"app.secrets.totp":"CANARY","app.credentials.pin":123456`), wants("!CANARY", noSecret)},
		{"kept", span(`"app.password":123456,"app.input":4111111111111111,"app.phone":4155550100`),
			wants(`app.password="[credential]"`, `app.input="[card]"`, "app.phone=4155550100")},
	})
}

func TestKeepAndDrop(t *testing.T) {
	m := configured(func(c *Config) {
		c.Keep = globs("input.*", "status.message", "url.full", "app.*", "llm.model_name", "gen_ai.usage.*")
		c.Drop = globs("app.secret", "input.raw", "user.id", "gen_ai.tool.name", "gen_ai.usage.output_tokens")
	})
	checkExamples(t, m, []example{
		{"keep", newSpan("x", "c", `{"openinference.span.kind":"LLM","llm.model_name":"m","input.value":"q","app.note":"`+longText+`","output.value":"a"}`, failed("boom")),
			wants(`input.value="q"`, "message=boom", `app.note="`+longText+`"`, `llm.model_name="m"`, "name=chat m", "!output.value")},
		{"drop wins", newSpan("x", "s", `{"app.secret":"CANARY","input.raw":"CANARY","user.id":"CANARY"}`, event("e", `{"app.secret":"CANARY"}`)), wants("!" + canary)},
		{"drop after mapping", newSpan("ai", "t", `{"ai.operationId":"ai.toolCall","ai.toolCall.name":"CANARY","ai.telemetry.metadata.userId":"CANARY"}`), wants("!"+canary, "name=execute_tool")},
		{"counts are never doubled", newSpan("x", "c", `{`+aiKeys+`,"gen_ai.usage.prompt_tokens":3,"gen_ai.usage.output_tokens":1}`), wants("input_tokens=3", "!gen_ai.usage", "!output_tokens")},
		{"credentials go from a kept URL", newSpan("x", "GET", `{"url.full":"http://u:p@h.test/a"}`, client), wants(`url.full="http://h.test/a"`)},
	})
}

// Each of these must come out as it came, on any span.
const ordinary = `{
	"http.request.method":"GET", "http.route":"/users/{id:int}/orders", "url.template":"/users?id={id}", "url.scheme":"https",
	"http.response.status_code":200, "http.status_text":"OK", "http.request.body.size":"187", "http.response_content_length":9,
	"http.flavor":"1.1", "http.host":"shop.test:8443", "client.address":"2001:db8::1", "net.peer.name":"db", "net.transport":"ip_tcp",
	"user_agent.original":"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36 Edg/120.0.0.0",
	"http.user_agent":"Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
	"http.request.header.accept":["text/html, application/xml;q=0.9, image/webp, */*;q=0.8"],
	"http.request.header.accept_encoding":["gzip, deflate, br, zstd"], "http.request.header.x-request-id":["r-17"],
	"http.response.header.content-type":["application/json; charset=utf-8"], "http.response.header.retry-after":["30"],

	"db.system.name":"postgresql", "db.namespace":"shop", "db.collection.name":"orders", "db.operation.name":"SELECT",
	"db.query.text":"SELECT id, total FROM orders WHERE customer_id = $1 AND password_hash = $2 ORDER BY id LIMIT 10",
	"db.query.summary":"INSERT shipping_details SELECT orders", "db.response.status_code":"42P01", "db.sql.table":"orders",
	"db.user":"app", "db.connection_string":"postgresql://db:5432/shop", "db.response.returned_rows":3,

	"messaging.system":"kafka", "messaging.destination.name":"orders.created", "messaging.operation.type":"send",
	"messaging.message.id":"452a7c7c", "messaging.message.conversation_id":"c-1", "messaging.message.body.size":1439,
	"messaging.kafka.message.key":"order-17", "messaging.rabbitmq.destination.routing_key":"a.b", "messaging.consumer.group.name":"g",
	"aws.sqs.queue.url":"https://sqs.us-east-1.amazonaws.com/123456789012/orders",
	"rpc.system":"grpc", "rpc.service":"shop.v1.Orders", "rpc.method":"Get", "rpc.grpc.status_code":0, "message.type":"SENT",
	"rpc.grpc.request.metadata.x-tenant":["acme"], "graphql.operation.name":"findOrder", "graphql.operation.type":"query",

	"code.file.path":"file:///srv/My Shop/src/app/orders.js", "code.function.name":"shop.(*Cart).Add", "thread.name":"Thread-3 (run_forever)",
	"k8s.pod.name":"shop-5d8f7c-x2x9z", "container.image.name":"ghcr.io/acme/shop", "process.command":"/usr/bin/node",
	"os.description":"Linux 6.1.0 #1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01) x86_64",
	"process.runtime.description":"Eclipse Adoptium OpenJDK 64-Bit Server VM 21.0.2+13-LTS",
	"process.runtime.version":"3.12.1 (main, Dec  8 2023, 05:40:51) [GCC 12.2.0]",
	"cloud.resource_id":"/subscriptions/550e8400-e29b-41d4-a716-446655440000/resourceGroups/shop-production/providers/Microsoft.Web/sites/shop/functions/orders",
	"aws.lambda.invoked_arn":"arn:aws:lambda:us-east-1:123456789012:function:orders:prod",

	"app.tenant":"Acme Corp", "app.plan":"pro", "app.order.id":"4532015112830366", "app.total":19.9, "app.gift":true,
	"app.cache.result":"hit", "app.tags":["a","b c"], "app.limits":{"max":3,"unit":"req/s"}, "app.prompt.version":"v3",
	"app.input.count":2, "app.tokens.input":"12", "http.response.header.x-ratelimit-reset-tokens":["6m0s"],
	 "app.customer.name":"Acme Widget Trading Company", "app.due":"Mon, 02 Jan 2027 11:00:00 GMT",
	"enduser.id":"u-7", "feature_flag.key":"new-checkout", "feature_flag.result.variant":"on", "error":true, "exception":"none"}`

func TestOrdinaryAttributesSurvive(t *testing.T) {
	want := spelledAttrs(attrsOf(ordinary))
	isAI := with(KeyOperationName, span.Str("chat"))
	for _, change := range []func(*span.Span){client, server, isAI} {
		out := mapped(plain, newSpan("x", "s", ordinary, change, event("e", ordinary)))
		wantFacts(t, out, append(want, "!stripped")...)
		if got := spelledAttrs(out.Events[0].Attrs); !slices.Equal(got, want) {
			t.Errorf("an event has %q", got)
		}
	}
	origin := &span.Origin{Resource: attrsOf(ordinary)}
	plain.MapOrigin(origin)
	if got := spelledAttrs(origin.Resource); !slices.Equal(got, want) {
		t.Errorf("a resource has %q", got)
	}
}

func TestWhatIsLetThroughIsMasked(t *testing.T) {
	const secrets, masks = "CUST-1 a@h.test 4111111111111111", "[masked] [email] [card]"
	m := configured(func(c *Config) {
		c.Content, c.MaxValueSize = ContentEvents, 64
		c.Keep = globs("app.*", "status.message", "span.name", "*.header.*", "url.full", "gen_ai.agent.name", "db.statement")
		c.Mask = make(content.Patterns, 1)
		if err := c.Mask[0].UnmarshalText([]byte(`CUST-\d+`)); err != nil {
			t.Fatal(err)
		}
	})
	filler := strings.Repeat("x", 55)
	checkExamples(t, m, []example{
		{"kept", newSpan("x", secrets, `{"app.note":"`+secrets+`","db.statement":"SELECT 'a@h.test'"}`, failed(secrets)),
			wants("name="+masks, "message="+masks, `app.note="`+masks+`"`, `db.statement="SELECT '[email]'"`)},
		{"field", newSpan("x", "a", `{"gen_ai.operation.name":"invoke_agent","gen_ai.agent.name":"ask `+secrets+`"}`), wants("name=invoke_agent ask " + masks)},
		{"credentials", newSpan("x", "GET", `{"http.request.header.cookie":["CANARY"],"url.full":"http://h.test/a?api_key=CANARY&b=c"}`, client),
			wants(`http.request.header.cookie=["[credential]"]`, `url.full="http://h.test/a?api_key=[credential]&b=c"`)},
		{"events", newSpan("x", "t", `{"openinference.span.kind":"TOOL","input.value":"{\"password\":\"CANARY\"}","output.value":"`+secrets+`"}`, event("exception", `{"exception.message":"`+secrets+`"}`)),
			wants(`event:gen_ai.tool.call.arguments={"password":"[credential]"}`, `event:gen_ai.tool.call.result="`+masks+`"`, `event:exception.message="`+masks+`"`)},
		{"before shortening", newSpan("x", "s", `{"app.note":"`+filler+` CANARY@h.test and more"}`), wants(`app.note="` + filler + ` [email] "`)},
	})
	unmasked := configured(func(c *Config) { c.Unmask = []content.SecretKind{content.SecretEmail} })
	wantFacts(t, mapped(unmasked, newSpan("x", "s", `{"user.id":"a@h.test","user.email":"CANARY@h.test"}`)), `user.id="a@h.test"`, "!"+canary)
}

func TestKeysStrippedByShapeAreTallied(t *testing.T) {
	s := newSpan("x", "tell me a joke", `{`+aiKeys+`,"turns.0.text":"a","turns.1.text":"b","app.url":"https://h.test/a","app.tenant":"acme",
		"gen_ai.input.messages":"a","llm.x":"a","password":"a","seen.a@h.test":"a b c d","gen_ai.request.stop_sequences":["\n"]}`)
	m := New(DefaultConfig())
	mapped(m, s)
	var keep []string
	for _, row := range m.StrippedKeys() {
		keep = append(keep, row.Glob)
	}
	if want := []string{"turns.*.text", "app.url", "gen_ai.request.stop_sequences", "span.name"}; !slices.Equal(keep, want) || m.StrippedKeys()[0].Count != 2 {
		t.Errorf("got %v", m.StrippedKeys())
	}
	m = configured(func(c *Config) { c.Keep = globs(keep...) })
	wantFacts(t, mapped(m, s), `turns.1.text="b"`, `app.url="https://h.test/a"`, `gen_ai.request.stop_sequences=["\n"]`, `tracefix.original_name="tell me a joke"`)
	if rows := m.StrippedKeys(); len(rows) > 0 {
		t.Errorf("still stripped: %v", rows)
	}
}

func TestStrippedKeysAreListedUpToALimit(t *testing.T) {
	s := newSpan("x", "c", `{}`)
	for i := range 100 {
		s.Attrs.Add("llm.input_messages."+strconv.Itoa(i), span.Str("ab"))
	}
	out := mapped(plain, s)
	wantFacts(t, out, "tracefix.stripped.count=100", "tracefix.stripped.bytes=200")
	if len(out.Stripped) != maxStrippedKeys || out.Stripped[0] != "llm.input_messages.0" {
		t.Errorf("listed %q", out.Stripped)
	}
}

func TestMapOrigin(t *testing.T) {
	origin := &span.Origin{
		Resource:   attrsOf(`{"service.name":"shop","host.name":"h","gen_ai.prompt":"CANARY","os.description":"` + longText + `"}`),
		ScopeAttrs: attrsOf(`{"exception.message":"CANARY","a":1}`),
	}
	configured(func(c *Config) { c.Content, c.Drop, c.MaxValueSize = ContentEvents, globs("host.*"), 64 }).MapOrigin(origin)
	got := spelledAttrs(slices.Concat(origin.Resource, origin.ScopeAttrs))
	want := []string{`service.name="shop"`, `os.description="` + longText[:64] + `"`, `tracefix.original_sizes={"os.description":262}`, "a=1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRename(t *testing.T) {
	m := configured(func(c *Config) {
		c.Rename = []Rename{
			{From: "my.op", To: KeyOperationName}, {From: "my.in", To: "gen_ai.usage.input_tokens"},
			{From: "my.prompt", To: "gen_ai.input.messages"}, {From: "my.tier", To: "app.tier", Type: asInt},
		}
	})
	checkExamples(t, m, []example{
		{"makes an AI span", newSpan("x", "ask", `{"my.op":"chat","my.in":"7","my.prompt":"CANARY"}`), wants("type=llm", "input_tokens=7", "!my.", "!"+canary)},
		{"replaces", newSpan("x", "s", `{"my.tier":"2","app.tier":1}`), wants("app.tier=2", "!app.tier=1")},
		{"leaves what does not fit", newSpan("x", "s", `{"my.tier":"gold"}`), wants(`my.tier="gold"`, "!app.tier")},
	})
}

func TestValidate(t *testing.T) {
	for want, value := range map[string]interface{ Validate() error }{
		"":                               DefaultConfig(),
		"max_value_size: expected":       Config{MaxValueSize: 8},
		`rename: "a" is renamed twice`:   Config{Rename: []Rename{{From: "a", To: "b"}, {From: "a", To: "c"}}},
		`rename: "b" is both`:            Config{Rename: []Rename{{From: "a", To: "b"}, {From: "b", To: "c"}}},
		"from: expected":                 Rename{To: "b"},
		"to: expected":                   Rename{From: "a"},
		"to: keys that start":            Rename{From: "a", To: KeyDialect},
		"type: gen_ai.request.model has": Rename{From: "a", To: KeyRequestModel, Type: asInt},
	} {
		if err := value.Validate(); (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestShortening(t *testing.T) {
	m := configured(func(c *Config) { c.Keep, c.MaxValueSize = globs("a"), 64 })
	x := strings.Repeat("x", 100)
	for text, want := range map[string]string{
		x[:64]:                              x[:64],
		x[:63] + "é":                        x[:63],
		`{"a":[1,{"b":"` + x + `"}]}`:       `{"a":[1,{"b":"` + x[:46] + `"}]}`,
		`{"a":1,"` + x + `":2}`:             `{"a":1}`,
		`["` + x[:52] + `\ud83d\ude00"]`:    `["` + x[:52] + `"]`,
		`["` + x[:55] + `",1234567890]`:     `["` + x[:55] + `"]`,
		`{"not json` + x:                    `{"not json` + x[:54],
		strings.Repeat("\xffa", 20):         strings.Repeat("\uFFFDa", 16),
		strings.Repeat(" ", 70) + `{"a":1}`: `{"a":1}`,
	} {
		s := newSpan("x", "s", `{}`, with("a", span.Str(text)))
		out := mapped(m, s)
		if got := out.Attrs.Str("a"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if text != want {
			wantFacts(t, out, `tracefix.original_sizes={"a":`+strconv.Itoa(len(text))+`}`)
		}
		checkSecondPass(t, m, s)
	}
	unlimited := configured(func(c *Config) { c.Keep, c.MaxValueSize = globs("a"), 0 })
	if got := mapped(unlimited, newSpan("x", "s", `{}`, with("a", span.Str(strings.Repeat(x, 50))))).Attrs.Str("a"); len(got) != 5000 {
		t.Errorf("without a limit, 5000 bytes became %d", len(got))
	}
}

// FuzzMap puts any value under any key of any dialect, and in the name and the status message.
func FuzzMap(f *testing.F) {
	listings := listRules()
	for i := range 40 {
		f.Add(uint16(i*17), uint16(i*5), uint8(i), `{"messages":[{"role":"user","content":[{"type":"image","url":"data:a,b"}]}]}`, "chat")
		f.Add(uint16(i+33), uint16(i*7), uint8(i), "KeyError: 429 a@h.test", "GET https://u:p@h.test/a?b=c")
		f.Add(uint16(i+33), uint16(i+34), uint8(0), "postgresql", "SELECT 'a' /* b */")
	}
	small := configured(func(c *Config) { c.Content, c.MaxValueSize = ContentEvents, minValueSize })
	f.Fuzz(func(t *testing.T, first, second uint16, pick uint8, a, b string) {
		d := dialects[int(pick)%len(dialects)]
		s := newSpan(append(slices.Clone(d.ownScopes), "x")[0], cmp.Or(b, "span"), `{}`, func(s *span.Span) { s.Kind = span.Kind(pick % 6) })
		if first%2 == 0 {
			failed(a)(s)
		}
		if len(d.kinds) > 0 && d.kindKey != "" {
			s.Attrs.Add(d.kindKey, span.Str(d.kinds[int(second)%len(d.kinds)].word))
		}
		for i, value := range []span.Value{span.Str(a), parsed(b)} {
			key := strings.Replace(listings[int([]uint16{first, second}[i])%len(listings)].pattern, "*", "0.a", 1)
			if !strings.HasPrefix(key, span.OwnPrefix) {
				s.Attrs.Set(key, value)
			}
		}
		s.Events = []span.Event{{Time: 1, Name: "e", Attrs: s.Clone().Attrs}}
		checkSecondPass(t, plain, s)
		checkSecondPass(t, small, s)
	})
}
