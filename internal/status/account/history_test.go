package account

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"tracefixd/setting"
	"tracefixd/span"
	"tracefixd/store"
)

// shelf is a store, and the History that is open on it.
type shelf struct {
	*History
	disk *store.Store
	size int64
}

func newShelf(t testing.TB, size int64) *shelf {
	s := &shelf{disk: store.Temporary(setting.GiB, zerolog.Nop()), size: size}
	s.reopen()
	t.Cleanup(func() {
		s.Close()
		_ = s.disk.Close()
	})
	return s
}

// reopen leaves the old History as a killed process would.
func (s *shelf) reopen() { s.History = OpenHistory(s.disk, s.size, time.Hour) }

func idOf(run int) span.TraceID { return span.DeriveTraceID(fmt.Sprint(run)) }

// add gives a run its span with the given number, from 1.
func (s *shelf) add(run, number int, state State) {
	entry := Entry{ID: idOf(run), Run: &Run{ID: idOf(run), Start: uint64(run + 1), State: state, Conversation: fmt.Sprint("conversation-", run/3)}}
	entry.Run.Title, entry.Run.Service, entry.Run.Received = fmt.Sprint(run), "support-agent", int64(number)
	entry.Run.Input, entry.Run.Output, entry.Run.Cost = 2700, 120, 1e9
	entry.Events.Received(&Arrival{Span: spanAt("chat gpt-4o-mini", 1, uint64(number), 9)}, Waiting, "")
	s.Write([]Entry{entry})
}

func byStart(r *Run) (uint64, bool) { return r.Start, true }

func titles(list Listing) (all []string) {
	for _, run := range list.Runs {
		all = append(all, run.Title)
	}
	return all
}

func TestHistoryForgetsTheOldestWithinItsSize(t *testing.T) {
	const size, runs = 1 << 20, 20_000
	s := newShelf(t, size)
	for run := range runs {
		s.add(run, 1, HasAI)
		s.add(runs+run, 1, 0)
	}
	s.Flush()
	var onDisk int64
	_ = filepath.Walk(s.disk.Path("history"), func(_ string, info fs.FileInfo, _ error) error {
		if !info.IsDir() {
			onDisk += info.Size()
		}
		return nil
	})
	counted := s.disk.RingsSize()
	s.reopen()
	list := s.List(Query{Key: byStart, Limit: 2})
	if onDisk > size || onDisk < size/2 || onDisk != counted || list.Total < 1000 || fmt.Sprint(titles(list)) != "[19999 19998]" {
		t.Errorf("%d runs in %d bytes, or %d: %s", list.Total, onDisk, counted, titles(list))
	}
	if s.Trace(idOf(0)) != nil || s.Trace(idOf(runs - 1000)).Runs[0].Input != 2700 || len(s.Trace(idOf(2*runs-1)).Spans) != 1 {
		t.Error("the first run is remembered, or a late one is not")
	}
}

func TestNeitherOtherTracesNorALongRunPushRunsOut(t *testing.T) {
	s := newShelf(t, 1<<20)
	s.add(0, 1, HasAI)
	s.add(1, 1, HasAI|Open)
	for i := range 20_000 {
		s.add(10+i, 1, 0)
	}
	if trace := s.Trace(idOf(0)); len(trace.Spans) != 1 || trace.Forgotten != 0 {
		t.Errorf("the run is not whole: %+v", trace)
	}
	for number := range 30_000 {
		s.add(2, number+1, HasAI|Open)
		s.add(3, number+1, HasAI|Late)
	}
	s.Flush()
	s.reopen()
	if got := fmt.Sprint(titles(s.List(Query{Key: byStart, Limit: 9}))); got != "[3 2 1 0]" {
		t.Errorf("runs %s", got)
	}
	if long := s.Trace(idOf(2)); long.Forgotten == 0 || long.Forgotten+int64(len(long.Spans)) != 30_000 {
		t.Errorf("%d spans, and %d forgotten", len(long.Spans), long.Forgotten)
	}
}

func TestPagesHoldWhileRunsComeAndEnd(t *testing.T) {
	const runs = mostActiveRuns + 1000
	s := newShelf(t, 32<<20)
	for run := range runs {
		s.add(run, 1, HasAI|Open)
	}
	var got []string
	for query := (Query{Key: byStart, Limit: 1000}); ; {
		list := s.List(query)
		if len(list.Runs) == 0 {
			break
		}
		got, query.After = append(got, titles(list)...), &list.End
		s.add(runs+len(got), 1, HasAI)
		s.add(len(got)%runs, 2, HasAI)
	}
	if len(got) != runs || len(slices.Compact(got)) != runs {
		t.Errorf("%d runs", len(got))
	}
}

func TestARunThatEndedJustBeforeACrashIsNotOpen(t *testing.T) {
	s := newShelf(t, 1<<20)
	s.add(0, 1, HasAI|Open)
	s.Flush()
	s.add(0, 2, HasAI)
	s.runs.Flush()
	s.reopen()
	if runs := s.List(Query{Key: byStart, Limit: 9}).Runs; len(runs) != 1 || runs[0].Is(Open) {
		t.Errorf("%+v", runs)
	}
}

func TestDamageCostsOnlyTheRestOfItsFile(t *testing.T) {
	s := newShelf(t, 1<<20)
	for run := range 3 {
		s.add(run, 1, HasAI)
		s.Close()
		s.reopen()
	}
	files, _ := filepath.Glob(s.disk.Path("history/runs/*"))
	if err := os.Truncate(files[1], 30); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(titles(s.List(Query{Key: byStart, Limit: 9}))); got != "[2 0]" || s.disk.Damaged() != 0 {
		t.Errorf("runs %s", got)
	}
}

func TestHistoryIsReadWhileItIsWritten(t *testing.T) {
	s := newShelf(t, 1<<20)
	var group sync.WaitGroup
	for writer := range 4 {
		group.Go(func() {
			for i := range 50 {
				run := writer*1000 + i
				s.add(run, 1, HasAI|Open)
				s.Flush()
				s.add(run, 2, HasAI)
				if trace := s.Trace(idOf(run)); trace == nil || len(trace.Spans) != 2 || len(trace.Runs) != 1 || trace.Runs[0].Is(Open) {
					t.Errorf("run %d: %+v", run, trace)
				}
			}
		})
	}
	group.Wait()
}

func BenchmarkAFullHistory(b *testing.B) {
	s := newShelf(b, 32<<20)
	const runs = 400_000
	for run := range runs {
		s.add(run, 1, HasAI)
	}
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			b.ReportMetric(float64(s.List(Query{Key: byStart, Limit: 50}).Total), "runs")
		}
	})
	b.Run("trace", func(b *testing.B) {
		for b.Loop() {
			s.Trace(idOf(runs - 30_000))
		}
	})
}
