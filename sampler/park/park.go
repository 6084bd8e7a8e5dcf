// Package park keeps the spans of unsampled runs on disk for a while, in case
// a reason to keep their run shows up.
//
// Memory holds a few bytes a run: the position of its latest record. On disk
// each span points to the run's record before that.
package park

import (
	"context"
	"time"

	"github.com/cespare/xxhash/v2"

	"tracefixd/sampler"
	"tracefixd/span"
	"tracefixd/span/wire"
	"tracefixd/store"
)

type run struct {
	sampler.Run
	// spans counts those that are parked and not recalled.
	spans uint32
	// last is the low half of the position of the run's latest record.
	last uint32
}

// kept is a run that has a reason.
type kept struct {
	reason sampler.Reason
	// The run's spans in records before recalled have been recalled.
	recalled uint64
	partial  bool
}

// maxRuns bounds memory. Past it, the window shortens.
const maxRuns = 1 << 20

// Lot is the parked spans. Except for Wait, Fetch, Trim and MaxSize, its methods must not run concurrently.
type Lot struct {
	store *store.Store
	log   *store.Log
	keep  sampler.Keep

	runs map[uint64]run
	kept map[span.TraceID]*kept
	// wanted holds the kept runs that have spans to recall.
	wanted map[span.TraceID]struct{}
	// arriving and notes are written by the next Commit.
	arriving []item
	notes    []item
	packs    span.PackWriter
	position uint64 // of the latest record
	spans    int64
	rolled   time.Time
}

// Open opens the lot in a store.
func Open(s *store.Store) (*Lot, error) {
	const largestSegment = 16 << 20
	log, err := s.OpenLog("parked", min(s.MaxSize()/32, largestSegment))
	return &Lot{store: s, log: log, runs: map[uint64]run{}, kept: map[span.TraceID]*kept{}, wanted: map[span.TraceID]struct{}{}}, err
}

// Close seals the lot.
func (l *Lot) Close() error { return l.log.Close() }

// SetKeep sets the reasons to keep a run, and the window.
func (l *Lot) SetKeep(keep sampler.Keep) { l.keep = keep }

// Parked counts the parked spans.
func (l *Lot) Parked() int64 { return l.spans }

// Size returns the lot's bytes on disk.
func (l *Lot) Size() int64 { return l.log.SizeFrom(0) }

// MaxSize returns the lot's share of the store.
func (l *Lot) MaxSize() int64 { return l.store.MaxSize() / 4 }

// Two traces with one key would share their totals, but not their spans.
func keyOf(id span.TraceID) uint64 { return xxhash.Sum64(id[:]) }

// Span is a span to park.
type Span struct {
	TraceID    span.TraceID
	Start, End uint64
	Failed     bool
	// Memo says that it is a note between a run's parts, and not to be counted.
	Memo   bool
	Packed span.Packed
}

// Add parks a span. Its body must stay as it is until the next Commit.
func (l *Lot) Add(s *Span) {
	l.note(s)
	l.arriving = append(l.arriving, item{trace: s.TraceID, packed: s.Packed, memo: s.Memo})
}

func (l *Lot) note(s *Span) {
	key := keyOf(s.TraceID)
	r := l.runs[key]
	reason := sampler.NoReason
	if !s.Memo {
		reason = l.keep.Note(&r.Run, s.Start, s.End, s.Failed)
		r.spans++
		l.spans++
	}
	l.runs[key] = r
	l.want(s.TraceID, reason)
}

// Spend adds tokens that were counted once to a run.
func (l *Lot) Spend(id span.TraceID, usage *span.Usage) {
	key := keyOf(id)
	if r, parked := l.runs[key]; parked {
		reason := l.keep.Spend(&r.Run, usage)
		if l.runs[key] = r; reason != sampler.NoReason && l.kept[id] == nil {
			l.want(id, reason)
		}
	}
}

func (l *Lot) want(id span.TraceID, reason sampler.Reason) {
	if reason != sampler.NoReason && l.kept[id] == nil {
		l.kept[id] = &kept{reason: reason}
	}
	if l.kept[id] != nil {
		l.wanted[id] = struct{}{}
	}
}

// Commit writes what was added. It returns the end to Wait for.
func (l *Lot) Commit() (end uint64) {
	return l.log.Append(func(b []byte, position uint64) []byte {
		if len(l.arriving)+len(l.notes) == 0 {
			return b
		}
		l.position = position
		l.packs.Reset()
		b = wire.AppendUint(b, len(l.arriving)+len(l.notes))
		for _, it := range l.arriving {
			it.previous = l.link(it.trace, position)
			b = it.append(b, &l.packs)
		}
		for _, it := range l.notes {
			b = it.append(b, &l.packs)
		}
		clear(l.arriving)
		l.arriving, l.notes = l.arriving[:0], l.notes[:0]
		return b
	})
}

// link makes position the run's latest record, and returns how far back the one before it is, or 0.
func (l *Lot) link(id span.TraceID, position uint64) (distance uint32) {
	key := keyOf(id)
	r := l.runs[key]
	// last is kept one up, so that 0 can mean "none".
	if r.last != 0 {
		distance = uint32(position+1) - r.last
	}
	r.last = uint32(position + 1)
	l.runs[key] = r
	return distance
}

func (l *Lot) latest(r run) uint64 { return l.position - uint64(uint32(l.position+1)-r.last) }

// Wait returns once the commits up to end are synced.
func (l *Lot) Wait(ctx context.Context, end uint64) error { return l.log.Wait(ctx, end) }

// Expire gives up the oldest spans: those past the window, and more if the lot
// is over room bytes or tracks too many runs. It returns how many were not recalled, and the floor to Trim to.
func (l *Lot) Expire(now time.Time, room int64) (expired int64, floor uint64) {
	segments := l.log.Segments()
	if len(segments) == 0 {
		return 0, 0
	}
	// Segments go as a whole, so none may span much of the window.
	const segmentsInWindow = 8
	if now.Sub(l.rolled) > l.keep.Window/segmentsInWindow {
		l.rolled = now
		l.log.Roll()
	}
	size, crowded := l.Size(), len(l.runs) > maxRuns
	for i, s := range segments {
		isOld, isLast := now.Sub(s.Written) > l.keep.Window, i == len(segments)-1
		if isOld && isLast && len(l.runs) > 0 {
			// The newest segment always stays, so follow it with one that holds nothing.
			l.log.Roll()
			l.notes = append(l.notes, item{isNote: true})
		}
		if isLast || !isOld && size <= room && (!crowded || i > 0) {
			break
		}
		size, floor = size-s.Size, s.End
	}
	if floor == 0 {
		return 0, 0
	}
	for key, r := range l.runs {
		if l.latest(r) < floor {
			expired += int64(r.spans)
			delete(l.runs, key)
		}
	}
	for id := range l.kept {
		if _, remembered := l.runs[keyOf(id)]; !remembered {
			delete(l.kept, id)
			delete(l.wanted, id)
		}
	}
	if l.spans -= expired; len(l.runs) == 0 {
		l.runs = map[uint64]run{} // a map never shrinks
		l.log.Rest()
	}
	return expired, floor
}

// Trim deletes the files of the spans that Expire gave up.
func (l *Lot) Trim(floor uint64) error { return l.log.Trim(floor) }
