package splice

import (
	"math"

	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/span/wire"
)

// archive holds the encoded trees of traces of which nothing is expected, oldest
// first. Most remembered traces are here, in a form that costs the garbage collector nothing.
type archive struct {
	index  map[span.TraceID]place
	chunks []*chunk
	// first is the number of chunks[0].
	first uint32
	bytes int
}

type place struct{ chunk, offset uint32 }

// chunk is a series of entries, each a trace id and a tree. They are forgotten together.
type chunk struct {
	entries        []byte
	opened, active int64
	// base is the journal position from which all entries can be rebuilt.
	base uint64
	// pinsUntil is the latest end in an entry that may have pinned a span still to come.
	pinsUntil uint64
}

const (
	indexCost   = 48
	unjournaled = math.MaxUint64
)

func (a *archive) cost() int { return a.bytes + len(a.index)*indexCost }

// add starts a new chunk when the last has chunkSize bytes, or is older than maxAge.
func (a *archive) add(id span.TraceID, tree []byte, pinsUntil uint64, now int64, chunkSize int, maxAge int64) {
	const idAndLength = len(id) + 4
	last := len(a.chunks) - 1
	if last < 0 || len(a.chunks[last].entries)+idAndLength+len(tree) > chunkSize || now-a.chunks[last].opened > maxAge {
		a.chunks, last = append(a.chunks, &chunk{entries: make([]byte, 0, chunkSize), opened: now, base: unjournaled}), last+1
	}
	if a.index == nil {
		a.index = map[span.TraceID]place{}
	}
	c := a.chunks[last]
	offset := len(c.entries)
	a.index[id] = place{a.first + uint32(last), uint32(offset)}
	c.entries = wire.AppendString(append(c.entries, id[:]...), view.String(tree))
	c.active, c.pinsUntil = now, max(c.pinsUntil, pinsUntil)
	a.bytes += len(c.entries) - offset
}

// take removes a trace, and returns its tree.
func (a *archive) take(id span.TraceID) (tree string, found bool) {
	at, found := a.index[id]
	if !found {
		return "", false
	}
	delete(a.index, id)
	r := wire.NewReader(view.String(a.chunks[at.chunk-a.first].entries[int(at.offset)+len(id):]))
	return r.String(), true
}

// each visits the entries of chunks[i] that have not been taken.
func (a *archive) each(i int, visit func(id span.TraceID, tree string)) {
	entries := a.chunks[i].entries
	for r := wire.NewReader(view.String(entries)); r.More(); {
		here := place{a.first + uint32(i), uint32(len(entries) - len(r.Rest()))}
		var id span.TraceID
		r.Fill(id[:])
		tree := r.String()
		if at, found := a.index[id]; found && at == here {
			visit(id, tree)
		}
	}
}

// dropOldest forgets the oldest chunk, and returns it and how many traces were in it.
func (a *archive) dropOldest() (oldest *chunk, traces int) {
	oldest, traces = a.chunks[0], len(a.index)
	a.each(0, func(id span.TraceID, _ string) { delete(a.index, id) })
	a.chunks[0] = nil
	a.chunks, a.first, a.bytes = a.chunks[1:], a.first+1, a.bytes-len(oldest.entries)
	if traces -= len(a.index); len(a.chunks) == 0 {
		a.index = nil // a map never shrinks
	}
	return oldest, traces
}

// journaled notes that the chunks that were started or rewritten since the last call are in the record at position.
func (a *archive) journaled(position uint64) {
	for _, c := range a.chunks {
		c.base = min(c.base, position)
	}
}
