package semconv

import (
	"slices"
	"strconv"
	"strings"
	"testing"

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
		{"event named by event.name", newSpan("x", "s", `{}`, event("log", `{"event.name":"gen_ai.user.message","content":"CANARY"}`)), wants(noContent)},
		{"application's event", newSpan("x", "s", `{}`, event("log", `{"event.name":"cart.add","item":"socks"}`)), wants(`event:item="socks"`)},
		{"link", newSpan("x", "s", `{}`, link), wants(noContent, `link:why="retry"`)},
		{"outgoing URL", newSpan("x", "GET", `{"url.full":"https://u:CANARY@h.test:8/CANARY?CANARY","url.path":"/CANARY","url.query":"CANARY","url.template":"/{id}"}`, client), wants(noContent, `url.full="https://h.test:8"`, `url.template="/{id}"`)},
		{"old URL keys", newSpan("x", "GET", `{"http.url":"http://h.test?CANARY","http.target":"/CANARY"}`, client), wants(noContent, `http.url="http://h.test"`)},
		{"URL without a host", newSpan("x", "GET", `{"http.url":"/CANARY?next=http://h.test"}`, client), wants(`http.url=""`)},
		{"URL in the name", newSpan("x", "fetch GET https://h.test/CANARY", `{"http.method":"GET"}`, client), wants("name=fetch GET https://h.test")},
		{"path in the name", newSpan("x", "GET /orders/CANARY", `{"http.method":"GET","url.path":"/orders/CANARY"}`, client), wants(noContent, "name=GET /orders")},
		{"template in the name", newSpan("x", "GET /orders/{id}", `{"http.method":"GET","url.path":"/orders/17"}`, client), wants("name=GET /orders/{id}")},
		{"incoming URL", newSpan("x", "GET /a", `{"http.url":"http://u:CANARY@h.test/a?b=CANARY","url.path":"/a"}`, server), wants(`http.url="http://h.test/a?b=REDACTED"`, `url.path="/a"`)},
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

// FuzzMap puts any value under any key of any dialect.
func FuzzMap(f *testing.F) {
	listings := listRules()
	for i := range 40 {
		f.Add(uint16(i*17), uint16(i*5), uint8(i), `{"messages":[{"role":"user","content":[{"type":"image","url":"data:a,b"}]}]}`, "chat")
	}
	small := configured(func(c *Config) { c.Content, c.MaxValueSize = ContentEvents, minValueSize })
	f.Fuzz(func(t *testing.T, first, second uint16, pick uint8, a, b string) {
		d := dialects[int(pick)%len(dialects)]
		s := newSpan(append(slices.Clone(d.ownScopes), "x")[0], "span", `{}`, func(s *span.Span) { s.Kind = span.Kind(pick % 6) })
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
