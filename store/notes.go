package store

import (
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// Notes are bytes that belong to no trace, and of which only the latest are needed.
// They are durable with the next commit, and move to a Ring before its segment is deleted.
type Notes interface {
	// AppendUnsaved encodes what has changed since it was last called.
	AppendUnsaved(b []byte) []byte
	// Apply takes that back, in order. The latest part of it may come twice.
	Apply(encoded []byte)
}

// noteKeeper has a Journal's Notes.
type noteKeeper struct {
	Notes
	ring *Ring
	// unmoved is what has been committed and is not in the ring, in the given pieces. Journal.mu guards both.
	unmoved []byte
	pieces  []notePiece
}

// notePiece is the notes of one commit.
type notePiece struct {
	size     int
	position uint64 // in the commit's segment
}

// KeepNotes gives notes what was saved of them, and saves their changes from now on. It must precede any commit.
func (j *Journal) KeepNotes(notes Notes, ring *Ring) error {
	ring.isSynced = true
	ring.Each(notes.Apply)
	j.notes = noteKeeper{Notes: notes, ring: ring}
	return j.eachFrame(j.last.notesFrom, j.End(), func(payload []byte, position uint64) {
		for r := tagged.Read(view.String(payload)); r.Next(); {
			if r.Number() == commitNotes {
				notes.Apply(view.Bytes(r.Text()))
				j.notes.unmoved = append(j.notes.unmoved, r.Text()...)
				j.notes.pieces = append(j.notes.pieces, notePiece{len(r.Text()), position})
			}
		}
	})
}

// takeUnsaved returns the notes for the commit at a position, which are valid until the next.
func (k *noteKeeper) takeUnsaved(position uint64) []byte {
	if k.Notes == nil {
		return nil
	}
	start := len(k.unmoved)
	k.unmoved = k.AppendUnsaved(k.unmoved)
	if len(k.unmoved) > start {
		k.pieces = append(k.pieces, notePiece{len(k.unmoved) - start, position})
	}
	return k.unmoved[start:]
}

// takeBefore returns the notes that are before a position, a commit's at a time.
func (k *noteKeeper) takeBefore(position uint64) (taken [][]byte) {
	for len(k.pieces) > 0 && k.pieces[0].position < position {
		size := k.pieces[0].size
		taken, k.unmoved, k.pieces = append(taken, k.unmoved[:size]), k.unmoved[size:], k.pieces[1:]
	}
	return taken
}

// moveNotes makes the ring hold the notes that are before the start of a segment.
// They must be durable: recovery applies the journal's over the ring's, so the ring must not be ahead.
func (j *Journal) moveNotes(before uint64) {
	j.mu.Lock()
	moving := j.notes.takeBefore(before)
	j.mu.Unlock()
	for _, piece := range moving {
		j.notes.ring.Append(func(frame []byte) []byte { return append(frame, piece...) })
	}
	if len(moving) > 0 {
		j.notes.ring.sync()
	}
	j.mu.Lock()
	j.last.notesFrom = max(j.last.notesFrom, before)
	j.mu.Unlock()
}
