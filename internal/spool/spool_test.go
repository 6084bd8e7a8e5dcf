package spool

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/otlp"
	"tracefixd/setting"
	"tracefixd/span"
	"tracefixd/span/wire"
	"tracefixd/store"
)

// notes is a State of keys that are set once.
type notes struct {
	written map[string]uint64 // the position of each key's latest record
	dirty   []string
}

func (n *notes) Journal(b []byte, position uint64) []byte {
	for _, key := range n.dirty {
		b, n.written[key] = wire.AppendString(b, key), position
	}
	n.dirty = nil
	return b
}

func (n *notes) Floor() (uint64, bool) {
	if len(n.written) == 0 {
		return 0, false
	}
	return slices.Min(slices.Collect(maps.Values(n.written))), true
}

func (n *notes) Rewrite(position uint64, _ int) {
	for key, at := range n.written {
		if at < position {
			n.dirty = append(n.dirty, key)
		}
	}
}

func (n *notes) Replay(record string, position uint64, _ time.Time) error {
	for r := wire.NewReader(record); r.More(); {
		n.written[r.String()] = position
	}
	return nil
}

const (
	maxSize  = setting.MiB
	spanSize = 4 << 10
)

// rig is a spool of numbered spans.
type rig struct {
	*Spool
	t     *testing.T
	dir   string
	notes notes
	// Spans before head are settled, those before read are handed out, and those before tail are committed.
	head, read, tail int
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	r.open()
	t.Cleanup(r.close)
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) open() {
	folder, err := store.Open(store.Config{Dir: r.dir, MaxSize: maxSize}, zerolog.Nop())
	r.check(err)
	r.Spool, err = Open(folder)
	r.check(err)
	r.notes = notes{written: map[string]uint64{}}
	r.check(r.Recover(time.Now(), &r.notes))
}

func (r *rig) close() { r.check(errors.Join(r.Close(), r.store.Close())) }

func body(number int) string { return fmt.Sprintf("<%06d>", number) + strings.Repeat(".", spanSize) }

func (r *rig) commit(spans int) {
	var outbox Outbox
	for range spans {
		s := span.Span{Name: body(r.tail)}
		outbox.Add(span.Packed{Origin: span.NewOrigin("shop", "test").Pack(), Body: string(s.Append(nil))}, &span.Edit{})
		r.tail++
	}
	r.check(r.Wait(r.t.Context(), r.Commit(&outbox, time.Now())))
}

// next hands out one record, and checks that its spans are the next in line.
func (r *rig) next() {
	r.t.Helper()
	records := r.Next(r.t.Context(), time.After(10*time.Second))
	if len(records) == 0 {
		r.t.Fatalf("span %d never came", r.read)
	}
	for _, record := range records {
		traces, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(record.Request)
		r.check(err)
		for _, resource := range traces.ResourceSpans().All() {
			for _, s := range resource.ScopeSpans().At(0).Spans().All() {
				if s.Name() != body(r.read) {
					r.t.Fatalf("got span %.8s, want %d", s.Name(), r.read)
				}
				r.read++
			}
		}
	}
}

func (r *rig) settle(spans int) {
	r.Done(otlp.Receipt{Forwarded: spans})
	r.head += spans
}

func (r *rig) drain() {
	for r.read < r.tail {
		r.next()
	}
	r.settle(r.read - r.head)
}

// upkeep is what the pipeline does a few times a second.
func (r *rig) upkeep() {
	r.Compact(0, 1)
	r.commit(0)
	r.check(r.Trim(r.t.Context()))
}

func TestAnyOrderOfWorkAndRestartsLosesNothing(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	var keys []string
	starts := []int{0} // of each record with spans
	for step := range 1500 {
		switch choice := random.IntN(100); {
		case choice < 35:
			if random.IntN(10) == 0 {
				keys = append(keys, fmt.Sprintf("key%04d", step))
				r.notes.dirty = append(r.notes.dirty, keys[len(keys)-1])
			}
			r.commit(random.IntN(5))
			starts = append(starts, r.tail)
		case choice < 70 && r.read < r.tail:
			r.next()
		case choice < 85:
			r.settle(random.IntN(r.read - r.head + 1))
		case choice < 98:
			r.upkeep()
		default:
			r.commit(0)
			r.close()
			r.open()
			// A record that was settled in part comes again whole.
			at, _ := slices.BinarySearch(starts, r.head+1)
			r.head, r.read = starts[at-1], starts[at-1]
			if got := slices.Sorted(maps.Keys(r.notes.written)); !slices.Equal(got, keys) {
				t.Fatalf("step %d: recovered %v, want %v", step, got, keys)
			}
		}
		if queued := r.Status().Queued; queued != int64(r.tail-r.head) {
			t.Fatalf("step %d: %d are queued, want %d", step, queued, r.tail-r.head)
		}
	}
	r.drain()
	if r.log.First() == 0 {
		t.Error("nothing was ever trimmed")
	}
}

func TestStateThatLivesLongDoesNotHoldTheDisk(t *testing.T) {
	r := newRig(t)
	r.notes.dirty = []string{"old"}
	for range 4 * maxSize / (4 * spanSize) {
		r.commit(4)
		r.drain()
		if r.upkeep(); r.Size() > int64(maxSize)*3/4 {
			t.Fatalf("%d bytes on disk", r.Size())
		}
	}
	rest := func() (position uint64) {
		for range 4 {
			r.Rest(0)
			r.upkeep()
			r.Next(t.Context(), time.After(0)) // passes the records without spans
		}
		return r.Position()
	}
	if first, later := rest(), rest(); later != first || r.Size() > 64<<10 {
		t.Errorf("at rest it wrote %d records, and has %d bytes on disk", later-first, r.Size())
	}
	r.close()
	if r.open(); len(r.notes.written) != 1 {
		t.Errorf("recovered %v", r.notes.written)
	}
}

func TestRoomComesBackWithDelivery(t *testing.T) {
	r := newRig(t)
	for r.Room() == nil {
		if r.commit(4); r.Size() > 2*int64(maxSize) {
			t.Fatal("the limit is ignored")
		}
	}
	if err := r.Room(); !strings.Contains(err.Error(), "store.max_size (1MiB)") || r.Unused() > 0 {
		t.Errorf("%v, with %d bytes unused", err, r.Unused())
	}
	r.drain()
	r.upkeep()
	r.commit(1)
	r.check(r.Room())
}

func TestSpansOfADamagedRecordAreCounted(t *testing.T) {
	r := newRig(t)
	for _, spans := range []int{2, 3, 4} {
		r.commit(spans)
	}
	r.close()
	values, _ := filepath.Glob(filepath.Join(r.dir, "spool", "*", "*.vlog"))
	content, err := os.ReadFile(values[0])
	r.check(err)
	content[bytes.Index(content, []byte(body(3)))] ^= 1
	r.check(os.WriteFile(values[0], content, 0o600))

	r.open()
	r.next()
	r.read += 3
	r.next()
	r.settle(6)
	if status := r.Status(); status.Queued != 0 || status.Receipts != (otlp.Receipt{Forwarded: 6, Unreadable: 3}) {
		t.Errorf("got %+v", status)
	}
}
