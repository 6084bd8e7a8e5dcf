package langsmith

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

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
		"as sent": body, "saved with LF": bytes.ReplaceAll(body, []byte("\r\n"), []byte("\n")), "twice": slices.Concat(body, body),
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
			d := decodetest.New(t, Format).Post(done...)
			wantTree(t, d.Sent, "a(b(c!))")
			wantTree(t, d.Post(done...).Finish(), "a(b(c!))") // repeats add nothing
		}
		for i := range left {
			permute(append(slices.Clone(done), left[i]), slices.Delete(slices.Clone(left), i, i+1))
		}
	}
	permute(nil, [][]byte{create("a", ""), create("b", "a"), create("c", "b"), update("a", ""), update("b", ""), update("c", `,"error":"x"`)})
}

func TestWhatNeverBecomesWhole(t *testing.T) {
	d := decodetest.New(t, Format).Post(create("a", ""), create("b", "a"), update("b", ""), update("lost", ""))
	wantTree(t, d.Expire(span.WaitHold).Sent, "?b")
	wantTree(t, d.Finish(), "a~(b)")
	if len(d.Rejected) != 1 {
		t.Errorf("the update without a create gave %d rejections", len(d.Rejected))
	}

	d = decodetest.New(t, Format).Post(update("a", `,"name":"a","run_type":"tool","trace_id":"a","start_time":1798885139`))
	wantTree(t, d.Expire(span.WaitMoment).Sent, "a")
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
	wantTree(t, d.Sent, "a!")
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
		[]byte("--b\n name=patch.a\n\n{\"end_time\":1}\n--b\n name=patch.a.extra\n\n{\"metadata\":{\"k\":1}}\n--b--"))
}

func BenchmarkDecode(b *testing.B) {
	for _, name := range []string{"multipart", "batch.jsonl"} {
		b.Run(name, func(b *testing.B) { decodetest.Benchmark(b, Format, sample(b, name)) })
	}
}
