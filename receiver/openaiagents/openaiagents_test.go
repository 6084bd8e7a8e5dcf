package openaiagents

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

func sample(t testing.TB, name string) []byte {
	return decodetest.Read(t, "../../testdata/frameworks/"+name+"/traces.ingest.jsonl")
}

func label(s *span.Span) string {
	name := strings.ReplaceAll(s.Name, " ", ":") + decodetest.Failed(s)
	if s.Tokens.Reported == 0 {
		return name
	}
	var counts []string
	for _, n := range s.Tokens.All() {
		counts = append(counts, fmt.Sprint(n))
	}
	role := map[span.Role]string{span.RoleCall: "call", span.RoleTotal: "total", span.RoleWrapper: "wrapper"}[s.Tokens.Role]
	return name + "=" + role + "," + strings.Join(counts, ",")
}

func TestSamplesGiveTheirTrueTree(t *testing.T) {
	const tree = "invoke_workflow:support_chat=wrapper,2700,200,2176,0(invoke_agent:support(" +
		"turn=total,1200,80,1024,0(%s TOOLS) turn=total,1500,120,1152,0(%s)))"
	for name, want := range map[string]string{
		"openai-agents":      fmt.Sprintf(tree, "chat", "chat"),
		"openai-agents-chat": fmt.Sprintf(tree, "chat:gpt-5-mini=call,1200,80,1024,32", "chat:gpt-5-mini=call,1500,120,1152,64"),
	} {
		want = strings.Replace(want, "TOOLS", "execute_tool:get_weather execute_tool:lookup_order!", 1)
		body := sample(t, name)
		lines := decodetest.Lines(body)
		backwards := slices.Clone(lines)
		slices.Reverse(backwards)
		for delivery, requests := range map[string][][]byte{
			"at once": {body}, "by line": lines, "backwards": backwards, "replayed": slices.Concat(lines, lines),
			"pretty":  {[]byte(gjson.Get("["+string(bytes.Join(lines, []byte(",")))+"]", "@pretty").Raw)},
			"windows": {append([]byte("\uFEFF"), bytes.ReplaceAll(body, []byte("\n"), []byte("\r\n\r\n"))...)},
		} {
			t.Run(name+"/"+delivery, func(t *testing.T) {
				d := decodetest.New(t, Format).Post(requests...)
				if got := decodetest.Tree(d.Sent, label); got != want {
					t.Errorf("got  %s\nwant %s", got, want)
				}
				if spans, memos := d.Waiting(); spans != 0 || memos != 1 {
					t.Errorf("%d spans and %d memos wait, want only the trace item", spans, memos)
				}
				for _, s := range d.Sent {
					if s.Attrs.Str(span.KeyConversation) != "sess-42" || (s.Attrs.Str(keyWorkflow) == "support_chat") != s.Parent.IsZero() {
						t.Errorf("%s has %v", s.Name, s.Attrs)
					}
					if !bytes.Contains(body, []byte("trace_"+s.TraceID.String())) || s.Repairs != 0 {
						t.Errorf("%s has trace id %s and repairs %v", s.Name, s.TraceID, s.Repairs.Names())
					}
				}
			})
		}
	}
}

func TestSpansWaitOnlyAMomentForTheirTraceItem(t *testing.T) {
	d := decodetest.New(t, Format).Post(decodetest.Lines(sample(t, "openai-agents"))[1:]...)
	if len(d.Sent) != 0 || len(d.Expire(span.WaitMoment).Sent) != 8 {
		t.Errorf("sent %d spans, want 8 after a moment", len(d.Sent))
	}
}

func TestContentStaysUnderTheConventionsKeys(t *testing.T) {
	carriers := []string{"gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"}
	found := map[string]bool{}
	for _, s := range decodetest.New(t, Format).Post(sample(t, "openai-agents-chat")).Finish() {
		for _, key := range carriers {
			found[key] = found[key] || strings.Contains(s.Attrs.Str(key), "CANARY")
			s.Attrs.Delete(key)
		}
		if bytes.Contains(s.Append(nil), []byte("CANARY")) {
			t.Errorf("%s has content elsewhere", s.Name)
		}
	}
	for _, key := range carriers {
		if !found[key] {
			t.Errorf("no content under %s", key)
		}
	}
}

func spanItem(rest string) []byte {
	return []byte(`{"data":[{"object":"trace.span","id":"span_1","trace_id":"trace_mine","started_at":"2027-01-02T05:46:32.666123+00:00",` +
		`"ended_at":"2027-01-02T05:46:33+00:00","span_data":` + rest + `}]}`)
}

