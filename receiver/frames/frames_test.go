package frames

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

func sample(t testing.TB, name string) []byte {
	return decodetest.Read(t, "../../testdata/producers/activity-frames/"+name+".ndjson")
}

func label(s *span.Span) string {
	if s.Attrs.Get("tracefix.unfinished") != nil {
		return s.Attrs.Str("activity.op") + "~"
	}
	return fmt.Sprintf("%s:%s%s", s.Attrs.Str("activity.op"), time.Duration(s.End-s.Start), decodetest.Failed(s))
}

func want(t *testing.T, spans []*span.Span, tree string) {
	t.Helper()
	if got := decodetest.Tree(spans, label); got != tree || len(decodetest.Distinct(spans)) != len(spans) {
		t.Fatalf("got %d spans %s, want %s", len(spans), got, tree)
	}
}

var scenarios = []struct{ name, tree string }{
	{"01-sequential", "package.list:12ms package.get:31ms"},
	{"02-parallel-error", "note.search:240ms note.read:18ms! package.list:75ms"},
	{"03-messy-delivery", "mail.list:40ms mail.send~ | event.list:22ms event.add:55ms"},
}

func TestScenariosInAnyOrderAndRepeated(t *testing.T) {
	for _, c := range scenarios {
		for _, missing := range []string{"nothing", "parentSpanId", "(parentS|s)panId", "toolCallId", "traceId", "requestId"} {
			t.Run(c.name+" without "+missing, func(t *testing.T) {
				body := regexp.MustCompile(`,"`+missing+`":"[^"]*"`).ReplaceAll(sample(t, c.name), nil)
				want(t, decodetest.New(t, Format).Post(body).Finish(), c.tree)
				lines, random := slices.Repeat(decodetest.Lines(body), 2), rand.New(rand.NewPCG(1, 2))
				for range 50 {
					random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
					want(t, decodetest.New(t, Format).Post(lines...).Finish(), c.tree)
				}
			})
		}
	}
}

func TestWaits(t *testing.T) {
	lines := decodetest.Lines(sample(t, "01-sequential"))
	call, result := lines[0], lines[1]

	slow := decodetest.New(t, Format).Post(call).Expire(span.WaitHold)
	want(t, slow.Sent, "")
	want(t, slow.Post(result).Sent, "package.list:12ms")
	want(t, slow.Post(result).Expire(span.WaitHold).Post(call).Finish(), "package.list:12ms")
	if s := slow.Sent[0]; s.ID.String() != "0c5c7fd0a6a3a450" || !s.Parent.IsZero() || s.Start != 1798869000000e6 || s.Repairs != 0 ||
		s.Name != "execute_tool system.registry/package.list" || s.Attrs.Str("gen_ai.tool.call.arguments") == "" || s.Attrs.Str("gen_ai.tool.call.result") == "" {
		t.Errorf("the joined span is %+v", s)
	}

	lost := decodetest.New(t, Format).Post(result).Expire(span.WaitHold)
	want(t, lost.Sent, "package.list:12ms")
	want(t, lost.Post(call, result).Finish(), "package.list:12ms")
	if lost.Sent[0].Repairs != span.RepairTime {
		t.Errorf("a result alone has repairs %v", lost.Sent[0].Repairs.Names())
	}
}

func TestPairing(t *testing.T) {
	body := string(sample(t, "01-sequential"))
	reused := strings.ReplaceAll(body, "tc-2", "tc-1")
	for name, c := range map[string]struct{ body, tree string }{
		"a reused toolCallId":           {reused, scenarios[0].tree},
		"reused, and no parentSpanId":   {strings.ReplaceAll(reused, "parentSpanId", "x"), scenarios[0].tree},
		"no toolCallId on a result":     {strings.Replace(body, `"director"]},"toolCallId":"tc-1"`, `"director"]}`, 1), scenarios[0].tree},
		"no durationMs":                 {strings.ReplaceAll(body, "durationMs", "x"), "package.list:13ms package.get:32ms"},
		"durationMs as text or inexact": {strings.NewReplacer(`Ms":12`, `Ms":"12"`, `Ms":31`, `Ms":0.5`).Replace(body), "package.list:12ms package.get:500µs"},
	} {
		t.Run(name, func(t *testing.T) { want(t, decodetest.New(t, Format).Post([]byte(c.body)).Finish(), c.tree) })
	}
}

func TestContentEventsAreMerged(t *testing.T) {
	d := decodetest.New(t, Format)
	d.Map = func(s *span.Span) {
		last := len(s.Attrs) - 1
		s.Events, s.Attrs = append(s.Events, span.Event{Time: s.Start, Name: "details", Attrs: s.Attrs[last:]}), s.Attrs[:last]
	}
	events := d.Post(sample(t, "01-sequential")).Finish()[0].Events
	if len(events) != 1 || events[0].Attrs.Str("gen_ai.tool.call.arguments") == "" || events[0].Attrs.Str("gen_ai.tool.call.result") == "" {
		t.Errorf("events %+v", events)
	}
}

func TestStrippedSizesAreSummed(t *testing.T) {
	d := decodetest.New(t, Format)
	d.Map = func(s *span.Span) { s.Attrs.Add("tracefix.stripped.count", span.Int(1)) }
	if n := d.Post(sample(t, "01-sequential")).Finish()[0].Attrs.Get("tracefix.stripped.count").Int(); n != 2 {
		t.Errorf("%d stripped", n)
	}
}

func TestBadFramesFailAlone(t *testing.T) {
	d := decodetest.New(t, Format)
	err := d.Try(append([]byte(`{"kind":"agent.turn","requestId":"r","ts":1}
		{"kind":"tool.call","requestId":"r","ts":"soon"} {"kind":"tool.call","ts":1} {"kind":"tool.result","phase":"progress"} 7 `), sample(t, "01-sequential")...))
	if want(t, d.Finish(), scenarios[0].tree); err != nil || len(d.Rejected) != 5 {
		t.Errorf("error %v, rejected %v", err, d.Rejected)
	}
	if err := d.Try(sample(t, "../funkai/01-pipeline.hooks")); !errors.Is(err, decode.ErrOtherFormat) {
		t.Errorf("another format: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	decodetest.Fuzz(f, Format, sample(f, scenarios[0].name), sample(f, scenarios[1].name), sample(f, scenarios[2].name),
		bytes.ReplaceAll(sample(f, scenarios[2].name), []byte("panId"), nil))
}

func BenchmarkDecode(b *testing.B) {
	decodetest.Benchmark(b, Format, bytes.Repeat(sample(b, "02-parallel-error"), 20))
}

func TestALateResultIsTheEndOfItsCall(t *testing.T) {
	const frame = `{"kind":"tool.%s","phase":%q,"requestId":"r","ts":1798868800000,"%s":"s","data":{"toolCallId":"c"}}`
	call, result := fmt.Appendf(nil, frame, "call", "start", "spanId"), fmt.Appendf(nil, frame, "result", "error", "parentSpanId")
	sent := decodetest.New(t, Format).Post(call).Flush().Post(result, result).Finish()
	if len(sent) != 2 || sent[1].ID != sent[0].ID || sent[1].End == sent[0].End || sent[1].Status != span.StatusError {
		t.Errorf("got %s", decodetest.Tree(sent, decodetest.ByType))
	}
}
