package account

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tracefixd/span"
)

func spanAt(name string, id byte, start, end uint64) *span.Span {
	return &span.Span{TraceID: span.TraceID{1}, ID: span.ID{id}, Name: name, Start: start, End: end}
}

func takeAll(events Events) []*Trace {
	var book Book
	book.Read(events)
	return book.Take(func(*Trace) bool { return true })
}

func TestEveryFieldSurvives(t *testing.T) {
	s := spanAt("chat", 1, 10, 20)
	s.Parent, s.ParentElsewhere, s.Type, s.Status = span.ID{9}, true, span.TypeLLM, span.StatusError
	s.Dialect, s.Repairs, s.Stripped = "genai", span.RepairTime, []string{"input.value", "output.value"}
	edit := span.Edit{ID: span.ID{2}, Parent: span.ID{3}, Kept: span.KeptPinned, Repairs: span.RepairSharedID}
	edit.Counted.Set(span.Input, 5)
	edit.Inherited.Set(span.Input, 7)
	var events Events
	events.Received(s, "shop", Waiting, "errors")
	events.Decided(RefOf(s), Sent, 3, &edit, 1<<40)
	traces := takeAll(events)
	clear(events)

	want := []*Span{{
		ID: s.ID, Parent: s.Parent, ParentElsewhere: true, Name: "chat", Service: "shop", Dialect: "genai", Type: span.TypeLLM,
		Start: 10, End: 20, Failed: true, Repairs: span.RepairTime | span.RepairSharedID, Stripped: s.Stripped, Recalled: "errors",
		Fate: Sent, Rule: 3, Kept: span.KeptPinned, SentID: edit.ID, SentParent: edit.Parent, Usage: edit.Usage(), Position: 1 << 40,
	}}
	if diff := cmp.Diff(want, traces[0].Spans, cmpopts.IgnoreUnexported(Span{}), cmpopts.EquateComparable(span.Usage{})); diff != "" {
		t.Error(diff)
	}
}

// play reads steps such as "+a" (received), "?a" (parked), "!a" (recalled), "a>b" (mended) and "a=sent".
// A span is named by a letter for its id, and its end time is the name's length.
func play(t *testing.T, script string) (events Events) {
	t.Helper()
	named := func(name string) *span.Span { return spanAt(name, name[0], 1, uint64(len(name))) }
	fates := map[string]Fate{"sent": Sent, "spliced": Spliced, "duplicate": Duplicate, "merged": Merged}
	for step := range strings.FieldsSeq(script) {
		from, to, isMend := strings.Cut(step, ">")
		name, fate, isSettle := strings.Cut(step, "=")
		switch {
		case isMend:
			events.Mended(RefOf(named(from)), named(to))
		case isSettle:
			events.Decided(RefOf(named(name)), fates[fate], 0, &span.Edit{}, 0)
		case step[0] == '?':
			events.Received(named(step[1:]), "", Parked, "")
		case step[0] == '!':
			events.Received(named(step[1:]), "", Waiting, "errors")
		default:
			events.Received(named(step[1:]), "", Waiting, "")
		}
	}
	return events
}

