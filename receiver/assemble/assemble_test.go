package assemble_test

import (
	"fmt"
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
	run               *assemble.Run
	now               time.Duration
	left              []string
	panics, overflows int
}

func newRig(mender span.Mender) *rig {
	r := &rig{run: &assemble.Run{}}
	config := assemble.Config{Hold: 30 * time.Second, Remember: time.Hour, Menders: map[string]span.Mender{"m": mender}}
	r.Assembler = assemble.New(config, r)
	return r
}

func (r *rig) Mended(_, s *span.Span, _ time.Duration) { r.left = append(r.left, s.Name) }
func (r *rig) Merged(was *span.Span)                   { r.left = append(r.left, "-"+string(was.ID[:3])) }
func (*rig) Rejected(string, int)                      {}
func (r *rig) Overflowed()                             { r.overflows++ }

func (r *rig) Survives(f func()) bool {
	defer func() {
		if recover() != nil {
			r.panics++
		}
	}()
	f()
	return true
}

func (r *rig) add(name string, group byte, part span.Part) {
	r.addUnreleased(name, group, part)
	r.Release(r.run, r.now)
}

func (r *rig) addUnreleased(name string, group byte, part span.Part) {
	part.Mender, part.Group, part.Trigger = "m", span.ID{group}, name == "end"
	s := &span.Span{Name: name, Part: &part}
	copy(s.ID[:], name)
	r.run.Add(span.Borrowed{Origin: span.NoOrigin, Record: string(s.Append(nil))}, r.now)
}

func (r *rig) wait(d time.Duration) {
	r.now += d
	r.Expire(r.run, r.now)
}

func (r *rig) wantEmpty(t *testing.T) {
	t.Helper()
	if stored, _ := r.run.Size(); stored != 0 {
		t.Errorf("%d bytes are left", stored)
	}
}

func (r *rig) want(t *testing.T, left string) {
	t.Helper()
	if got := strings.Join(r.left, " "); got != left {
		t.Fatalf("%q left, want %q", got, left)
	}
	r.left = nil
}

func TestATriggerMendsOnlyItsGroup(t *testing.T) {
	r := newRig(untilEnd)
	r.add("a", 1, span.Part{})
	r.add("other", 2, span.Part{})
	r.add("fragment", 1, span.Part{Fragment: true})
	r.add("b", 1, span.Part{})
	r.add("end", 1, span.Part{})
	r.want(t, "a b -end")
}

func TestATriggeredGroupThatFallsDueFirstIsMendedOnce(t *testing.T) {
	r := newRig(untilEnd)
	r.addUnreleased("end", 1, span.Part{})
	r.wait(time.Minute)
	r.Release(r.run, r.now)
	r.want(t, "-end")
	r.wantEmpty(t)
}

func TestEachPartWaitsItsOwnTime(t *testing.T) {
	r := newRig(untilEnd)
	r.add("remember", 1, span.Part{Wait: span.WaitRemember})
	r.add("fragment", 1, span.Part{Wait: span.WaitRemember, Fragment: true})
	r.wait(time.Minute)
	r.add("hold", 1, span.Part{})
	r.add("moment", 1, span.Part{Wait: span.WaitMoment})
	start := r.now
	for i, due := range []time.Duration{time.Second, 30 * time.Second, time.Hour} {
		r.wait(start + due - 1 - r.now)
		r.want(t, "")
		r.wait(1)
		r.want(t, []string{"moment", "hold", "remember"}[i])
	}
	r.wantEmpty(t)
}

func TestFlushKeepsFragmentsUntilTheEnd(t *testing.T) {
	r := newRig(untilEnd)
	for group, name := range []string{"a", "b", "c"} {
		r.add(name, byte(group), span.Part{})
	}
	r.add("fragment", 2, span.Part{Fragment: true})
	r.Flush(r.run, r.now, false)
	r.want(t, "a b c")
	if stored, _ := r.run.Size(); stored == 0 {
		t.Error("the fragment is gone")
	}
	r.Flush(r.run, r.now, true)
	r.wantEmpty(t)
}

func TestAMenderThatPanicsCostsOnlyItsMending(t *testing.T) {
	r := newRig(func(parts []*span.Span, _ []*span.Memo) span.Mended {
		parts[0].Name = "half mended"
		panic("a bug")
	})
	r.add("a", 1, span.Part{})
	r.add("end", 1, span.Part{})
	r.wait(time.Hour)
	r.want(t, "a end")
	r.wantEmpty(t)
	if r.panics != 1 {
		t.Errorf("%d panics", r.panics)
	}
}

func TestTheOldestPartsLeaveARunThatIsTooLarge(t *testing.T) {
	for _, c := range []struct{ parts, size, groups int }{{100_000, 1, 1}, {100_000, 1, 200}, {1500, 100_000, 1}} {
		r, padding := newRig(untilEnd), strings.Repeat(" ", c.size)
		for i := range c.parts {
			r.addUnreleased(fmt.Sprint(i, padding), byte(i%c.groups), span.Part{})
			r.wait(0)
			if _, memory := r.run.Size(); memory > 33<<20 {
				t.Fatalf("%v: %d bytes wait", c, memory)
			}
		}
		if len(r.left)+r.run.Waiting() != c.parts || r.left[0] != "0"+padding || r.overflows == 0 || r.overflows > 10 {
			t.Errorf("%v: %d parts have left in %d steps, and %d wait", c, len(r.left), r.overflows, r.run.Waiting())
		}
	}
}

func TestAHandoffStaysUntilItIsFinished(t *testing.T) {
	r := newRig(func([]*span.Span, []*span.Memo) span.Mended {
		return span.Mended{Forwarded: []*span.Memo{{Mender: "m", Kind: "note"}}}
	})
	r.add("end", 1, span.Part{Fragment: true, Provisional: true})
	first := r.run.Handoff()
	r.add("end", 2, span.Part{Fragment: true, Provisional: true})
	r.wait(time.Hour)
	r.reload([]string{string(r.run.Append(nil, true, nil))})
	r.run.Finish(&first)
	second := r.run.Handoff()
	if len(first.Items) != 1 || len(second.Items) != 1 {
		t.Fatalf("handed off %d and %d", len(first.Items), len(second.Items))
	}
	r.run.Finish(&second)
	r.wantEmpty(t)
}

func (r *rig) reload(entries []string) {
	r.run = &assemble.Run{}
	for _, entry := range entries {
		r.run.Apply(entry, nil, 0)
	}
}

func TestARunThatIsReadBackDoesTheSame(t *testing.T) {
	for seed := range uint64(100) {
		inMemory, readBack, random := newRig(untilEnd), newRig(untilEnd), rand.New(rand.NewPCG(seed, 0))
		var entries []string
		for step := range 200 {
			name, group := fmt.Sprint(step), byte(random.IntN(5))
			part := span.Part{Wait: span.Wait(random.IntN(3)), Fragment: random.IntN(5) == 0}
			action := random.IntN(10)
			for _, r := range []*rig{inMemory, readBack} {
				switch action {
				case 0:
					r.wait(10 * time.Second)
				case 1:
					r.add("end", group, part)
				case 2:
					r.addUnreleased("end", group, part)
					entries = []string{string(r.run.Append(nil, true, nil))}
				default:
					r.add(name, group, part)
				}
			}
			entries = append(entries, string(readBack.run.Append(nil, false, nil)))
			if random.IntN(3) == 0 {
				readBack.reload(entries)
			}
			slices.Sort(inMemory.left)
			slices.Sort(readBack.left)
			readBack.want(t, strings.Join(inMemory.left, " "))
			inMemory.left = nil
		}
	}
}
