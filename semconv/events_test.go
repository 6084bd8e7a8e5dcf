package semconv

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// shaped abbreviates what shape makes of a JSON text.
func shaped(of content.Slot, json string) string {
	value := content.Rebuild(of, span.Str(json), content.Ending{})
	return strings.NewReplacer(`"type":`, "", `"role":`, "", `"parts":`, "", `"content":`, "", `"`, "").Replace(content.Spelled(value))
}

var shapes = []struct {
	of         content.Slot
	json, want string
}{
	{content.Input, `plain {text`, `[{user,[{text,plain {text}]}]`},
	{content.Input, `{"city":"Paris"}`, `[{user,[{text,{\city\:\Paris\}}]}]`},
	{content.Input, `[{"role":"user","content":"[1]"}]`, `[{user,[{text,[1]}]}]`},
	{content.Input, `[{"role":"tool","content":"18C"}]`, `[{tool,[{tool_call_response,response:18C}]}]`},
	{content.Input, `[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}},{"type":"image","source":{"type":"url","url":"https://h.test/a"}},{"type":"input_file","file_id":"f"}]}]`,
		`[{user,[{blob,modality:image,mime_type:image/png,AA},{uri,modality:image,uri:https://h.test/a},{file,modality:document,file_id:f}]}]`},
	{content.Input, `{"input":[{"type":"function_call","id":"x","call_id":"c","name":"f","arguments":"{\"a\":1}"},{"type":"function_call_output","call_id":"c","output":"r"}]}`,
		`[{assistant,[{tool_call,id:c,name:f,arguments:{a:1}}]},{tool,[{tool_call_response,id:c,response:r}]}]`},
	{content.Input, `{"contents":[{"role":"model","parts":[{"text":"hm","thought":true},{"functionCall":{"name":"f","args":{}}}]},{"role":"user","parts":[{"functionResponse":{"name":"f","response":{"a":1}}}]}]}`,
		`[{assistant,[{reasoning,hm},{tool_call,name:f,arguments:{}}]},{user,[{tool_call_response,response:{a:1}}]}]`},
	{content.Input, `[{"type":"human","data":{"type":"human","content":"q"}},{"type":"ai","content":"a"}]`, `[{user,[{text,q}]},{assistant,[{text,a}]}]`},
	{content.Input, `[{"role":"user","parts":[{"type":"acme_note","n":1}]}]`, `[{user,[{acme_note,n:1}]}]`},
	{content.Output, `{"choices":[{"message":{"role":"assistant","content":"a"},"finish_reason":"length"},{"message":{"content":"b"}}]}`,
		`[{assistant,[{text,a}],finish_reason:length},{assistant,[{text,b}],finish_reason:stop}]`},
	{content.Output, `{"type":"message","role":"assistant","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"hm"},{"type":"tool_use","id":"c","name":"f","input":{}}]}`,
		`[{assistant,[{reasoning,hm},{tool_call,id:c,name:f,arguments:{}}],finish_reason:tool_call}]`},
	{content.Output, `{"output":[{"type":"reasoning","summary":[{"text":"hm"}]},{"type":"message","role":"assistant","content":[{"type":"output_text","text":"a"}]}]}`,
		`[{assistant,[{reasoning,hm},{text,a}],finish_reason:stop}]`},
	{content.Output, `{"candidates":[{"content":{"role":"model","parts":[{"text":"a"}]},"finishReason":"SAFETY"}]}`, `[{assistant,[{text,a}],finish_reason:content_filter}]`},
	{content.System, `be brief`, `[{text,be brief}]`},
	{content.Tools, `[{"functionDeclarations":[{"name":"f"}]},"g",{"type":"web_search"}]`, `[{function,name:f},{function,name:g},{web_search,name:web_search}]`},
	{content.Arguments, `{"args":[],"kwargs":{"id":12345678901234567}}`, `{id:12345678901234567}`},
}

func TestMessageShapes(t *testing.T) {
	for _, c := range shapes {
		if got := shaped(c.of, c.json); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.json, got, c.want)
		}
	}
	deep := strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)
	if got := shaped(content.Arguments, deep); got != deep {
		t.Error("JSON that nests too deeply did not stay text")
	}
}

