package report

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/mattn/go-runewidth"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/semconv/content"
	"tracefixd/span"
)

func id(n int) span.ID { return span.ID{5: byte(n >> 16), byte(n >> 8), byte(n)} }

// sent returns a span that was sent as it came. Times are in milliseconds.
func sent(name string, self, parent int, start, end uint64) *account.Span {
	const epoch, milli = 1_800_000_000_000, uint64(time.Millisecond)
	return &account.Span{
		Name: name, Service: "shop", ID: id(self), Parent: id(parent), SentID: id(self), SentParent: id(parent),
		Start: (epoch + start) * milli, End: (epoch + end) * milli, Fate: account.Sent,
	}
}

func traceOf(spans ...*account.Span) *account.Trace {
	return &account.Trace{ID: span.TraceID{15: 1}, Spans: spans}
}

func run() *account.Trace {
	agent, step, chat := sent("invoke_agent planner", 1, 0, 0, 1000), sent("turn", 2, 1, 0, 900), sent("chat gpt-4o", 3, 2, 0, 500)
	post, tool := sent("POST", 4, 3, 100, 400), sent("execute_tool 検索", 5, 2, 500, 900)
	agent.Type, agent.Rule, agent.Kept = span.TypeAgent, account.Rule{Number: 2}, span.KeptRoot
	step.Type, step.Fate, step.Rule = span.TypeStep, account.Spliced, account.Rule{Number: 1, Text: "splice type=step"}
	post.Type, post.Fate, post.Rule, post.Copies = span.TypeHTTP, account.Pruned, account.Rule{Number: 3}, 2
	chat.Type, chat.SentParent, chat.Repairs = span.TypeLLM, agent.ID, span.RepairID|span.RepairTime
	chat.Stripped = []string{"input.value", "llm.messages.0.role", "llm.messages.1.role", "input.value"}
	chat.Usage.Set(span.Input, 970)
	chat.Usage.Set(span.Output, 0)
	tool.Type, tool.SentParent, tool.Failed = span.TypeTool, agent.ID, true
	return traceOf(post, tool, chat, step, agent)
}

