package agentmcp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

const samples = "../../testdata/producers/agent-mcp/"

// sample returns the files that match the patterns, as one body.
func sample(t testing.TB, patterns ...string) (body []byte) {
	t.Helper()
	for _, pattern := range patterns {
		files, _ := filepath.Glob(samples + pattern)
		if len(files) == 0 {
			t.Fatalf("no sample matches %s", pattern)
		}
		for _, file := range files {
			body = append(body, decodetest.Read(t, file)...)
		}
	}
	return body
}

// without returns the lines of body that do not match pattern.
func without(body []byte, pattern string) []byte {
	return bytes.Join(slices.DeleteFunc(decodetest.Lines(body), regexp.MustCompile(pattern).Match), nil)
}

func label(s *span.Span) string {
	text := cmp.Or(s.Attrs.Str("gen_ai.tool.call.id"), "T")
	switch {
	case s.Type == span.TypeAgent:
		text = cmp.Or(s.Attrs.Str("gen_ai.agent.name"), "A")
	case s.Type == span.TypeLLM && s.Tokens.Reported != 0:
		text = fmt.Sprintf("%d/%d", s.Tokens.Get(span.Input), s.Tokens.Get(span.Output))
	case s.Type == span.TypeLLM:
		text = "L"
	}
	if s.Attrs.Get("tracefix.unfinished") != nil {
		text += "~"
	}
	return text + decodetest.Failed(s)
}

func encoded(spans []*span.Span) (all []string) {
	for _, s := range spans {
		all = append(all, string(s.Append(nil)))
	}
	slices.Sort(all)
	return all
}

func find(t *testing.T, spans []*span.Span, wanted string) *span.Span {
	t.Helper()
	at := slices.IndexFunc(spans, func(s *span.Span) bool { return label(s) == wanted })
	if at < 0 {
		t.Fatalf("no span %s", wanted)
	}
	return spans[at]
}

const delegationTree = "lead(1000/60 call_d1(analyst(1540/35 toolu_d3(clerk(200/10)) 1620/15)) call_d2(clerk(300/12 call_d4 340/6)) 1400/20)"

func TestScenarios(t *testing.T) {
	for _, c := range []struct{ name, tree, tokens string }{
		{"01", "helpdesk(900/40 call_t1 call_t2 1300/25)", "2200/65 r768 t8"},
		{"02", delegationTree, "6400/158 r2396 w1500"},
		{"03", "lead(400/15 call_f1! 450/25 call_f2(clerk!(L!)) 520/8) | clerk(250/10 call_f3 L~)", "1620/58"},
		{"04", "approver(180/16 call_h1 215/4) | approver(240/5)", "635/25"},
		{"05", "lead(L call_d1(analyst(L toolu_d3(clerk(L)) L)) call_d2(clerk(L call_d4 L)) L)", "6400/158 r1500 w1500"},
		{"06", "A(L T T L)", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			body := sample(t, c.name+"*.ndjson")
			spans := decodetest.New(t, Format).Post(body).Finish()
			if got := decodetest.Tree(spans, label); got != c.tree {
				t.Errorf("tree %s, want %s", got, c.tree)
			}
			if got := decodetest.Counted(spans); got != c.tokens {
				t.Errorf("tokens %s, want %s", got, c.tokens)
			}
			// Repeated rows in any order, also when all events fall in one millisecond, change nothing.
			instant := regexp.MustCompile(`\d\d:\d\d:\d\d\.\d+Z`).ReplaceAll(body, []byte("05:00:00.000Z"))
			for _, body := range [][]byte{body, instant} {
				want := decodetest.New(t, Format).Post(body).Finish()
				if len(want) != len(spans) || decodetest.Counted(want) != c.tokens {
					t.Errorf("ties give %s", decodetest.Tree(want, label))
				}
				lines, random := slices.Repeat(decodetest.Lines(body), 2), rand.New(rand.NewPCG(1, 2))
				for range 20 {
					random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
					if got := decodetest.New(t, Format).Post(bytes.Join(lines, nil)).Finish(); !slices.Equal(encoded(got), encoded(want)) {
						t.Fatalf("another order gives %s", decodetest.Tree(got, label))
					}
				}
			}
		})
	}
}

