// Package assemble holds the parts of a run until their producer's Mender has completed them.
// Like splice, it works on one trace at a time, does no I/O, reads no clock and knows no producer.
package assemble

import (
	"slices"
	"strings"
	"time"

	"tracefixd/span"
)

// Run is the parts and memos that wait under one trace id. Its zero value is empty.
type Run struct {
	groups map[groupKey]*group
	// triggered are to be mended by the next Release, and unsaved have changed since the last Append.
	triggered, unsaved []*group
	serial             uint64 // of the latest item
	// awaited are the groups that Await has made. Some may have become empty.
	awaited []*group
	// openers are the items whose part opens a run, in order of arrival.
	openers []*item

	// oldest is, for each span.Wait, no later than the wait of any such item began. It is valid if hasWait.
	oldest  [span.WaitCount]time.Duration
	hasWait [span.WaitCount]bool
	// spans counts the items that are spans, children those with a parent, and timed those whose being due can give a span.
	spans, children, timed int
	items, bytes           int
	weight                 int // of all items
	handoffs               int // the number of such groups
}

type groupKey struct {
	mender string
	id     span.ID
	// isHandoff marks the one group of a Mender whose items are on their way to other traces.
	isHandoff bool
}

type group struct {
	groupKey
	items []*item // in order of arrival
	// active is when an item last came from outside.
	active time.Duration
	// dropped lists the saved items that have left since the last Append.
	dropped []uint64
	// watchers counts the items that wait with span.WaitWatch.
	watchers               int
	isTriggered, isUnsaved bool
}

// item is a part or a memo.
type item struct {
	packed  span.Packed
	serial  uint64
	arrived time.Duration
	wait    span.Wait
	// weight estimates its bytes on the heap while a Mender has it. It is 0 in a handoff.
	weight int

	isMemo, isSpan, isChild, isTimed bool
	isSaved, isDropped               bool
}

// Waiting returns the number of spans that wait.
func (r *Run) Waiting() int { return r.spans }

// Opener returns the latest waiting fragment that opens a run, and when it came.
func (r *Run) Opener() (fragment span.Packed, arrived time.Duration, ok bool) {
	if len(r.openers) == 0 {
		return span.Packed{}, 0, false
	}
	latest := r.openers[len(r.openers)-1]
	return latest.packed, latest.arrived, true
}

// Size estimates the bytes that the run takes on disk and on the heap, without resources and scopes.
func (r *Run) Size() (stored, memory int) {
	const itemStored, itemMemory, groupStored, groupMemory = 32, 96, 40, 192
	stored = r.bytes + r.items*itemStored + len(r.groups)*groupStored
	memory = r.bytes + r.items*itemMemory + len(r.groups)*groupMemory
	return stored, memory
}

// Add takes a copy of a part or a memo that came at the given time. Call Release after a request's last.
func (r *Run) Add(borrowed span.Borrowed, now time.Duration) {
	part := borrowed.Part()
	g := r.group(groupKey{mender: part.Mender, id: part.Group})
	g.active = now
	r.insertAs(g, borrowed.Own(), &part, now)
	if part.Trigger || g.watchers > 0 {
		r.trigger(g)
	}
}

func (r *Run) trigger(g *group) {
	if !g.isTriggered {
		g.isTriggered = true
		r.triggered = append(r.triggered, g)
	}
}

// group returns the group with the given key, which it makes if need be.
func (r *Run) group(key groupKey) *group {
	g := r.groups[key]
	if g == nil {
		if r.groups == nil {
			r.groups = map[groupKey]*group{}
		}
		key.mender = strings.Clone(key.mender)
		g = &group{groupKey: key}
		r.groups[key] = g
		if key.isHandoff {
			r.handoffs++
		} else if key.mender == Awaited {
			r.awaited = append(r.awaited, g)
		}
	}
	return g
}

func (r *Run) insert(g *group, packed span.Packed, arrived time.Duration) *item {
	return r.insertAs(g, packed, new(span.Borrowed(packed).Part()), arrived)
}

func (r *Run) insertAs(g *group, packed span.Packed, part *span.Part, arrived time.Duration) *item {
	r.serial++
	it := &item{packed: packed, serial: r.serial, arrived: arrived, wait: part.Wait}
	it.isMemo = span.Borrowed(packed).IsMemo()
	it.isSpan = !it.isMemo && !part.Fragment && !g.isHandoff
	it.isChild = it.isSpan && !span.Borrowed(packed).Outline().Parent.IsZero()
	it.isTimed = it.isSpan || part.Provisional || g.isHandoff
	if g.isHandoff {
		it.wait = span.WaitMoment
	} else {
		const unpackedSize, valueSize = 768, 64
		it.weight = unpackedSize + len(packed.Record) + valueSize*span.Borrowed(packed).MostValues()
	}
	if !g.isHandoff && part.Opens != "" {
		r.openers = append(r.openers, it)
	}
	g.items = append(g.items, it)
	r.noteWait(g, it)
	r.count(g, it, 1)
	r.noteChange(g)
	return it
}

// drop lets go of an item. It stays in its group until sweep.
func (r *Run) drop(g *group, it *item) {
	it.isDropped = true
	if it.isSaved {
		g.dropped = append(g.dropped, it.serial)
	}
	r.count(g, it, -1)
	r.noteChange(g)
}

func (r *Run) sweep(g *group) {
	isDropped := func(it *item) bool { return it.isDropped }
	g.items, r.openers = slices.DeleteFunc(g.items, isDropped), slices.DeleteFunc(r.openers, isDropped)
	if len(g.items) > 0 {
		return
	}
	delete(r.groups, g.groupKey)
	if g.isHandoff {
		r.handoffs--
	}
}

func (r *Run) count(g *group, it *item, times int) {
	r.items += times
	r.weight += times * it.weight
	r.bytes += times * len(it.packed.Record)
	if it.isSpan {
		r.spans += times
	}
	if it.isChild {
		r.children += times
	}
	if it.isTimed {
		r.timed += times
	}
	if it.wait == span.WaitWatch {
		g.watchers += times
	}
}

func (r *Run) noteChange(g *group) {
	if !g.isUnsaved {
		g.isUnsaved = true
		r.unsaved = append(r.unsaved, g)
	}
}

// since returns when the wait of an item began.
func (g *group) since(it *item) time.Duration {
	if it.wait == span.WaitRemember || it.wait == span.WaitSilence {
		return g.active
	}
	return it.arrived
}

func (r *Run) noteWait(g *group, it *item) {
	if !r.hasWait[it.wait] || g.since(it) < r.oldest[it.wait] {
		r.oldest[it.wait], r.hasWait[it.wait] = g.since(it), true
	}
}
