package langsmith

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
	return decodetest.Read(t, "../../testdata/producers/langsmith/langgraph-js."+name)
}

func label(s *span.Span) string {
	name := s.Name + decodetest.Failed(s)
	if s.Attrs.Bool(span.OwnPrefix + "unfinished") {
		name += "~"
	}
	return name
}

func wantTree(t *testing.T, spans []*span.Span, want string) {
	t.Helper()
	if got := decodetest.Tree(spans, label); got != want || len(decodetest.Distinct(spans)) != len(spans) {
		t.Errorf("got %d spans as %s, want %s", len(spans), got, want)
	}
}

func TestMultipartIsReadAsItsBatchIs(t *testing.T) {
	records := func(body []byte) (all []string) {
		for _, s := range decodetest.New(t, Format).Post(body).Finish() {
			all = append(all, string(s.Append(nil)))
		}
		return all
	}
	body, want := sample(t, "multipart"), records(decodetest.Lines(sample(t, "batch.jsonl"))[0])
	for name, body := range map[string][]byte{
		"with a preamble":   slices.Concat([]byte("{This is a message in MIME format.}\r\n-- \r\n--not the boundary\r\n"), body),
		"with an epilogue":  slices.Concat(body, []byte("The end.\r\n-- \r\nof it")),
		"with text between": slices.Concat(body, []byte("and again\r\n"), body),
		"without spaces":    bytes.ReplaceAll(body, []byte("; name="), []byte(";name=")),
		"as sent":           body, "saved with LF": bytes.ReplaceAll(body, []byte("\r\n"), []byte("\n")), "twice": slices.Concat(body, body),
	} {
		if got := records(body); len(got) < 5 || !slices.Equal(got, want) {
			t.Errorf("%s: %d spans differ from the batch's %d", name, len(got), len(want))
		}
	}
	if err := decodetest.New(t, Format).Try(body[:len(body)/2]); !errors.Is(err, errCutShort) {
		t.Errorf("half a body gave %v", err)
	}
}

// create names no trace, as a program that uses the REST API by hand does.
func create(id, parent string) []byte {
	return fmt.Appendf(nil, `{"post":[{"id":%q,"name":%[1]q,"run_type":"chain","start_time":1798885139,"parent_run_id":%q}]}`, id, parent)
}

func update(id, more string) []byte {
	return fmt.Appendf(nil, `{"patch":[{"id":%q,"end_time":1798885140%s}]}`, id, more)
}

func TestRunsThatNameNoTraceFindItInEveryOrder(t *testing.T) {
	var permute func(done, left [][]byte)
	permute = func(done, left [][]byte) {
		if len(left) == 0 {
			d := decodetest.New(t, Format).Post(done...).Expire(span.WaitMoment, span.WaitMoment)
			wantTree(t, d.Sent, "a(b(c!))")
			wantTree(t, d.Post(done...).Finish(), "a(b(c!))") // repeats add nothing
		}
		for i := range left {
			permute(append(slices.Clone(done), left[i]), slices.Delete(slices.Clone(left), i, i+1))
		}
	}
	permute(nil, [][]byte{create("a", ""), create("b", "a"), create("c", "b"), update("a", ""), update("b", ""), update("c", `,"error":"x"`)})
}

// ended is the create of a run that has ended, as Client.create_run sends it, or RunTree.post after RunTree.end.
func ended(kind, more string) []byte {
	const run = `{"post":[{"id":"a","trace_id":"a","name":"a","run_type":%q,"start_time":1798885138,"end_time":1798885139%s}]}`
	return fmt.Appendf(nil, run, kind, more)
}

const (
	// named is what RunTree.patch repeats, and Client.update_run need not.
	named = `,"name":"a","run_type":"llm","trace_id":"a","start_time":1798885138`
	reply = `,"outputs":{"usage_metadata":{"input_tokens":9,"output_tokens":2}}`
)

func TestAnUpdateChangesARunThatWasCreatedWithItsEnd(t *testing.T) {
	for _, created := range []string{"", `,"outputs":{"text":"so far"}`, `,"outputs":{"usage_metadata":{"input_tokens":1}}`} {
		for _, repeated := range []string{"", named} {
			first, second := ended("llm", created), update("a", repeated+reply+`,"error":"x"`)
			for _, order := range [][][]byte{{first, second}, {second, first}} {
				sent := mapping(t).Post(order...).Expire(span.WaitMoment, span.WaitMoment).Sent
				if len(sent) != 1 || sent[0].Status != span.StatusError || sent[0].End != 1798885140e9 || decodetest.Counted(sent) != "9/2" {
					t.Errorf("%s: %s with the tokens %s", order, decodetest.Tree(sent, label), decodetest.Counted(sent))
				}
			}
		}
	}
}

func TestARootLeavesAfterItsChildren(t *testing.T) {
	d := decodetest.New(t, Format).Post(create("a", ""), create("b", "a"), update("a", named), update("b", ""))
	wantTree(t, d.Expire(span.WaitMoment).Sent, "?b")
	wantTree(t, d.Expire(span.WaitMoment).Sent, "a(b)")
}