func TestFates(t *testing.T) {
	for script, want := range map[string]string{
		"+a +b a=spliced":                                "a spliced, b waiting, unsettled",
		"+a +aa a=sent aa=sent":                          "a sent, aa sent",
		"+a a=sent +a a=duplicate":                       "a sent+1",
		"+a +a a=duplicate":                              "a waiting+1, unsettled",
		"+a +a a=duplicate a=sent":                       "a sent+1",
		"+a +a a=duplicate a=duplicate":                  "a duplicate+2",
		"b=sent b>c +a a=sent":                           "a sent",
		"+a +a a=merged a>a a=sent":                      "a sent+1",
		"?a":                                             "a parked",
		"?a !a a=sent":                                   "a sent",
		"+a a>a a=sent":                                  "a sent",
		"+a +b b=merged a>aa aa=sent":                    "aa sent, b merged",
		"+a +aa aa=merged a>aa aa=sent":                  "a merged, aa sent",
		"+a +aa a>aa aa=merged aa=sent":                  "a merged, aa sent",
		"+a +a a>b a=merged b=sent":                      "a merged, b sent",
		"+a +a a>b a>c b=sent c=spliced":                 "c spliced, b sent",
		"+a a>b b=sent +a a>b b=duplicate":               "b sent+1",
		"+a a>b b=sent +a a>c c=spliced":                 "b sent, c spliced",
		"+a +b a>c b>c c=duplicate c=sent":               "c sent, b duplicate+1",
		"+a +b a>c b>a c=sent a=spliced":                 "c sent, a spliced",
		"+a +aa a>aa aa=merged aa=sent +aa aa=duplicate": "a merged, aa sent+1",
	} {
		trace := takeAll(play(t, script))[0]
		var got []string
		for _, s := range trace.Spans {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %s+%d", s.Name, s.Fate, s.Copies+s.MergedCopies), "+0"))
		}
		if !trace.IsDecided() {
			got = append(got, "unsettled")
		}
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func numbered(trace int) *span.Span {
	return &span.Span{TraceID: span.DeriveTraceID(fmt.Sprint(trace)), ID: span.ID{1}, Name: fmt.Sprint(trace)}
}

func names(traces []*Trace) (all []string) {
	for _, t := range traces {
		all = append(all, t.Spans[0].Name)
	}
	return all
}

func TestTakeGivesSelectedTracesOnceByLastEvent(t *testing.T) {
	var events Events
	for trace := range 3 {
		events.Received(numbered(trace), "", Waiting, "")
	}
	for _, trace := range []int{2, 7, 0} {
		events.Decided(RefOf(numbered(trace)), Spliced, 1, nil, 0)
	}
	var book Book
	book.Read(events)
	decided, rest := names(book.Take((*Trace).IsDecided)), names(book.Take(func(*Trace) bool { return true }))
	if got := fmt.Sprint(decided, rest); got != "[2 0] [1]" {
		t.Errorf("took %s", got)
	}
}

func TestHistoryForgetsTheOldest(t *testing.T) {
	const size, traces = 4 * chunkSize, 20_000
	for _, batch := range []int{1, 100, traces} {
		history := NewHistory(size)
		var events Events
		for trace := range traces {
			if events.Received(numbered(trace), "", SampledOut, ""); (trace+1)%batch == 0 {
				history.Write(events)
				events = events[:0]
			}
		}
		held := 0
		for _, chunk := range history.chunks {
			held += cap(chunk)
		}
		if held != size || history.Trace(numbered(0).TraceID) != nil {
			t.Errorf("in batches of %d: holds %d bytes, or the first trace", batch, held)
		}
		recent := names(history.Recent(traces))
		for i, name := range recent {
			if name != fmt.Sprint(traces-1-i) {
				t.Fatalf("in batches of %d: recent trace %d is %s", batch, i, name)
			}
		}
		if len(recent) < 3000 || len(history.Recent(5)) != 5 || history.Trace(numbered(traces-3000).TraceID) == nil {
			t.Errorf("in batches of %d: %d traces are remembered", batch, len(recent))
		}
	}
}

func TestLongTextsAreCutBetweenCharacters(t *testing.T) {
	s := spanAt(strings.Repeat("語", 100_000), 1, 1, 2)
	for range 1000 {
		s.Stripped = append(s.Stripped, s.Name)
	}
	var events Events
	events.Received(s, s.Name, Waiting, "")
	history := NewHistory(0)
	history.Write(events)
	if name := history.Trace(s.TraceID).Spans[0].Name; name != strings.Repeat("語", 66)+"…" || !utf8.ValidString(name) {
		t.Errorf("name %q", name)
	}
}

func TestHistoryIsReadWhileItIsWritten(t *testing.T) {
	history := NewHistory(0)
	var group sync.WaitGroup
	for writer := range 4 {
		group.Go(func() {
			for i := range 200 {
				var events Events
				s := numbered(writer*1000 + i)
				events.Received(s, "", Waiting, "")
				history.Write(events)
				if history.Trace(s.TraceID) == nil || len(history.Recent(1)) != 1 {
					t.Errorf("trace %s is missing", s.Name)
				}
			}
		})
	}
	group.Wait()
}

func BenchmarkRecordASpan(b *testing.B) {
	history, s, edit := NewHistory(4<<20), spanAt("chat gpt-4o-mini", 1, 1, 2), span.Edit{}
	s.Stripped = []string{"input.value", "output.value"}
	var events Events
	for i := 0; b.Loop(); i++ {
		events.Received(s, "support-agent", Waiting, "")
		if events.Decided(RefOf(s), Sent, 0, &edit, 1); i%100 == 0 {
			history.Write(events)
			events = events[:0]
		}
	}
}