func TestContentEvents(t *testing.T) {
	const question = `event:gen_ai.input.messages=[{"role":"user","parts":[{"type":"text","content":"q"}]}]`
	const details = "event=" + eventDetails
	checkExamples(t, withEvents, []example{
		{"from an attribute", newSpan("x", "c", `{`+aiKeys+`,"gen_ai.input.messages":"q"}`), wants(details, question, "!stripped")},
		{"indexed, in order", newSpan("x", "c", `{`+aiKeys+`,"gen_ai.prompt.10.content":"b","gen_ai.prompt.9.content":"a","gen_ai.prompt.name":"p"}`),
			wants(`event:gen_ai.input.messages=[{"role":"user","parts":[{"type":"text","content":"a"}]},{"role":"user","parts":[{"type":"text","content":"b"}]}]`, `gen_ai.prompt.name="p"`)},
		{"from the oldest events", newSpan("x", "c", `{`+aiKeys+`}`, event("gen_ai.content.prompt", `{"gen_ai.prompt":"q"}`)), wants(details, question, "!gen_ai.prompt=")},
		{"from an event a message", newSpan("x", "c", `{`+aiKeys+`}`, event("gen_ai.user.message", `{"content":"[{\"text\":\"q\"}]"}`), event("gen_ai.choice", `{"message":"[{\"text\":\"a\"}]","finish_reason":"max_tokens"}`)),
			wants(question, `event:gen_ai.output.messages=[{"role":"assistant","parts":[{"type":"text","content":"a"}],"finish_reason":"length"}]`)},
		{"stays on a message event", newSpan("combycode.telemetry", "agent.run", `{}`, event("message.input", `{"message.count":1,"gen_ai.input.messages":[{"role":"user","content":"q"}]}`)), wants(question, "event:message.count=1", "!"+details)},
		{"tool", newSpan("x", "t", `{"openinference.span.kind":"TOOL","input.value":"{\"a\":1}","output.value":"r"}`), wants("event="+eventContent, `event:gen_ai.tool.call.arguments={"a":1}`, `event:gen_ai.tool.call.result="r"`)},
		{"a step's state", newSpan("x", "s", `{"openinference.span.kind":"CHAIN","input.value":"CANARY"}`), wants("!" + canary)},
		{"status message", newSpan("x", "c", `{`+aiKeys+`}`, failed("boom")), wants("message=", `event:exception.message="boom"`)},
		{"URL", newSpan("x", "GET", `{"url.full":"http://h.test/CANARY"}`, client), wants("!" + canary)},
	})
	dropping := configured(func(c *Config) { c.Content, c.Drop = ContentEvents, globs("gen_ai.input.messages", "output.value") })
	checkExamples(t, dropping, []example{
		{"dropped", newSpan("x", "c", `{"openinference.span.kind":"LLM","input.value":"CANARY","output.value":"CANARY"}`), wants("!" + canary)},
	})
}

func TestEveryCapturedConversationIsRebuilt(t *testing.T) {
	eachCapture(t, func(t *testing.T, spans []*span.Span, _ truth) {
		var before, after []string
		for _, s := range spans {
			before, after = append(before, describe(s)...), append(after, describe(mapped(withEvents, s))...)
		}
		for marker, form := range map[string]string{
			"CANARY_PROMPT": `{"type":"text","content":"`, "CANARY_COMPLETION": `{"type":"text","content":"`,
			"CANARY_SYSTEM": `{"type":"text","content":"`, "CANARY_RESULT": `"`, "CANARY_TOOLERROR": "",
		} {
			has := func(text string) func(string) bool {
				return func(line string) bool { return strings.Contains(line, text) }
			}
			if slices.ContainsFunc(before, has(marker)) && !slices.ContainsFunc(after, has(form+marker)) {
				t.Errorf("no event has %s%s", form, marker)
			}
		}
	})
}

func TestRebuiltContentMatchesTheSchemas(t *testing.T) {
	schemas := map[string]*jsonschema.Schema{}
	for of, name := range map[content.Slot]string{
		content.Input: "input-messages", content.Output: "output-messages", content.System: "system-instructions", content.Tools: "tool-definitions",
	} {
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(readFile(t, "../../shared/samples/public-otlp/gen-ai-"+name+".json")))
		if err != nil {
			t.Fatal(err)
		}
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource(name, document); err != nil {
			t.Fatal(err)
		}
		schemas[of.Key()] = compiler.MustCompile(name)
	}
	checked := 0
	check := func(t *testing.T, key string, value span.Value) {
		if schemas[key] == nil {
			return
		}
		checked++
		instance, err := jsonschema.UnmarshalJSON(strings.NewReader(content.Spelled(span.Array(value.Items))))
		if err == nil {
			err = schemas[key].Validate(instance)
		}
		if err != nil || value.Kind != span.ArrayValue {
			t.Errorf("%s of kind %d: %v", key, value.Kind, err)
		}
	}
	for _, c := range shapes {
		value := content.Rebuild(c.of, span.Str(c.json), content.Ending{})
		check(t, c.of.Key(), value)
	}
	eachCapture(t, func(t *testing.T, spans []*span.Span, _ truth) {
		for _, s := range mapAll(withEvents, spans) {
			for _, e := range s.Events {
				for _, a := range e.Attrs {
					check(t, a.Key, a.Value)
				}
			}
		}
	})
	if checked < 100 {
		t.Errorf("only %d values were checked", checked)
	}
}