func TestAModelCallWithoutAResultWaitsLonger(t *testing.T) {
	d := mapping(t).Post(ended("llm", "")).Expire(span.WaitMoment, span.WaitMoment)
	wantTree(t, d.Post(update("a", reply)).Expire(span.WaitMoment, span.WaitMoment).Sent, "chat")
	if got := decodetest.Counted(d.Sent); got != "9/2" {
		t.Errorf("the tokens are %q", got)
	}
}

func TestWhatComesAfterARunHasLeft(t *testing.T) {
	for _, c := range []struct {
		first, late  []byte
		tree, tokens string
	}{
		{ended("llm", reply), update("a", named+reply), "chat", "9/2"},
		{ended("llm", reply), update("a", named+reply+`,"error":"x"`), "chat(chat!)", "9/2"},
		{ended("llm", `,"error":"x"`), update("a", `,"error":"x"`), "chat!", ""},
		{ended("llm", ""), update("a", reply), "chat(chat)", "9/2"},
		{ended("tool", ""), update("a", reply), "a", ""},
		{update("a", named), ended("llm", reply), "chat(chat)", "9/2"},
	} {
		d := mapping(t).Post(c.first).Expire(span.WaitMoment, span.WaitBatch)
		sent := d.Post(c.late, c.late).Finish()
		wantTree(t, sent, c.tree)
		if got := decodetest.Counted(sent); got != c.tokens || len(d.Rejected) > 0 {
			t.Errorf("%s: the tokens are %s, with %d rejections", c.late, got, len(d.Rejected))
		}
	}
}

// mapping returns a daemon that types model calls and reads their tokens, as the dialect does.
func mapping(t *testing.T) *decodetest.Daemon {
	d := decodetest.New(t, Format)
	d.Map = func(s *span.Span) {
		if s.Type == span.TypeLLM || s.Attrs.Str("langsmith.span.kind") != "llm" {
			return
		}
		var usage span.Usage
		decode.SetCount(&usage, span.Input, gjson.Get(s.Attrs.Str("langsmith.usage_metadata"), "input_tokens"))
		decode.SetCount(&usage, span.Output, gjson.Get(s.Attrs.Str("langsmith.usage_metadata"), "output_tokens"))
		s.Name, s.Type, s.Tokens = "chat", span.TypeLLM, decode.CallTokens(&usage, s.ID)
	}
	return d
}

func TestWhatNeverBecomesWhole(t *testing.T) {
	d := decodetest.New(t, Format).Post(create("a", ""), create("b", "a"), update("b", ""), update("lost", ""))
	wantTree(t, d.Expire(span.WaitHold).Sent, "?b")
	wantTree(t, d.Finish(), "a~(b)")
	if len(d.Rejected) != 1 {
		t.Errorf("the update without a create gave %d rejections", len(d.Rejected))
	}

	d = decodetest.New(t, Format).Post(update("a", `,"name":"a","run_type":"tool","trace_id":"a","start_time":1798885139`))
	wantTree(t, d.Expire(span.WaitBatch).Sent, "a")
	wantTree(t, d.Post(create("a", "")).Finish(), "a")
}

func TestBadRecordsFailAlone(t *testing.T) {
	part := func(name, content string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + content + "\r\n"
	}
	const whole = `{"name":"a","run_type":"llm","dotted_order":"1Za","start_time":1798885139,"end_time":1798885140}`
	body := part("post.x", "{") + part("other", "{}") + part("post.a", whole) + part("attachment.a.file", "\x00") +
		part("post.a.error", `"x"`) + part("feedback.f", "{}") + "--b--"
	d := decodetest.New(t, Format)
	if err := d.Try([]byte(body)); err != nil || len(d.Rejected) != 2 {
		t.Errorf("got %v and the rejections %v", err, d.Rejected)
	}
	wantTree(t, d.Finish(), "a!")
	if err := d.Try([]byte(`{"id":"a","name":"b"}`)); !errors.Is(err, decode.ErrOtherFormat) {
		t.Errorf("a foreign body gave %v", err)
	}
	var limit *decode.LimitError
	if err := d.Try([]byte(part("post.a", strings.Repeat("[", 100)) + "--b--")); !errors.As(err, &limit) {
		t.Errorf("a deep part gave %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	decodetest.Fuzz(f, Format, sample(f, "multipart")[:3000], decodetest.Lines(sample(f, "batch.jsonl"))[0],
		slices.Concat(create("a", "b"), create("b", "a"), update("a", `,"outputs":{"usage":{}}`)),
		[]byte("--b\nContent-Disposition:;name=patch.a\n\n{\"end_time\":1}\n--b\n;name=patch.a.extra\n\n{\"metadata\":{\"k\":1}}\n--b--"))
}

func BenchmarkDecode(b *testing.B) {
	for _, name := range []string{"multipart", "batch.jsonl"} {
		b.Run(name, func(b *testing.B) { decodetest.Benchmark(b, Format, sample(b, name)) })
	}
}
