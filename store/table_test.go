package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unique"

	"tracefixd/setting"
	"tracefixd/span"
	"tracefixd/span/tagged"
)

// notes is a State: a text that only grows, a deadline, and a shared value.
type notes struct {
	text   string
	saved  int
	due    time.Duration
	shared span.Shared
}

func (n *notes) Append(b []byte, snapshot bool, share span.Share) []byte {
	if snapshot {
		n.saved = 0
	}
	if n.saved == len(n.text) {
		return b
	}
	b = tagged.Text(b, 1, n.text[n.saved:])
	n.saved = len(n.text)
	return tagged.ExplicitUint(tagged.Uint(b, 2, n.due), 3, share(n.shared))
}

func (n *notes) Apply(encoded string, resolve span.Resolve) {
	for r := tagged.Read(encoded); r.Next(); {
		switch r.Number() {
		case 1:
			n.text += strings.Clone(r.Text())
		case 2:
			n.due = time.Duration(r.Uint())
		case 3:
			n.shared = resolve(r.Uint())
		}
	}
	n.saved = len(n.text)
}

func (n *notes) Summary() Summary {
	summary := Summary{Due: n.due, Stored: len(n.text), Memory: len(n.text)}
	if n.due != Never {
		summary.Waiting[0] = int64(len(n.text))
	}
	return summary
}

const remember = time.Hour

type tableRig struct {
	*testing.T
	*Table[*notes]
	dir       string
	maxSize   setting.Size
	maxMemory int
	now       time.Duration
}

func newTableRig(t *testing.T, maxSize setting.Size, maxMemory int) *tableRig {
	r := &tableRig{T: t, dir: t.TempDir(), maxSize: maxSize, maxMemory: maxMemory, now: 1}
	r.start()
	t.Cleanup(r.stop)
	return r
}

func (r *tableRig) start() {
	r.Table = must(OpenTable(must(openStore(r.dir, r.maxSize).OpenJournal("j", 1<<20)), TableConfig[*notes]{
		New: func() *notes { return &notes{} }, Now: func() time.Duration { return r.now }, MaxMemory: r.maxMemory, Remember: remember,
	}))
}

// stop writes nothing that a crash would not.
func (r *tableRig) stop() { check(errors.Join(r.Close(), r.close(), r.store.Close())) }

func idOf(n int) (id span.TraceID) {
	binary.BigEndian.PutUint64(id[8:], uint64(n))
	return id
}

// update commits change for some traces.
func (r *tableRig) update(numbers []int, change func(n int, tx *Tx[*notes], e *Entry[*notes])) {
	var ids []span.TraceID
	for _, n := range numbers {
		ids = append(ids, idOf(n))
	}
	for done := 0; done < len(ids); {
		tx := must(r.Lock(r.Context(), ids[done:]))
		for _, e := range tx.Entries {
			change(numbers[done], tx, e)
			done++
		}
		end := tx.Commit(nil)
		tx.Unlock()
		check(r.Sync(r.Context(), end))
	}
}

func (r *tableRig) write(n int, text string) {
	r.update([]int{n}, func(_ int, _ *Tx[*notes], e *Entry[*notes]) {
		e.State.text, e.State.due, e.State.shared = e.State.text+text, time.Hour, unique.Make("resource")
	})
}

func (r *tableRig) read(n int) (text string) {
	r.update([]int{n}, func(_ int, _ *Tx[*notes], e *Entry[*notes]) { text = e.State.text })
	return text
}

func (r *tableRig) pass(d time.Duration) {
	r.now += d
	check(r.Maintain(r.Context(), 0))
}

func TestATableIsAMapAtAnyMemoryAndAcrossCrashes(t *testing.T) {
	defer func(usual int) { chainsAtOnce = usual }(chainsAtOnce)
	chainsAtOnce = 10
	for seed, maxMemory := range []int{1, 4 << 10, 1 << 20} {
		r, random := newTableRig(t, 64*setting.MiB, maxMemory), rand.New(rand.NewPCG(uint64(seed), 0))
		model := map[int]notes{}
		for step := range 2500 {
			switch action := random.IntN(400); {
			case action == 0:
				for range 1 + random.IntN(2) { // what one recovery writes must not mislead the next
					r.stop()
					r.start()
					check(r.Checkpoint(t.Context()))
				}
			case action < 20:
				r.pass(time.Duration(random.IntN(4)) * time.Second)
				r.wantFigures(model)
			default:
				r.update(random.Perm(40)[:1+random.IntN(4)], func(n int, tx *Tx[*notes], e *Entry[*notes]) {
					want := model[n]
					if e.State.text != want.text || e.State.shared != want.shared {
						t.Fatalf("memory %d, step %d: trace %d has %d bytes, want %d", maxMemory, step, n, len(e.State.text), len(want.text))
					}
					if want.due != Never && n >= 30 && random.IntN(3) == 0 { // these are never archived
						tx.Reset(e)
						delete(model, n)
						return
					}
					e.State.text += strings.Repeat(fmt.Sprint(step), 1+random.IntN(10))
					e.State.due, e.State.shared = r.now+time.Duration(random.IntN(5))*time.Second, unique.Make(fmt.Sprint("r", step%7))
					if n < 30 && random.IntN(3) == 0 {
						e.State.due = Never
					}
					model[n] = *e.State
				})
			}
		}
		if r.starts()[0] == 0 || r.store.Damaged() != 0 || r.Stats().Forgotten != 0 {
			t.Errorf("memory %d: the journal starts at %d; %d damages; %+v", maxMemory, r.starts()[0], r.store.Damaged(), r.Stats())
		}
	}
}

