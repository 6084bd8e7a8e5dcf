package assemble

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Output takes the spans that leave a Run. Memos and fragments leave without a word.
// The spans are valid only during the call.
type Output interface {
	// Mended takes a span that was made of the part was, which came at arrived.
	Mended(was, s *span.Span, arrived time.Duration)
	// Merged takes a part that has gone into another span.
	Merged(was *span.Span)
	// Rejected counts the fragments of a producer of which no span could be made.
	Rejected(mender string, count int)
	// Overflowed says that a Run has grown too large, so that its oldest items are due early.
	Overflowed()
	// Survives runs a Mender, and reports false if that panics.
	Survives(mend func()) bool
}

// Week is the least length of span.WaitWeek.
const Week = 7 * 24 * time.Hour

// Config holds the waits, and the Menders by name.
type Config struct {
	Hold, Remember time.Duration
	Menders        map[string]span.Mender
}

// Assembler applies the Menders to Runs.
type Assembler struct {
	config Config
	output Output

	// Scratch space.
	was   span.Span
	given given
}

// New returns an Assembler.
func New(config Config, output Output) *Assembler { return &Assembler{config: config, output: output} }

func (c *Config) length(wait span.Wait) time.Duration {
	switch wait {
	case span.WaitRemember, span.WaitLong, span.WaitWatch:
		return max(c.Remember, c.Hold)
	case span.WaitWeek:
		return max(c.Remember, c.Hold, Week)
	case span.WaitMoment:
		return min(c.Hold, time.Second)
	case span.WaitBatch:
		return span.BatchWait(c.Hold)
	default:
		return c.Hold
	}
}

// Due returns when Expire may next give a span, and false if it never will.
// Other memos and fragments need no timer: they can expire when the run is next used.
func (c *Config) Due(r *Run) (time.Duration, bool) { return c.nextDue(r), r.timed > 0 }

func (c *Config) nextDue(r *Run) time.Duration {
	due := time.Duration(math.MaxInt64)
	for wait, oldest := range r.oldest {
		if r.hasWait[wait] {
			due = min(due, oldest+c.length(span.Wait(wait)))
		}
	}
	return due
}

// Release mends the groups that have been triggered.
func (a *Assembler) Release(r *Run, now time.Duration) {
	for _, g := range r.triggered {
		if g.isTriggered && len(g.items) > 0 {
			g.isTriggered = false
			r.noteChange(g)
			a.mend(r, g, now, func(*group, *item) bool { return false })
		}
	}
	r.triggered = nil
	a.trim(r, now)
}

// maxWeight bounds the memory that a Run takes, and with it that of one call of a Mender.
const maxWeight = 32 << 20

// trim makes the oldest items of a Run that is too heavy due, so that half of maxWeight is left.
func (a *Assembler) trim(r *Run, now time.Duration) {
	if r.weight <= maxWeight {
		return
	}
	a.output.Overflowed()
	var items []*item
	for _, g := range r.groups {
		items = append(items, g.items...)
	}
	slices.SortFunc(items, func(a, b *item) int { return cmp.Compare(a.serial, b.serial) })
	var last uint64
	for left := r.weight; left > maxWeight/2; items = items[1:] {
		left, last = left-items[0].weight, items[0].serial
	}
	a.mendDue(r, now, func(_ *group, it *item) bool { return it.serial <= last })
}

// Expire mends the groups that have an item due. Call it between the pieces of a large request too.
func (a *Assembler) Expire(r *Run, now time.Duration) {
	a.trim(r, now)
	if a.config.nextDue(r) > now {
		return
	}
	a.mendDue(r, now, func(g *group, it *item) bool { return g.since(it)+a.config.length(it.wait) <= now })
	clear(r.hasWait[:])
	for _, g := range r.groups {
		for _, it := range g.items {
			r.noteWait(g, it)
		}
	}
}

// Hurry is Expire as if a wait had run out. At the end of an input, it lets the timers of
// provisional groups go off in the order in which they would have, before Flush.
func (a *Assembler) Hurry(r *Run, now time.Duration, wait span.Wait) {
	a.mendDue(r, now, func(_ *group, it *item) bool { return it.isTimed && !it.isSpan && it.wait == wait })
}

// Flush lets every span go. Most memos stay, for spans that may still come. So do fragments, unless this is the end.
func (a *Assembler) Flush(r *Run, now time.Duration, isEnd bool) {
	isDue := func(_ *group, it *item) bool {
		return it.isSpan || it.wait == span.WaitMoment || it.isHoldTimer() || isEnd && !it.isMemo
	}
	for a.mendDue(r, now, isDue) > 0 { //nolint:revive // a Mender may leave new memos that are due
	}
}

// isHoldTimer reports a memo that ends a wait of splice.hold, which a flush ends as it does for spans.
func (it *item) isHoldTimer() bool {
	if !it.isMemo || it.wait != span.WaitHold {
		return false
	}
	var m span.Memo
	m.Decode(it.packed.Record)
	return m.Kind == decode.KindTimer
}

// Bypass is Flush without the Menders, for a run in which a bug has interrupted the Assembler.
func (a *Assembler) Bypass(r *Run, now time.Duration) {
	r.triggered = nil
	New(Config{}, a.output).mendDue(r, now, func(*group, *item) bool { return true })
}

// mendDue mends the groups that have an item due, the oldest first, and returns their number.
func (a *Assembler) mendDue(r *Run, now time.Duration, isDue func(*group, *item) bool) int {
	var due []*group
	for _, g := range r.groups {
		if !g.isHandoff && slices.ContainsFunc(g.items, func(it *item) bool { return isDue(g, it) }) {
			due = append(due, g)
		}
	}
	slices.SortFunc(due, func(a, b *group) int { return cmp.Compare(a.items[0].serial, b.items[0].serial) })
	for _, g := range due {
		a.mend(r, g, now, isDue)
	}
	return len(due)
}
