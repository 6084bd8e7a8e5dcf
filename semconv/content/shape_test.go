package content

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tracefixd/setting"
	"tracefixd/span"
)

var defaults = NewPolicy(nil, nil)

func admitted(key string, v span.Value) (span.Value, bool) {
	ok := defaults.Admit(&v, defaults.Key(key).Class)
	return v, ok
}

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

func TestKeysThatNameContent(t *testing.T) {
	for key := range strings.FieldsSeq(`input inputs user_prompt userPrompt UserPrompt USER_PROMPT user-prompt acme:prompt
		systemprompt prompts.0 prompts[0] prompt2 input_json input.value response_data rawInput lk.input_text
		messages.3.content chat.messages.ui tool.args tool.args.city tool.arguments.order_id toolKwargs queries
		input.city output.0.name request.body.name db.query.parameter.0 db.vector.query.content retrieved_documents
		agent.instructions agent.goal thoughts stt.transcript prompt_preview stdout shell.command process.command_line
		process.command_args search_term lk.chat_ctx process.environment_variable.HOME user.email userEmail tool.result output.tokens audio_bytes
		error err.msg error.stack errorMessage status_message exception.stacktrace error.stack_trace
		authorization password db_password dbPassword x-api-key apiKey OPENAI_API_KEY client_secret access_token
		refreshToken cookies.sid http.request.header.authorization http.request.header.proxy_authorization
		http.response.header.set-cookie http.request.header.x-team-key http.request.header.x-hub-signature-256
		rpc.grpc.request.metadata.x-auth-user rpc.request.metadata.authorization`) {
		for _, v := range []span.Value{span.Str("Paris"), span.Bytes("Paris"), span.Strings("Paris")} {
			if _, ok := admitted(key, v); ok {
				t.Errorf("%s passed, as class %d", key, ClassOf(key))
			}
		}
		if _, ok := admitted(key, span.Int(7)); !ok {
			t.Errorf("a number under %s did not pass", key)
		}
	}
}

func TestKeysThatDoNot(t *testing.T) {
	for key := range strings.FieldsSeq(`app.tenant app.plan context throughput message.id message_type prompt.name promptVersion
		input.mime_type output.format response.model request.id request.method messages.0.role query.type
		http.request.body.size error.type error.stage finish_reason routing_key cache.key app.key
		messaging.kafka.message.key secret.name auth.method token_type api_key_id task.name metric.value
		http.request.header.idempotency-key http.request.header.x-request-id`) {
		if _, ok := admitted(key, span.Str("abc")); !ok {
			t.Errorf("%s did not pass, as class %d", key, ClassOf(key))
		}
	}
}

func TestDoubtfulKeysHoldOneWord(t *testing.T) {
	for key := range strings.FieldsSeq(`rag.context prompt.user text_to_translate glossary.terms agent.memory source_code query.engine`) {
		_, word := admitted(key, span.Str("qa-v2"))
		_, phrase := admitted(key, span.Str("hi there"))
		if !word || phrase {
			t.Errorf("%s: a word passed: %t, a phrase: %t", key, word, phrase)
		}
	}
}

func TestLabels(t *testing.T) {
	for _, label := range lines(`
Acme Corp
Acme Widget Co.
Müller & Söhne GmbH
株式会社サンプル
東京都千代田区
550e8400-e29b-41d4-a716-446655440000
4bf92f3577b34da6a3ce929d0e0e4736
arn:aws:secretsmanager:us-east-1:123456789012:secret:prod-db-AbCdEf
Mon, 02 Jan 2027 11:00:00 GMT
2027-01-02 11:00:00 +0000 UTC
*/5 * * * *
/users/{id:int}/orders/:id?
C:\Program Files\shop.exe
shop.(*Cart).Add
List<Order>
[::1]:8080
[main]
{tenant}
"acme"
application/json; charset=utf-8
get_weather,lookup_order
claude-sonnet-4@20250514
@scope/pkg@1.2.0-rc.final
nginx:1.25@sha256:0a1b2c
git@github.com:acme/shop.git
https://api.shop.test:8443
sk-learn-pipeline-v2
O'Brien
C++`) {
		if got, ok := admitted("a", span.Str(label)); !ok || got.Str != label {
			t.Errorf("%s became %q, %t", label, got.Str, ok)
		}
	}
}

func TestTexts(t *testing.T) {
	for _, text := range append(lines(`
where is my parcel
order 1234 is late
Who am I?
WHERE IS MY PARCEL
Где моя посылка сейчас
我的包裹现在在哪里
荷物はどこですか
你好，世界
พัสดุของฉันอยู่ที่ไหน
where%20is%20my%20parcel
where+is+my+parcel
{"a":"b"}
["hello"]
[hello, world]
{'a': 1}
('hello',)
{city=Paris}
{city:Paris}
map[city:Paris]
Message(content=hi)
Order { city: Paris }
content='hi' role='user'
ask("hello")
"{\"a\":1}"
"a\nb"
<q>hello</q>
read https://shop.test/a and reply`), "two\nlines", strings.Repeat("x", maxLabelBytes+1), strings.Repeat("\xffa", 40)) {
		if _, ok := admitted("a", span.Str(text)); ok {
			t.Errorf("%q passed", text)
		}
		deep := span.Map(span.Attrs{{Key: "n", Value: span.Int(1)}, {Key: "b", Value: span.Strings("ok", text)}})
		if _, ok := admitted("a", deep); ok {
			t.Errorf("%q passed inside a map", text)
		}
	}
}