func TestPartialInput(t *testing.T) {
	all := sample(t, "02*.ndjson")
	running := bytes.Replace(without(all, `54\.(159|191)Z`), []byte(`"status":"completed","prompt":"Prepare`), []byte(`"status":"running","prompt":"Prepare`), 1)
	for _, c := range []struct {
		name         string
		body         []byte
		tree, tokens string
		rejected     int
	}{
		{"events", sample(t, "02*events*"), strings.Replace(delegationTree, "lead", "A", 1), "6400/158 r2396 w1500", 0},
		{"no events", sample(t, "02*tasks*", "02*usage*"), "lead(analyst(clerk) clerk)", "6400/158 r2396 w1500", 0},
		{"usage", sample(t, "02*usage*"), "", "", 4},
		{"a lost response", without(all, `54\.159Z`), strings.Replace(delegationTree, "1400/20", "L~", 1), "6400/158 r2396 w1500", 0},
		{"no results name the children", without(all, `TOOL_RESULT.*agent-mcp__task`),
			strings.NewReplacer("d1", "d1~", "d2", "d2~", "d3", "d3~").Replace(delegationTree), "6400/158 r2396 w1500", 0},
		{"a grandchild", without(all, `^\{("id":"[^"]*",)?"(task_)?id":"(9d1d|d5a8|87bc)`), "?clerk(200/10)", "200/10", 0},
		{"a grandchild without usage", without(sample(t, "02*tasks*"), `"recursion_depth":[01]`), "", "", 1},
		{"a running root", running, "?1000/60 ?call_d1(analyst(1540/35 toolu_d3(clerk(200/10)) 1620/15)) ?call_d2(clerk(300/12 call_d4 340/6))", "5000/138 r1500 w1500", 1},
		{"a loop", []byte(`{"id":"a","parent_task_id":"b","status":"failed","created_at":1e9} {"id":"b","parent_task_id":"a","status":"completed","created_at":1e9}`), "A!(A)", "", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := decodetest.New(t, Format)
			d.Post(c.body).Finish()
			if len(d.Rejected) != c.rejected {
				t.Errorf("rejected %v", d.Rejected)
			}
			if tree, tokens := decodetest.Tree(d.Sent, label), decodetest.Counted(d.Sent); tree != c.tree || tokens != c.tokens {
				t.Errorf("got %s with %s, want %s with %s", tree, tokens, c.tree, c.tokens)
			}
		})
	}
	early := decodetest.New(t, Format)
	early.Post(running).Finish()
	final := encoded(decodetest.New(t, Format).Post(all).Finish())
	for _, s := range early.Sent {
		if !slices.Contains(final, string(s.Append(nil))) {
			t.Errorf("%s changed when its task ended", label(s))
		}
	}
}

func TestDetails(t *testing.T) {
	spans := decodetest.New(t, Format).Post(sample(t, "0[124]*.ndjson")).Finish()
	task := find(t, spans, "helpdesk")
	if task.Name != "invoke_agent helpdesk" || task.TraceID.String() != "65a610f768b040a0b061f7cab9325e69" ||
		task.Attrs.Get("agent_mcp.peak_context_tokens").Int() != 1300 || task.Attrs.Str("gen_ai.conversation.id") == "" {
		t.Errorf("task: %+v", task)
	}
	if chat := find(t, spans, "1540/35"); chat.Name != "chat claude-haiku-4-5" || chat.Attrs.Str("gen_ai.provider.name") != "anthropic" || chat.Tokens.Has(span.Reasoning) {
		t.Errorf("model call: %+v", chat)
	}
	if wait := find(t, spans, "call_h1"); time.Duration(wait.End-wait.Start) != 280*time.Millisecond {
		t.Errorf("the wait for a human lasts %s", time.Duration(wait.End-wait.Start))
	}
	if strings.Contains(strings.Join(encoded(spans), ""), "9fc8e31b") {
		t.Error("the resume token is in a span")
	}
	old := find(t, decodetest.New(t, Format).Post(sample(t, "05*.ndjson")).Finish(), "lead")
	if old.Tokens.Has(span.CacheRead) {
		t.Error("cache reads that 2.0.1 lost are reported as 0")
	}
}

func TestCompactionIsAnEvent(t *testing.T) {
	spans := decodetest.New(t, Format).Post([]byte(`
		{"task_id":"a","type":"CONTEXT_COMPACTED","payload":{"messagesBefore":40,"messagesAfter":6},"created_at":"2027-01-02 05:00:00"}
		{"task_id":"a","type":"TASK_COMPLETED","created_at":"2027-01-02 05:00:01"}`)).Finish()
	if len(spans) != 1 || len(spans[0].Events) != 1 || spans[0].Events[0].Attrs.Get("agent_mcp.messages_after").Int() != 6 {
		t.Errorf("got %+v", spans)
	}
}

var content = regexp.MustCompile(`(?i)refund|invoice|missing\.md|overloaded|Q3|backups|archive`)

func TestContentIsOnlyWhereItIsStripped(t *testing.T) {
	decodetest.WantStrippable(t, decodetest.New(t, Format).Post(sample(t, "*.ndjson")).Finish(), content)
}

func TestRefusals(t *testing.T) {
	for pattern, want := range map[string]error{
		"01*.sse.txt": errFeed, "02*.task-result.json": errReply, "../funkai/01*": decode.ErrOtherFormat, "../activity-frames/01*": decode.ErrOtherFormat,
	} {
		if err := decodetest.New(t, Format).Try(sample(t, pattern)); !errors.Is(err, want) {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestDeepDelegation(t *testing.T) {
	const depth = 50_000
	var body []byte
	for i := depth; i > 0; i-- {
		body = fmt.Appendf(body, `{"id":"t%d","parent_task_id":"t%d","status":"completed","created_at":1e9,"tracefix_complete":true}`, i, i-1)
	}
	var sink decodetest.Discard
	if err := Format.Decode(body, decodetest.Options(), &sink); err != nil || sink.Spans != depth {
		t.Errorf("%d spans, error %v", sink.Spans, err)
	}
}

func FuzzDecode(f *testing.F) {
	decodetest.Fuzz(f, Format, sample(f, "01*.ndjson"), sample(f, "03*.ndjson"), sample(f, "04*.ndjson"), sample(f, "05*.ndjson"), sample(f, "06*"), sample(f, "01*.txt"))
}

func BenchmarkDecode(b *testing.B) {
	decodetest.Benchmark(b, Format, sample(b, "02*.ndjson"))
}
