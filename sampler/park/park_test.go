package park_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"tracefixd/sampler"
	"tracefixd/sampler/park"
	"tracefixd/setting"
	"tracefixd/span"
	"tracefixd/store"
)

// The window, crashes and the reasons to keep are tested through the pipeline.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) (lot *park.Lot, closeLot func()) {
	t.Helper()
	s, err := store.Open(store.Config{Dir: dir, MaxSize: 64 * setting.MiB}, zerolog.Nop())
	check(t, err)
	lot, err = park.Open(s)
	check(t, err)
	lot.SetKeep(sampler.Keep{Errors: true, Window: time.Hour})
	check(t, lot.Recover(func(*span.Span) {}, func() {}))
	return lot, func() { check(t, errors.Join(lot.Close(), s.Close())) }
}

func add(lot *park.Lot, run int, name string) {
	s := span.Span{TraceID: span.DeriveTraceID(fmt.Sprint(run)), Name: name, Start: 1, End: 2}
	if name == "failed" {
		s.Status = span.StatusError
	}
	packed := span.Packed{Origin: span.NewOrigin("service", "").Pack(), Body: string(s.Append(nil))}
	lot.Add(&park.Span{TraceID: s.TraceID, Start: s.Start, End: s.End, Failed: name == "failed", Memo: name == "memo", Packed: packed})
}

// recall returns the names of the spans of one recall.
func recall(t *testing.T, lot *park.Lot) (names []string) {
	t.Helper()
	lot.Commit()
	wanted := lot.Wanted()
	if wanted == nil {
		return nil
	}
	check(t, lot.Fetch(t.Context(), wanted))
	lot.Take(wanted)
	lot.Finish(wanted)
	lot.Commit()
	var unpacker span.Unpacker
	for _, run := range wanted.Runs {
		for _, packed := range run.Spans {
			var s span.Span
			check(t, unpacker.Unpack(packed, &s))
			names = append(names, s.Name)
		}
	}
	return names
}

func TestEachSpanIsRecalledOnceAndInOrder(t *testing.T) {
	dir := t.TempDir()
	for _, step := range []struct {
		names  []string
		want   string
		parked int64
	}{
		{[]string{"a", "memo", "b"}, "[]", 5},
		{[]string{"failed", "c"}, "[a memo b failed c]", 5},
		{nil, "[]", 5},
		{[]string{"later"}, "[later]", 6},
	} {
		lot, closeLot := open(t, dir)
		for _, name := range step.names {
			add(lot, 1, name)
			add(lot, 2, "other")
			check(t, lot.Wait(t.Context(), lot.Commit()))
		}
		if got := fmt.Sprint(recall(t, lot)); got != step.want || lot.Parked() != step.parked {
			t.Errorf("%+v: recalled %s, and %d are parked", step, got, lot.Parked())
		}
		closeLot()
	}
}

func TestABurstOfFailuresIsRecalledInSteps(t *testing.T) {
	const runs = 50_000
	lot, closeLot := open(t, t.TempDir())
	defer closeLot()
	for run := range runs {
		add(lot, run, "failed")
	}
	total := 0
	for names := recall(t, lot); names != nil; names = recall(t, lot) {
		if total += len(names); len(names) > runs/2 {
			t.Errorf("%d spans at once", len(names))
		}
	}
	if total != runs || lot.Parked() != 0 {
		t.Errorf("%d were recalled, and %d are parked", total, lot.Parked())
	}
}