func printed(t *testing.T, p Printer, trace *account.Trace) string {
	t.Helper()
	var out strings.Builder
	p.Out = &out
	if err := p.Trace(trace); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTree(t *testing.T) {
	want := `trace 00000000000000000000000000000001  shop  3 spans  1s  tokens 970 in, 0 out  1 failed
invoke_agent planner  agent    ━━━━━━━━━━━━━━━━━━━━━━━━━━━━      1s
├─ chat gpt-4o        llm      ━━━━━━━━━━━━━━··············   500ms  970 in  0 out
└─ execute_tool 検索  tool     ··············━━━━━━━━━━━···   400ms                 failed

`
	if diff := cmp.Diff(want, printed(t, Printer{Width: 90}, run())); diff != "" {
		t.Error(diff)
	}
}

func TestExplain(t *testing.T) {
	want := `trace 00000000000000000000000000000001  shop  5 spans  1s  tokens 970 in, 0 out  1 failed
as received: 3 sent, 1 spliced, 1 pruned, 2 duplicate
invoke_agent planner     agent    ━━━━━━━━━━━━━━━━━━━━━━━━━      1s
│  kept against rule 2: it is a root that has, or may get, several children
└─ turn                  step     ───────────────────────··   900ms
   │  spliced by rule 1
   ├─ chat gpt-4o        llm      ━━━━━━━━━━━━━············   500ms  970 in  0 out
   │  │  repaired: id, time
   │  │  stripped: input.value, llm.messages.*
   │  └─ POST            http     ···───────···············   300ms
   │        pruned by rule 3  2 duplicates dropped
   └─ execute_tool 検索  tool     ·············━━━━━━━━━━··   400ms                 failed
rule 1: splice type=step

as sent: 3 spans
invoke_agent planner  agent    ━━━━━━━━━━━━━━━━━━━━━━━━━━━━      1s
├─ chat gpt-4o        llm      ━━━━━━━━━━━━━━··············   500ms  970 in  0 out
└─ execute_tool 検索  tool     ··············━━━━━━━━━━━···   400ms                 failed

`
	if diff := cmp.Diff(want, printed(t, Printer{Width: 90, Explain: true}, run())); diff != "" {
		t.Error(diff)
	}
}

func TestColorAddsNothingElse(t *testing.T) {
	colored, bare := printed(t, Printer{Color: true, Explain: true}, run()), printed(t, Printer{Explain: true}, run())
	if colored == bare || regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(colored, "") != bare {
		t.Errorf("with color:\n%s", colored)
	}
}

func TestUnsentTraceIsOnlyExplained(t *testing.T) {
	for fate, want := range map[account.Fate]string{
		account.Waiting: "waiting: in case more", account.SampledOut: "sampled out", account.Parked: "parked: unsampled",
		account.Merged: "merged: into", account.Duplicate: "duplicate: of a span",
	} {
		s := sent("a", 1, 0, 0, 1)
		s.Fate, s.Recalled = fate, "errors"
		quiet, explained := printed(t, Printer{}, traceOf(s)), printed(t, Printer{Explain: true}, traceOf(s))
		if quiet != "" || !strings.Contains(explained, want) || !strings.Contains(explained, "sampler.keep.errors") || !strings.Contains(explained, "as sent: 0 spans") {
			t.Errorf("%s: printed %q and %q", fate, quiet, explained)
		}
	}
}

func TestShapes(t *testing.T) {
	remote := sent("a", 1, 9, 0, 1)
	remote.ParentElsewhere = true
	for want, spans := range map[string][]*account.Span{
		"a .c ..d .b":      {sent("b", 2, 1, 5, 6), sent("d", 4, 3, 2, 3), sent("c", 3, 1, 1, 4), sent("a", 1, 0, 0, 9)},
		"a b[orphan] .c":   {sent("a", 1, 0, 0, 1), sent("b", 2, 9, 1, 2), sent("c", 3, 2, 1, 2)},
		"a[remote parent]": {remote},
		"a[loop]":          {sent("a", 1, 1, 0, 1)},
		"c[loop] .b ..a":   {sent("a", 1, 2, 0, 1), sent("b", 2, 3, 0, 1), sent("c", 3, 2, 0, 1)},
		"a .twin .child":   {sent("a", 1, 0, 0, 9), sent("twin", 1, 1, 1, 2), sent("child", 2, 1, 3, 4)},
		"noID notItsChild": {sent("noID", 0, 0, 0, 1), sent("notItsChild", 1, 0, 1, 2)},
	} {
		var got []string
		for _, r := range Before(traceOf(spans...)).Rows {
			got = append(got, strings.Repeat(".", r.Depth)+r.Name)
			for _, mark := range r.Marks() {
				got[len(got)-1] += "[" + mark.Label + "]"
			}
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnyLinksAndTimesGiveEachSpanOneRow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	times := []uint64{0, 1, 2, 1e18, math.MaxInt64, math.MaxUint64}
	for range 2000 {
		trace := traceOf()
		for range 1 + random.IntN(12) {
			s := sent("s", random.IntN(10), random.IntN(12), 0, 0)
			s.Start, s.End = times[random.IntN(len(times))], times[random.IntN(len(times))]
			trace.Spans = append(trace.Spans, s)
		}
		seen, path := map[*account.Span]bool{}, []span.ID{}
		rows := Before(trace).Rows
		for _, r := range rows {
			if r.Depth > len(path) || r.Depth > 0 && path[r.Depth-1] != r.Parent || r.Left < 0 || r.Width < 0 || r.Left+r.Width > 1.0001 {
				t.Fatalf("row %+v under %v", r, path)
			}
			seen[r.Span], path = true, append(path[:r.Depth], r.ID)
		}
		if len(rows) != len(trace.Spans) || len(seen) != len(rows) {
			t.Fatalf("%d spans gave %d rows", len(trace.Spans), len(rows))
		}
		printed(t, Printer{Width: random.IntN(120), Explain: true}, trace)
	}
}

func TestHugeTraces(t *testing.T) {
	const size = 100_000
	for shape, parentOf := range map[string]func(int) int{
		"chain": func(n int) int { return n - 1 },
		"ring":  func(n int) int { return n%size + 1 },
		"fan":   func(n int) int { return min(n-1, 1) },
	} {
		trace := traceOf()
		for n := size; n > 0; n-- {
			trace.Spans = append(trace.Spans, sent("link", n, parentOf(n), uint64(n), size))
		}
		out := printed(t, Printer{Width: 120}, trace)
		if rows := strings.Count(out, "link"); rows != size || len(out) > 300*size || strings.Contains(out, "depth 99999") == (shape == "fan") {
			t.Errorf("%s: %d rows in %d bytes", shape, rows, len(out))
		}
	}
}

func TestColumnsAlignAndFit(t *testing.T) {
	trace := run()
	for i, name := range []string{"日本語のスパン", "e\u0301e\u0301", "👩‍💻 🇯🇵", strings.Repeat("長", 90), "x" + strings.Repeat("長", 90), "\t\x1b"} {
		trace.Spans = append(trace.Spans, sent(name, 10+i, 1, 0, 1000))
	}
	for _, width := range []int{72, 80, 133} {
		starts := map[int]bool{}
		for line := range strings.Lines(printed(t, Printer{Width: width, Explain: true}, trace)) {
			if runewidth.StringWidth(line) > width {
				t.Errorf("wider than %d: %s", width, line)
			}
			if at := strings.LastIndexAny(line, "·━"); at >= 0 {
				starts[runewidth.StringWidth(line[:at])] = true
			}
		}
		if len(starts) > 2 { // one for each of the two trees
			t.Errorf("at width %d, bars end in columns %v", width, starts)
		}
	}
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"plain <b> \"é\" 語 \\ 👩‍💻 \uFFFD":  "plain <b> \"é\" 語 \\ 👩‍💻 \uFFFD",
		"\x1b[2Ja\r\n\t\x00\x7f":           `\x1b[2Ja\r\n\t\x00\x7f`,
		"a\u009b\u202e\u2066\u2028\u200bb": `a\u009b\u202e\u2066\u2028\u200bb`,
		"\xff\xe8\xaaz":                    `\xff\xe8\xaaz`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestUsersTextCannotSteerTheTerminal(t *testing.T) {
	const text = "\x1b]0;x\a\u202e\xff"
	s := sent(text, 1, 0, 0, 1)
	s.Service, s.Stripped, s.Recalled, s.Fate, s.Rule = text, []string{text}, text, account.Spliced, account.Rule{Number: 1, Text: text}
	var out strings.Builder
	p := Printer{Out: &out, Width: 200, Explain: true}
	err := errors.Join(p.Trace(traceOf(s)), p.Totals(&metrics.Snapshot{Rules: []metrics.Rule{{Text: text}}, Rejections: map[string]int64{text: 1}}))
	if got := out.String(); err != nil || strings.Count(got, `\x1b]0;x\a\u202e\xff`) != 7 || strings.ContainsAny(got, "\x1b\a\u202e") {
		t.Errorf("%v: %q", err, got)
	}
}

func TestDuration(t *testing.T) {
	for length, want := range map[time.Duration]string{
		0: "0s", 999: "999ns", 1234: "1.23µs", 45_678_900: "45.7ms", 999_999_999: "1s", 12340 * time.Millisecond: "12.3s",
		123 * time.Second: "2m03s", 62 * time.Minute: "1h02m", 50 * time.Hour: "2d02h", math.MaxInt64: "106751d",
	} {
		if got := Duration(uint64(length)); got != want {
			t.Errorf("%d: got %s, want %s", length, got, want)
		}
	}
}

func TestTotals(t *testing.T) {
	busy := metrics.Snapshot{
		Received: map[metrics.Source]int64{{Format: "otlp"}: 20, {Format: "funkai"}: 1}, Forwarded: 10, RepairedSpans: 2,
		Rules: []metrics.Rule{{Text: "splice type=http", Hits: 4}, {Text: "prune name=x"}, {Spliced: 1}}, Rejections: map[string]int64{"no_id": 1},
	}
	busy.Dropped[metrics.Spliced], busy.Dropped[metrics.Rejected], busy.Dropped[metrics.SampledOut], busy.Waiting[metrics.Parked] = 4, 1, 5, 1
	const line = "spans: 21 in, 10 out, 4 spliced, 2 repaired, 1 rejected, 5 sampled out, 1 parked\n"
	for _, c := range []struct {
		snapshot *metrics.Snapshot
		explain  bool
		want     string
	}{
		{&metrics.Snapshot{}, false, "spans: 0 in, 0 out, 0 spliced, 0 repaired, 0 rejected\n"},
		{&busy, false, line},
		{&busy, true, line + "rule 1: 4 hits  splice type=http\nrule 2: 0 hits  prune name=x\nrejected: 1 no_id\n"},
		{&metrics.Snapshot{StrippedKeys: []content.StrippedKey{{Glob: "turns.*.text", Count: 2}, {Count: 1}}}, true,
			"spans: 0 in, 0 out, 0 spliced, 0 repaired, 0 rejected\nstripped by shape: to keep a key, masked, add its line under semconv\n" +
				"  turns.*.text: 2 values  keep: [\"turns.*.text\"]\n  other keys: 1 value\n"},
	} {
		var out strings.Builder
		if err := (&Printer{Out: &out, Explain: c.explain}).Totals(c.snapshot); err != nil || out.String() != c.want {
			t.Errorf("%v: got %q, want %q", err, out.String(), c.want)
		}
	}
}

func TestWriteErrorsAreReturned(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	p := Printer{Out: writer}
	if onTrace, onTotals := p.Trace(run()), p.Totals(&metrics.Snapshot{}); !errors.Is(onTrace, io.ErrClosedPipe) || !errors.Is(onTotals, io.ErrClosedPipe) {
		t.Errorf("got %v and %v", onTrace, onTotals)
	}
}

func BenchmarkTrace(b *testing.B) {
	for _, explain := range []bool{false, true} {
		b.Run(fmt.Sprint("explain=", explain), func(b *testing.B) {
			p, trace := Printer{Out: io.Discard, Explain: explain}, run()
			b.ReportAllocs()
			for b.Loop() {
				_ = p.Trace(trace)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(trace.Spans)), "ns/span")
		})
	}
}
