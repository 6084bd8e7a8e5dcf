package account

import (
	"fmt"
	"strings"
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
	book.Read([]Entry{{Events: events}})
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
	events.Received(&Arrival{Span: s, Service: "shop", Rules: [2]EncodedRule{Rule{1, "keep"}.Encode(), Rule{3, "splice"}.Encode()}}, Waiting, "errors")
	events.Decided(RefOf(s), Sent, 3, &edit)
	traces := takeAll(events)
	clear(events)

	want := []*Span{{
		ID: s.ID, Parent: s.Parent, ParentElsewhere: true, Name: "chat", Service: "shop", Dialect: "genai", Type: span.TypeLLM,
		Start: 10, End: 20, Failed: true, Repairs: span.RepairTime | span.RepairSharedID, Stripped: s.Stripped, Recalled: "errors",
		Fate: Sent, Rule: Rule{3, "splice"}, Kept: span.KeptPinned, SentID: edit.ID, SentParent: edit.Parent, Usage: edit.Usage(),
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
			events.Mended(RefOf(named(from)), &Arrival{Span: named(to)})
		case isSettle:
			events.Decided(RefOf(named(name)), fates[fate], 0, &span.Edit{})
		case step[0] == '?':
			events.Received(&Arrival{Span: named(step[1:])}, Parked, "")
		case step[0] == '!':
			events.Received(&Arrival{Span: named(step[1:])}, Waiting, "errors")
		default:
			events.Received(&Arrival{Span: named(step[1:])}, Waiting, "")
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

func TestTakeGivesSelectedTracesOnceByLastEvent(t *testing.T) {
	var book Book
	for _, step := range []string{"0 +a", "1 +b", "2 +c", "2 c=spliced", "7 d=spliced", "0 a=spliced"} {
		book.Read([]Entry{{ID: span.TraceID{step[0]}, Events: play(t, step[1:])}})
	}
	var got []string
	for _, trace := range append(book.Take((*Trace).IsDecided), book.Take(func(*Trace) bool { return true })...) {
		got = append(got, trace.Spans[0].Name)
	}
	if fmt.Sprint(got) != "[c a b]" {
		t.Errorf("took %s", got)
	}
}

func TestReconcileSaysWhatNoEventDoes(t *testing.T) {
	for want, held := range map[string]Held{
		"[parked parked waiting] 0":                {Parked: 2, Waiting: 1},
		"[sampled out parked waiting] 4":           {Parked: 1, Waiting: 1, Received: 4},
		"[sampled out sampled out fate unknown] 0": {},
	} {
		trace := takeAll(play(t, "?a ?b +c"))[0]
		trace.Reconcile(held)
		if got := fmt.Sprint([...]Fate{trace.Spans[0].Fate, trace.Spans[1].Fate, trace.Spans[2].Fate}, trace.Forgotten); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLongTextsAreCutBetweenCharacters(t *testing.T) {
	var events Events
	events.Received(&Arrival{Span: spanAt(strings.Repeat("語", 100_000), 1, 1, 2)}, Waiting, "")
	if name := takeAll(events)[0].Spans[0].Name; name != strings.Repeat("語", 66)+"…" || !utf8.ValidString(name) {
		t.Errorf("name %q", name)
	}
}