func TestSpanData(t *testing.T) {
	for _, c := range []struct{ data, want, attrs string }{
		{`{"type":"response","response_id":"r1","usage":{"input_tokens":9,"output_tokens":4,"input_tokens_details":{"cached_tokens":2},"output_tokens_details":{"reasoning_tokens":1}}}`,
			"llm chat=call,9,4,2,1", "gen_ai.response.id=r1 gen_ai.provider.name=openai"},
		{`{"type":"generation","model":"anthropic/c","model_config":{"model_impl":"litellm","temperature":0.5,"max_tokens":7,"extra_headers":{"k":"CANARY"}},` +
			`"usage":{"input_tokens":9,"output_tokens":4,"details":{"requests":1,"input_tokens_details":{"cached_tokens":2}}}}`,
			"llm chat:anthropic/c=call,9,4,2", "gen_ai.provider.name=anthropic gen_ai.request.temperature=0.5 gen_ai.request.max_tokens=7"},
		{`{"type":"generation","model":"m","output":[{"id":"__fake_id__","model":"m-1","output":[{"role":"assistant"}],"usage":{"input_tokens":"3"}}]}`,
			"llm chat:m=call,3", `gen_ai.response.id= gen_ai.response.model=m-1 gen_ai.output.messages=[{"role":"assistant"}]`},
		{`{"type":"generation","model":"m","output":[{"role":"assistant"}],"usage":null}`, "llm chat:m", `gen_ai.output.messages=[{"role":"assistant"}]`},
		{`{"type":"generation","output":[{"id":"c1","choices":[{"message":{"role":"assistant"},"finish_reason":"stop"}]}]}`,
			"llm chat", `gen_ai.response.id=c1 gen_ai.output.messages=[{"role":"assistant"}]`},
		{`{"type":"function","name":"f","input":"in","output":{"a":1},"mcp_data":{"server":"docs"}}`,
			"tool execute_tool:f", `gen_ai.tool.call.result={"a":1} openai_agents.mcp_server=docs`},
		{`{"type":"function","name":"f","mcp_data":"{\"server\":\"docs\"}"},"error":{"message":"Error running tool","data":{"error":"x"}}`,
			"tool execute_tool:f!", "openai_agents.mcp_server=docs error.type=tool_error"},
		{`{"type":"agent","name":"a"},"error":{"message":"my own words"}`, "agent invoke_agent:a!", "error.type=_OTHER"},
		{`{"type":"task","name":"w"}`, "agent invoke_workflow:w", "gen_ai.agent.name=w"},
		{`{"type":"turn","turn":2,"agent_name":"a","usage":{"input_tokens":5}}`, "step turn=total,5", "openai_agents.turn=2"},
		{`{"type":"custom","name":"turn","data":{"usage":{"input_tokens":5},"note":"CANARY"}}`, "step turn", "openai_agents.span_type=custom"},
		{`{"type":"handoff","from_agent":"a","to_agent":"b"}`, "step handoff:b", "openai_agents.from_agent=a"},
		{`{"type":"guardrail","name":"g","triggered":true}`, "step guardrail:g", "openai_agents.triggered=true"},
		{`{"type":"mcp_tools","server":"docs","result":["search"]}`, "mcp tools/list", "openai_agents.mcp_server=docs"},
		{`{"type":"speech","model":"tts","input":"CANARY","output":{"data":"CANARY"}}`, "media speech:tts", "gen_ai.request.model=tts"},
		{`{"type":"speech_group","input":"CANARY"}`, "step speech_group", ""},
	} {
		s := decodetest.New(t, Format).Post(spanItem(c.data)).Finish()[0]
		if got := s.Type.String() + " " + label(s); got != c.want || s.End-s.Start != 333877000 || bytes.Contains(s.Append(nil), []byte("CANARY")) {
			t.Errorf("%s: got %s, %d ns, %v; want %s", c.data, got, s.End-s.Start, s.Attrs, c.want)
		}
		for pair := range strings.FieldsSeq(c.attrs) {
			key, want, _ := strings.Cut(pair, "=")
			if got := s.Attrs.Get(key); (got == nil) != (want == "") || got != nil && got.Text() != want {
				t.Errorf("%s: %s is %v, want %q", c.data, key, got, want)
			}
		}
	}
}

func TestBadItemsFailAlone(t *testing.T) {
	d := decodetest.New(t, Format)
	d.Options.MaxAttributes = 2
	body := slices.Concat(
		[]byte(`{"data":[7,{"object":"trace.span"},{"object":"trace"},{"object":"trace.span","id":"s","trace_id":"t","span_data":{}}]}`),
		spanItem(`{"type":"agent","tools":["a","b","c"]}`), spanItem(`{"type":"agent"}`))
	if err := d.Try(body); err != nil || len(d.Finish()) != 1 || len(d.Rejected) != 5 {
		t.Fatalf("error %v, sent %d, rejected %v", err, len(d.Sent), d.Rejected)
	}
	for i, word := range []string{"neither", "span_data", "trace id", "time", "max_attributes"} {
		if got := d.Rejected[i]; got.Position != i+1 || !strings.Contains(got.Reason, word) {
			t.Errorf("got %v, want position %d and %q", got, i+1, word)
		}
	}
}

func TestOtherFormats(t *testing.T) {
	for _, body := range []string{`{"resourceSpans":[]}`, `{"data":[{"object":"model"}]}`, `{"type":"llm","traceId":"t","spanId":"s"}`, `7`} {
		if err := decodetest.New(t, Format).Try([]byte(body)); !errors.Is(err, decode.ErrOtherFormat) || recognizes(gjson.Parse(body)) {
			t.Errorf("%s: error %v", body, err)
		}
	}
	for _, line := range decodetest.Lines(sample(t, "openai-agents")) {
		if !recognizes(gjson.ParseBytes(line)) {
			t.Errorf("did not recognize %s", line)
		}
	}
	if sent := decodetest.New(t, Format).Post([]byte(`{"data":[]}`)).Finish(); len(sent) != 0 {
		t.Errorf("an empty export gave %d spans", len(sent))
	}
}

func FuzzDecode(f *testing.F) {
	decodetest.Fuzz(f, Format, sample(f, "openai-agents"), sample(f, "openai-agents-chat"),
		spanItem(`{"type":"mcp_tools","result":["a"]},"error":"x"`), spanItem(`{"type":"response","usage":{"details":[{"cached_tokens":1}]}}`))
}

func BenchmarkDecode(b *testing.B) {
	for _, name := range []string{"openai-agents", "openai-agents-chat"} {
		b.Run(name, func(b *testing.B) {
			decodetest.Benchmark(b, Format, sample(b, name))
		})
	}
}
