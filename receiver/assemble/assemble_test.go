package assemble_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tracefixd/receiver/assemble"
	"tracefixd/span"
)

// untilEnd lets a group go once a part named "end" has come, and merges that part.
func untilEnd(parts []*span.Span, _ []*span.Memo) span.Mended {
	isEnd := func(s *span.Span) bool { return s.Name == "end" }
	if !slices.ContainsFunc(parts, isEnd) {
		return span.Mended{Waiting: parts}
	}
	return span.Mended{Ready: slices.DeleteFunc(parts, isEnd)}
}

// rig records what leaves: a name for a ready span, and "-name" for a merged one.
type rig struct {
	*assemble.Assembler
	now  time.Time
	left []string
}

func newRig(journaling bool) *rig {
	r := &rig{now: time.Unix(1e9, 0)}
	r.Assembler = assemble.New(assemble.Config{Hold: 30 * time.Second, Remember: time.Hour, Menders: map[string]span.Mender{"m": untilEnd}}, journaling, r)
	return r
}

func (r *rig) Ready(_, s *span.Span, _ time.Time) { r.left = append(r.left, s.Name) }
func (*rig) Made(string, []*span.Span, int)       {}
func (r *rig) Merged(was *span.Span)              { r.left = append(r.left, "-"+was.Name) }

func (r *rig) add(name string, group byte, part span.Part) {
	r.addUnreleased(name, group, part)
	r.Release(r.now, math.MaxInt)
}

func (r *rig) addUnreleased(name string, group byte, part span.Part) {
	part.Mender, part.Group, part.Trigger = "m", span.ID{group}, name == "end"
	s := &span.Span{Name: name, Part: &part}
	arrival := assemble.Describe(s)
	arrival.Packed = span.Packed{Origin: span.NewOrigin("service", "").Pack(), Body: string(s.Append(nil))}
	r.Add(&arrival, r.now)
}

func (r *rig) wait(d time.Duration) {
	r.now = r.now.Add(d)
	r.Tick(r.now)
}

func (r *rig) want(t *testing.T, left string) {
	t.Helper()
	if got := strings.Join(r.left, " "); got != left {
		t.Fatalf("%q left, want %q", got, left)
	}
	r.left = nil
}

func TestATriggerMendsOnlyItsGroup(t *testing.T) {
	r := newRig(false)
	r.add("a", 1, span.Part{})
	r.add("other", 2, span.Part{})
	r.add("fragment", 1, span.Part{Fragment: true})
	r.add("b", 1, span.Part{})
	r.add("end", 1, span.Part{})
	r.want(t, "a b -end")
}

func TestATriggeredGroupThatFallsDueFirstIsMendedOnce(t *testing.T) {
	r := newRig(false)
	r.addUnreleased("end", 1, span.Part{})
	r.wait(time.Minute)
	r.Release(r.now, math.MaxInt)
	r.want(t, "-end")
	if spans, bytes := r.Waiting(); spans != 0 || bytes != 0 {
		t.Errorf("%d spans and %d bytes are left", spans, bytes)
	}
}

func TestEachPartWaitsItsOwnTime(t *testing.T) {
	r := newRig(false)
	r.add("remember", 1, span.Part{Wait: span.WaitRemember})
	r.add("fragment", 1, span.Part{Wait: span.WaitRemember, Fragment: true})
	r.wait(time.Minute)
	r.add("hold", 1, span.Part{})
	r.add("moment", 1, span.Part{Wait: span.WaitMoment})
	start := r.now
	for i, due := range []time.Duration{time.Second, 30 * time.Second, time.Hour} {
		r.wait(start.Add(due - 1).Sub(r.now))
		r.want(t, "")
		r.wait(1)
		r.want(t, []string{"moment", "hold", "remember"}[i])
	}
	if spans, bytes := r.Waiting(); spans != 0 || bytes != 0 {
		t.Errorf("%d spans and %d bytes are left", spans, bytes)
	}
}

func TestTheOldestGoWhenMemoryIsShortAndTheRestOnFlush(t *testing.T) {
	r := newRig(true)
	for group, name := range []string{"a", "b", "c"} {
		r.add(name, byte(group), span.Part{})
	}
	r.add("fragment", 2, span.Part{Fragment: true})
	_, bytes := r.Waiting()
	r.Release(r.now, bytes-1)
	r.want(t, "a")
	r.Flush(r.now)
	r.want(t, "b c")
	if spans, bytes := r.Waiting(); spans != 0 || bytes == 0 {
		t.Errorf("%d spans and %d bytes are left, want the fragment", spans, bytes)
	}
}

func TestTheJournalFromItsFloorRestoresWhatWaits(t *testing.T) {
	for seed := range uint64(100) {
		r, random := newRig(true), rand.New(rand.NewPCG(seed, 0))
		var records []string
		var added, left []string
		for step := range 200 {
			switch random.IntN(10) {
			case 0:
				r.wait(10 * time.Second)
			case 1:
				r.Rewrite(uint64(len(records)), random.IntN(300))
			case 2:
				r.add("end", byte(random.IntN(4)), span.Part{})
				added = append(added, "-end")
			case 3:
				r, left = restart(t, r, records), append(left, r.left...)
			default:
				added = append(added, fmt.Sprint(step))
				r.add(fmt.Sprint(step), byte(random.IntN(4)), span.Part{Wait: span.Wait(random.IntN(3))})
			}
			records = append(records, string(r.Journal(nil, uint64(len(records)))))
		}
		r.Flush(r.now)
		left = append(left, r.left...)
		if slices.Sort(added); !slices.Equal(slices.Sorted(slices.Values(left)), added) {
			t.Fatalf("seed %d: %v came and %v left", seed, added, left)
		}
	}
}

func restart(t *testing.T, old *rig, records []string) *rig {
	t.Helper()
	r := newRig(true)
	floor, needed := old.Floor()
	for position := floor; needed && position < uint64(len(records)); position++ {
		if records[position] == "" {
			continue
		}
		if err := r.Replay(records[position], position, r.now); err != nil {
			t.Fatal(err)
		}
	}
	return r
}
