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
	// unmoved is what has been committed and is not in the ring, in pieces of the given sizes. Journal.mu guards both.
	unmoved []byte
	sizes   []int
}

// KeepNotes gives notes what was saved of them, and saves their changes from now on. It must precede any commit.
func (j *Journal) KeepNotes(notes Notes, ring *Ring) error {
	ring.isSynced = true
	ring.Each(notes.Apply)
	j.notes = noteKeeper{Notes: notes, ring: ring}
	return j.eachFrame(j.last.notesFrom, j.End(), func(payload []byte, _ uint64) {
		for r := tagged.Read(view.String(payload)); r.Next(); {
			if r.Number() == commitNotes {
				notes.Apply(view.Bytes(r.Text()))
				j.notes.unmoved = append(j.notes.unmoved, r.Text()...)
				j.notes.sizes = append(j.notes.sizes, len(r.Text()))
			}
		}
	})
}

// takeUnsaved returns the notes for a commit, which are valid until the next.
func (k *noteKeeper) takeUnsaved() []byte {
	if k.Notes == nil {
		return nil
	}
	start := len(k.unmoved)
	k.unmoved = k.AppendUnsaved(k.unmoved)
	if len(k.unmoved) > start {
		k.sizes = append(k.sizes, len(k.unmoved)-start)
	}
	return k.unmoved[start:]
}

// moveNotes makes the ring hold the notes that are before the start of a segment.
func (j *Journal) moveNotes(before uint64) {
	j.mu.Lock()
	moving := j.notes
	isDue := j.last.notesFrom < before
	if isDue {
		j.notes.unmoved, j.notes.sizes = make([]byte, 0, len(moving.unmoved)), nil
	}
	j.mu.Unlock()
	if !isDue {
		return
	}
	for _, size := range moving.sizes {
		moving.ring.Append(func(frame []byte) []byte { return append(frame, moving.unmoved[:size]...) })
		moving.unmoved = moving.unmoved[size:]
	}
	if len(moving.sizes) > 0 {
		moving.ring.sync()
	}
	j.mu.Lock()
	j.last.notesFrom = before
	j.mu.Unlock()
}