func (r *tableRig) wantFigures(model map[int]notes) {
	var waiting Counts
	var due []span.TraceID
	for n, state := range model {
		waiting.add(state.Summary().Waiting, 1)
		if state.due <= r.now {
			due = append(due, idOf(n))
		}
	}
	named, _, err := r.Due()
	check(err)
	got := slices.DeleteFunc(slices.Clone(named), func(id span.TraceID) bool { return !slices.Contains(due, id) })
	for _, id := range named {
		r.read(int(binary.BigEndian.Uint64(id[8:])))
	}
	r.evict()
	if again, _, _ := r.Due(); len(again) != len(due) {
		r.Fatalf("after a visit %d are due, want %d", len(again), len(due))
	}
	for _, ids := range [][]span.TraceID{got, due} {
		slices.SortFunc(ids, func(a, b span.TraceID) int { return slices.Compare(a[:], b[:]) })
	}
	if stats := r.Stats(); !slices.Equal(got, due) || stats.Waiting != waiting || stats.Memory > int64(r.maxMemory) {
		r.Fatalf("%d are due, want %d; %+v, want %v waiting", len(got), len(due), stats, waiting)
	}
}

func TestTheArchiveIsNeverDurableBeforeTheJournal(t *testing.T) {
	r := newTableRig(t, setting.MiB, 1)
	tx := must(r.Lock(t.Context(), []span.TraceID{idOf(1)}))
	*tx.Entries[0].State = notes{text: "sent", due: Never, shared: unique.Make("")}
	end := tx.Commit(nil)
	tx.Unlock()
	r.evict()
	check(r.archive.sync(t.Context()))
	if durable, _ := r.durableEnd(); r.archive.traces() != 1 || durable < end {
		t.Errorf("%d traces are archived, and the journal is durable to %d of %d", r.archive.traces(), durable, end)
	}
}

func TestGoroutinesNeverShareAnEntry(t *testing.T) {
	r := newTableRig(t, setting.MiB, 2<<10)
	const writers, rounds, traces = 4, 100, 12
	var group sync.WaitGroup
	for writer := range uint64(writers) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(writer, 1))
			for range rounds {
				r.update(random.Perm(traces), func(n int, _ *Tx[*notes], e *Entry[*notes]) {
					e.State.text, e.State.shared = e.State.text+"x", unique.Make("")
					e.State.due = []time.Duration{1, Never}[n%2]
				})
			}
		})
	}
	for range 50 {
		check(r.Maintain(t.Context(), 0))
	}
	group.Wait()
	for n := range traces {
		if got := len(r.read(n)); got != writers*rounds {
			t.Errorf("trace %d has %d changes", n, got)
		}
	}
}

func (r *tableRig) finish(from, to int) {
	for first := from; first < to; first += 100 {
		numbers := make([]int, 100)
		for i := range numbers {
			numbers[i] = first + i
		}
		r.update(numbers, func(n int, _ *Tx[*notes], e *Entry[*notes]) {
			*e.State = notes{text: fmt.Sprintf("%0100d", n), due: Never, shared: unique.Make("")}
		})
		r.pass(time.Millisecond)
	}
}

func TestFinishedTracesStayForTheirTimeAndThenGiveTheDiskBack(t *testing.T) {
	r := newTableRig(t, 64*setting.MiB, 16<<10)
	const traces = 2 * volumeTraces / 100 * 100
	r.finish(0, traces)
	r.pass(remember / 2)
	r.stop()
	r.start()
	for n := 0; n < traces; n += 997 {
		if got := r.read(n); got != fmt.Sprintf("%0100d", n) || r.read(traces+n) != "" {
			t.Fatalf("trace %d is %q", n, got)
		}
	}
	for range 4 {
		r.pass(remember)
	}
	if used := diskUsage(r.dir); r.read(1) != "" || used > 256<<10 || r.Stats().Forgotten != 0 {
		t.Errorf("%d bytes are used; %+v", used, r.Stats())
	}
}

func TestAFullStoreForgetsTheOldestFinishedTracesAndThenRefuses(t *testing.T) {
	r := newTableRig(t, setting.MiB, 16<<10)
	r.write(-1, "open")
	r.finish(0, 20_000)
	if r.read(0) != "" || r.read(19_000) == "" || r.Stats().Forgotten == 0 || r.CheckRoom() != nil || r.DiskSize() > 1<<20 {
		t.Errorf("%d bytes, %+v: %v", r.DiskSize(), r.Stats(), r.CheckRoom())
	}
	open := 0
	for ; r.CheckRoom() == nil && open < 2000; open++ {
		r.write(-2-open, strings.Repeat("x", 1000))
		r.pass(0)
	}
	if !strings.Contains(fmt.Sprint(r.CheckRoom()), "splice.hold") || open < 250 || r.read(-1) != "open" {
		t.Errorf("after %d open traces: %v", open, r.CheckRoom())
	}
}

func TestADamagedEntryIsCountedAndTheRestOfItsTraceStays(t *testing.T) {
	r := newTableRig(t, setting.MiB, 1)
	r.write(1, "lost")
	r.write(1, "kept")
	r.pass(0)
	path := segmentFiles(r.dir)[0]
	check(os.WriteFile(path, []byte(strings.Replace(string(must(os.ReadFile(path))), "lost", "LOST", 1)), 0o600))
	if text := r.read(1); text != "kept" || r.Stats().Lost[0] != 4 || r.store.Damaged() != 1 {
		t.Errorf("got %q; %+v", text, r.Stats())
	}
}
