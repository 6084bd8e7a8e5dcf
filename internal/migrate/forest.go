package migrate

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
	"tracefixd/splice/usage"
)

// forest is the trees of all traces, as their journal leaves them. It is about as large
// as the previous version's memory was, since older entries are before the floor.
type forest struct {
	origins *origins
	// A trace is in one of the two. Most are whole, and stay encoded, which takes far less memory.
	open    map[span.TraceID]*tree
	encoded map[span.TraceID]string
	// blindBefore is the latest start of a span whose pin may have been forgotten with its whole tree, or 0.
	blindBefore uint64
}

func newForest(origins *origins) *forest {
	return &forest{origins: origins, open: map[span.TraceID]*tree{}, encoded: map[span.TraceID]string{}}
}

// replay applies a section, which has for each trace that changed either its complete tree or the changed nodes.
func (f *forest) replay(section string) error {
	r := newReader(section)
	list := spanList{origins: f.origins}
	f.blindBefore = r.Uint()
	for r.More() {
		id := r.traceID()
		var isComplete bool
		r.Bools(&isComplete)
		t := f.take(id)
		if t == nil || isComplete {
			t = &tree{root: usage.None, isLossy: !isComplete} // what it changes is lost, or was no longer needed
		}
		entry := r.rest
		t.read(r, isComplete, &list)
		if err := r.err(); err != nil {
			return err
		}
		if isComplete && !t.isLossy && len(t.waiting) == 0 {
			f.encoded[id] = strings.Clone(entry[:len(entry)-len(r.rest)])
		} else {
			f.open[id] = t
		}
	}
	return nil
}

// take removes a tree, and returns it or nil.
func (f *forest) take(id span.TraceID) *tree {
	t := f.open[id]
	if entry, found := f.encoded[id]; found {
		t = &tree{root: usage.None}
		t.read(newReader(entry), true, nil)
	}
	delete(f.open, id)
	delete(f.encoded, id)
	return t
}

func (f *forest) ids() []span.TraceID {
	return slices.AppendSeq(slices.Collect(maps.Keys(f.open)), maps.Keys(f.encoded))
}

// noteSent gives a tree that was cut down for lack of memory a span that was sent, and the pin on its parent.
func (f *forest) noteSent(s *span.Span, edit *span.Edit) {
	t := f.open[s.TraceID]
	if t == nil || !t.isLossy {
		return
	}
	n := t.find(edit.ID)
	if t.nodes[n].State == missing {
		times := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, s.Start), s.End)
		t.nodes[n].State, t.nodes[n].Stamp, t.nodes[n].IsAwaited = sent, uint32(xxhash.Sum64(times)), false
	}
	if !edit.Parent.IsZero() {
		parent := t.find(edit.Parent)
		t.nodes[parent].IsPinned = true
	}
}
