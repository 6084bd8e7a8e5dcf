package splice

import (
	"math"
	"time"

	"tracefixd/span"
	"tracefixd/span/wire"
)

// The journal is a series of records at rising positions. Each holds, for the
// traces that changed, either the complete tree or the changed nodes.

// forgotten is the base of a trace that is no longer in Splicer.traces.
const forgotten = math.MaxUint64

func (s *Splicer) markDirty(t *trace) {
	if s.journaling && !t.dirty {
		t.dirty = true
		s.dirty = append(s.dirty, t)
	}
}

func (s *Splicer) noteArchived(id span.TraceID, tree string) {
	if s.journaling {
		s.archived = append(wire.AppendBools(append(s.archived, id[:]...), true), tree...)
	}
}

// Journal appends to b what has changed since the last call, for the record at position. It appends nothing if nothing has.
func (s *Splicer) Journal(b []byte, position uint64) []byte {
	for _, a := range s.archives() {
		a.journaled(position)
	}
	if len(s.dirty)+len(s.archived) == 0 {
		return b
	}
	s.packs.Reset()
	b = append(wire.AppendUint(b, s.blindBefore), s.archived...)
	for _, t := range s.dirty {
		if !t.dirty {
			continue
		}
		b = s.appendTree(wire.AppendBools(append(b, t.id[:]...), t.rewrite), t, t.rewrite)
		if t.rewrite && t.base != forgotten {
			s.rebase(t, position)
		}
		t.dirty, t.rewrite = false, false
	}
	clear(s.dirty)
	s.dirty, s.archived = s.dirty[:0], wire.Emptied(s.archived)
	return b
}

func (s *Splicer) rebase(t *trace, position uint64) {
	t.base = position
	s.written.remove(t)
	s.written.push(t)
}

// Floor returns the position of the oldest journal record that is still needed, if any is. It is valid after Journal.
func (s *Splicer) Floor() (position uint64, needed bool) {
	if position = unjournaled; s.written.front != nil {
		position = s.written.front.base
	}
	for _, a := range s.archives() {
		for _, c := range a.chunks {
			position = min(position, c.base)
		}
	}
	return position, position != unjournaled
}

// Rewrite has the next Journal write out in full about size bytes of the oldest
// traces that need records before position, which raises the Floor.
func (s *Splicer) Rewrite(position uint64, size int) {
	for t := s.written.front; size > 0; {
		a, i := s.oldestChunk()
		switch {
		case t != nil && t.base < position && (a == nil || t.base <= a.chunks[i].base):
			t.rewrite = true
			s.markDirty(t)
			size, t = size-t.size, t.links[byJournal].next
		case a != nil && a.chunks[i].base < position:
			a.each(i, s.noteArchived)
			a.chunks[i].base = unjournaled
			size -= len(a.chunks[i].entries)
		default:
			return
		}
	}
}

func (s *Splicer) oldestChunk() (oldest *archive, position int) {
	for _, a := range s.archives() {
		for i, c := range a.chunks {
			if oldest == nil || c.base < oldest.chunks[position].base {
				oldest, position = a, i
			}
		}
	}
	return oldest, position
}

// Replay applies a journal record. Restored spans start their hold anew, which gives senders time to retry.
func (s *Splicer) Replay(record string, position uint64, now time.Time) error {
	at := now.UnixNano()
	r := wire.NewReader(record)
	var packs span.PackReader
	s.blindBefore, s.blindUntil = r.Uint(), at+s.remember
	journaling := s.journaling
	s.journaling = false
	defer func() { s.journaling = journaling }()
	for r.More() {
		var id span.TraceID
		var complete bool
		r.Fill(id[:])
		if r.Bools(&complete); complete {
			s.discard(id)
		}
		t := s.open(id)
		s.readTree(t, &r, complete, &packs, at)
		if t.rewrite {
			// Changes without the tree they were made to: its record is lost, or no longer needed.
			t.lossy, t.rewrite = t.lossy || !complete, false
			s.rebase(t, position)
		}
		s.file(t, at)
	}
	// Traces that were evicted the first time round must not all pile up now.
	s.evictFinished(at)
	for _, a := range s.archives() {
		a.journaled(position)
	}
	return r.Err()
}

func (s *Splicer) discard(id span.TraceID) {
	for _, a := range s.archives() {
		a.take(id)
	}
	if t := s.traces[id]; t != nil {
		for _, h := range t.waiting {
			s.memory.release(h)
		}
		s.timers.stop(t)
		s.forget(t)
	}
}
