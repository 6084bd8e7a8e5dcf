package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// words are Notes that remember each word once.
type words struct {
	all     []string
	unsaved string
}

func (w *words) AppendUnsaved(b []byte) []byte {
	b, w.unsaved = append(b, w.unsaved...), ""
	return b
}

func (w *words) Apply(encoded []byte) {
	for word := range strings.FieldsSeq(string(encoded)) {
		if !slices.Contains(w.all, word) {
			w.all = append(w.all, word)
		}
	}
}

func TestNotesOutlastTheirSegmentsAndRestarts(t *testing.T) {
	dir := t.TempDir()
	var want []string
	for round := range 12 {
		q, notes := openQueued(t, dir), &words{}
		check(q.KeepNotes(notes, q.store.OpenRing("notes", 1<<16)))
		if !slices.Equal(notes.all, want) {
			t.Fatalf("after %d restarts: got %v, want %v", round, notes.all, want)
		}
		for step := range round % 5 {
			want = append(want, fmt.Sprint(round, "-", step))
			notes.unsaved = want[len(want)-1] + " "
			check(q.add(0, "record"))
			if step%2 == 1 {
				q.drain(q.a)
				q.drain(q.b)
				check(q.checkpoint(t.Context(), 0, 0, q.floor()))
			}
		}
		q.close()
	}
	if files := segmentFiles(dir); len(files) > 4 {
		t.Errorf("%d segments are left", len(files))
	}
}
