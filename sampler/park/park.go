// Package park keeps the spans of an unsampled run for a while, in case a reason to keep the run shows up.
// It works on one trace at a time, does no I/O and reads no clock.
package park

import (
	"slices"
	"time"

	"tracefixd/sampler"
	"tracefixd/span"
	"tracefixd/span/tagged"
)

// Run is an unsampled trace. Its zero value is empty.
type Run struct {
	// Reason is why the run is kept, once there is one. Its spans are then to be recalled.
	Reason sampler.Reason
	// Partial says that some of its spans were given up.
	Partial bool

	items []item // in order of arrival
	// start and end are those of all its spans, and active is when the last came.
	start, end uint64
	active     time.Duration
	spans      int
	bytes      int

	// Of the items, saved have been encoded, and removed have left since then.
	saved, removed int
	unsaved        bool
}

// item is a span, or a fragment or memo that goes with the spans.
type item struct {
	packed  span.Packed
	arrived time.Duration
	isSpan  bool
}

// IsSpan reports whether a record counts as a span.
func IsSpan(b span.Borrowed) bool { return !b.IsMemo() && !b.Part().Fragment }

// Spans returns the number of parked spans.
func (r *Run) Spans() int { return r.spans }

// Size estimates the bytes that the run takes on disk and on the heap. They are 0 once it is forgotten.
func (r *Run) Size() (stored, memory int) {
	const runStored, itemStored, itemMemory = 40, 24, 64
	if r.active == 0 {
		return 0, 0
	}
	return runStored + r.bytes + len(r.items)*itemStored, r.bytes + len(r.items)*itemMemory
}

// Add parks a copy of a span, a fragment or a memo. now must be above 0.
func (r *Run) Add(keep *sampler.Keep, b span.Borrowed, failed bool, now time.Duration) {
	r.insert(b.Own(), now)
	r.active, r.unsaved = now, true
	if !r.items[len(r.items)-1].isSpan {
		return
	}
	outline := b.Outline()
	if r.end == 0 || outline.Start < r.start {
		r.start = outline.Start
	}
	r.end = max(r.end, outline.End)
	r.KeepFor(keep.Judge(failed, r.end-r.start))
}

func (r *Run) insert(packed span.Packed, arrived time.Duration) {
	it := item{packed, arrived, IsSpan(span.Borrowed(packed))}
	r.items = append(r.items, it)
	r.bytes += len(packed.Record)
	if it.isSpan {
		r.spans++
	}
}

// KeepFor gives the run a reason, unless it has one or is forgotten.
func (r *Run) KeepFor(reason sampler.Reason) {
	if r.Reason == sampler.NoReason && reason != sampler.NoReason && r.active != 0 {
		r.Reason, r.unsaved = reason, true
	}
}

// Due returns when the run needs Expire, or at once if it has items to recall.
func (r *Run) Due(keep *sampler.Keep) time.Duration {
	switch {
	case len(r.items) == 0:
		return r.active + keep.Window
	case r.Reason != sampler.NoReason:
		return 0
	}
	// A little later than the oldest item's window, so that a long run is not visited for each of them.
	return min(r.items[0].arrived+keep.Window+keep.Window/8, r.active+keep.Window)
}

// Recallable returns the items of a kept run, which stay until Remove.
func (r *Run) Recallable() []span.Packed {
	if r.Reason == sampler.NoReason {
		return nil
	}
	packed := make([]span.Packed, len(r.items))
	for i, it := range r.items {
		packed[i] = it.packed
	}
	return packed
}

// Remove lets go of the oldest items, and returns how many were spans.
func (r *Run) Remove(count int) (spans int) {
	count = min(count, len(r.items))
	for _, it := range r.items[:count] {
		r.bytes -= len(it.packed.Record)
		if it.isSpan {
			spans++
		}
	}
	r.items = slices.Delete(r.items, 0, count)
	r.spans -= spans
	r.removed += min(count, r.saved)
	r.saved -= min(count, r.saved)
	r.unsaved = r.unsaved || count > 0
	return spans
}

// Expire gives up the items that came by the given time, unless they are to be recalled,
// and forgets a run that has been silent since. It returns the number of spans that it gave up.
func (r *Run) Expire(arrivedBy time.Duration) (spans int) {
	if r.Reason == sampler.NoReason {
		count := 0
		for count < len(r.items) && r.items[count].arrived <= arrivedBy {
			count++
		}
		spans = r.Remove(count)
		r.Partial = r.Partial || spans > 0
	}
	if len(r.items) == 0 && r.active <= arrivedBy {
		*r = Run{removed: r.removed, unsaved: r.active != 0}
	}
	return spans
}

// MaxBytes bounds the records of one run, since a run is in memory as a whole.
const MaxBytes = 32 << 20

// Limit gives up the oldest items of a run that is over MaxBytes and not kept. It returns the number of spans.
func (r *Run) Limit() (spans int) {
	if r.bytes <= MaxBytes || r.Reason != sampler.NoReason {
		return 0
	}
	count := 0
	for left := r.bytes; left > MaxBytes*7/8; count++ {
		left -= len(r.items[count].packed.Record)
	}
	r.Partial = true
	return r.Remove(count)
}

// Shed makes room: it gives up the items of a run that is not kept, or forgets a run that has none.
func (r *Run) Shed() (spans int) {
	if len(r.items) == 0 {
		return r.Expire(r.active)
	}
	if r.Reason == sampler.NoReason {
		spans, r.Partial = r.Remove(len(r.items)), true
	}
	return spans
}

// The fields of a Run, or of its changes. Each item follows its arrival.
const (
	runRemoved = 1
	runReason  = 2
	runPartial = 3
	runStart   = 4
	runEnd     = 5
	runActive  = 6
	runArrived = 7
	runItem    = 8
)

// Append encodes the whole run, or else what has changed since the last call.
func (r *Run) Append(b []byte, snapshot bool, share span.Share) []byte {
	if snapshot {
		r.saved, r.removed, r.unsaved = 0, 0, r.active != 0
	}
	if !r.unsaved {
		return b
	}
	b = tagged.ExplicitUint(b, runRemoved, r.removed)
	b = tagged.Uint(b, runReason, r.Reason)
	b = tagged.Flag(b, runPartial, r.Partial)
	b = tagged.Uint(b, runStart, r.start)
	b = tagged.Uint(b, runEnd, r.end)
	b = tagged.Uint(b, runActive, r.active)
	for _, it := range r.items[r.saved:] {
		b = tagged.Uint(b, runArrived, it.arrived)
		b = it.packed.Append(b, runItem, share)
	}
	r.saved, r.removed, r.unsaved = len(r.items), 0, false
	return b
}

// Apply adds what Append wrote.
func (r *Run) Apply(message string, resolve span.Resolve) {
	var arrived time.Duration
	for fields := tagged.Read(message); fields.Next(); {
		switch fields.Number() {
		case runRemoved:
			r.Remove(int(fields.Uint()))
			*r = Run{items: r.items, spans: r.spans, bytes: r.bytes}
		case runReason:
			r.Reason = sampler.Reason(fields.Uint())
		case runPartial:
			r.Partial = true
		case runStart:
			r.start = fields.Uint()
		case runEnd:
			r.end = fields.Uint()
		case runActive:
			r.active = time.Duration(fields.Uint())
		case runArrived:
			arrived = time.Duration(fields.Uint())
		case runItem:
			r.insert(span.ReadPacked(fields.Text(), resolve), arrived)
		}
	}
	r.saved = len(r.items)
}