func TestLabelsLoseTheirSecretsAndPaths(t *testing.T) {
	for label, want := range map[string]string{
		"jane@example.com":                "[email]",
		"Bearer abc123":                   "Bearer [credential]",
		"4111 1111 1111 1111":             "[card]",
		"crm://customers/17":              "crm://customers",
		"postgres://app:p/w@db:5432/shop": "postgres://db:5432",
		"jdbc:mysql://db/shop?password=x": "jdbc:mysql://db",
		"Server=db;Uid=app;Pwd=hunter;":   "Server=db;Uid=app;Pwd=[credential];",
		"app:hunter@tcp(db:3306)/shop":    "app:[credential]@tcp(db:3306)/shop",
		"/search?q=parcel":                "/search",

		"https://shop.test/" + strings.Repeat("x", 300): "https://shop.test",
	} {
		if got, ok := admitted("a", span.Str(label)); !ok || got.Str != want {
			t.Errorf("%s became %q, %t; want %s", label, got.Str, ok, want)
		}
	}
	if got, _ := admitted("order.id", span.Str("4111111111111111")); got.Str != "4111111111111111" {
		t.Errorf("an id became %s", got.Str)
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]bool{
		"Received Proxy Server Request": true, "Chat Completion with {request_data[model]!r}": true,
		"POST /ask http send": true, "SELECT shop.orders": true, "Senior Data Research Analyst": true,
		"Head of Customer Success.agent": true, "Customer support triage agent": true, "GET /users/{id:int}": true,
		"executing api route (app) /api/chat": true, "request handler - /ask": true, "Claude 3.5 Sonnet v2": true,
		"invoke_agent Senior Data Research Analyst": true,
		"event otel/src/events.rs:868":              true, "agent_run [kiln]": true,
		"GET {controller=Home}/{action=Index}/{id?}": true, `GET ^api/(?P<id>\d+)/$`: true,

		"Summarize quarterly revenue report": false, "Where Is My Parcel": false, "draft a note.task now": false,
		"URGENT Refund For Jane": false, "Book Flights, Hotels And Cars": false, "Call my travel agent": false,
		"One Two Three Four Five Six Seven Eight": false, `search {"q":"x"}`: false,
	} {
		if got, ok := defaults.AdmitName(name); ok != want || got != name {
			t.Errorf("%s became %q, %t", name, got, ok)
		}
	}
}

func TestKeysThatAreContent(t *testing.T) {
	for _, key := range []string{
		"seen.jane@example.com", "where is my parcel", "quota.sk-proj-A1b2C3d4E5f6G7h8", "hits.https://shop.test/a", `{"a":1}`,
		strings.Repeat("k", 300),
	} {
		if _, ok := admitted(key, span.Int(1)); ok {
			t.Errorf("%s passed", key)
		}
		if _, ok := admitted("a", span.Map(span.Attrs{{Key: key, Value: span.Int(1)}})); ok {
			t.Errorf("%s passed inside a map", key)
		}
	}
}

func TestTraceState(t *testing.T) {
	for state, want := range map[string]string{
		"ot=th:8;rv:0123456789abcd,t1@vendor=a b":          "ot=th:8;rv:0123456789abcd,t1@vendor=a b",
		"a=1, b=2, c=3, d=4":                               "a=1, b=2, c=3, d=4",
		"ot=th:8,u=jane@example.com,token=abcdefgh123,b=2": "ot=th:8,b=2",
		"sentry.url=http://h.test/a,prompt=hi,a=1":         "a=1",
		"q=where is my parcel":                             "",
	} {
		if got := defaults.TraceState(state); got != want {
			t.Errorf("%s became %s", state, got)
		}
	}
}

func TestKeepLinesMatchTheirKeys(t *testing.T) {
	for key, want := range map[string]string{
		"app.question":  `keep: ["app.question"]`,
		"turns.12.text": `keep: ["turns.*.text"]`,
		"s3.v2.doc_7":   `keep: ["s3.v2.doc_*"]`,
		"args[0]":       `keep: ["args\\[*\\]"]`,
		`${a}"*`:        `keep: ["$\\{a\\}\"\\*"]`,
	} {
		line := StrippedKey{Glob: GlobOf(key)}.KeepLine()
		var globs []string
		err := json.Unmarshal([]byte(strings.TrimPrefix(line, "keep:")), &globs)
		if line != want || err != nil || !(setting.Globs{setting.MustGlob(globs[0])}).Match(key) {
			t.Errorf("%s: %s, %v", key, line, err)
		}
	}
}

func TestTallyIsBounded(t *testing.T) {
	var tally Tally
	for i := range maxTallied + 5 {
		tally.Add(fmt.Sprint("k", i))
	}
	tally.Add("k7")
	rows := tally.Rows()
	if len(rows) != maxTallied+1 || !slices.Equal(rows[:2], []StrippedKey{{"", 5}, {"k7", 2}}) {
		t.Errorf("%d rows, the first %v", len(rows), rows[:2])
	}
}
