package splice

import (
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/span/wire"
)

// trace is a tree in progress, and its place among the others.
type trace struct {
	tree

	id     span.TraceID
	links  [orders]struct{ previous, next *trace }
	active int64  // when a span last came or went
	latest uint64 // the latest end among its spans
	// base is the journal position from which the trace can be rebuilt.
	base     uint64
	size     int // its share of memory.skeletons
	bound    int // its share of memory.bound
	standing standing
	// hasRemoteParent says that the trace names a parent that it does not wait for.
	hasRemoteParent bool
	touched         bool
	dirty           bool
	rewrite         bool // the next journal record replaces all earlier ones
}

// standing decides what happens to a trace when memory runs out.
type standing uint8

const (
	unfinished standing = iota
	finished            // whole, and nothing waits; but too large for the archive
	shed                // cut down to its removed nodes
	standings
)

// maxArchived is the largest tree worth encoding anew each time a late span comes.
const maxArchived = 256

// open returns the trace with id, making it or taking it out of an archive.
func (s *Splicer) open(id span.TraceID) *trace {
	t := s.traces[id]
	if t != nil {
		return t
	}
	t = s.newTrace(id)
	s.traces[id] = t
	s.queues[unfinished].push(t)
	s.written.push(t)
	for _, a := range s.archives() {
		if encoded, found := a.take(id); found {
			r := wire.NewReader(encoded)
			s.readTree(t, &r, true, nil, 0)
		}
	}
	return t
}

func (s *Splicer) archives() [2]*archive { return [...]*archive{&s.finished, &s.stubs} }

func (s *Splicer) newTrace(id span.TraceID) *trace {
	t := s.spareTraces.take()
	*t = trace{id: id, rewrite: true, tree: tree{
		root: none, timer: -1, nodes: t.nodes[:0], waiting: t.waiting[:0], changed: t.changed[:0], ledger: ledger{entries: t.ledger.entries[:0]},
	}}
	return t
}

// file notes activity in t, and puts it where it now belongs. The caller must not use t again.
func (s *Splicer) file(t *trace, now int64) {
	t.active = now
	switch {
	case len(t.waiting) > 0 || !t.whole() || t.lossy:
		s.stand(t, unfinished)
	case len(t.nodes) > maxArchived:
		s.stand(t, finished)
	default:
		s.archive(t, &s.finished)
	}
}

func (s *Splicer) stand(t *trace, standing standing) {
	s.queues[t.standing].remove(t)
	s.queues[standing].push(t)
	s.markDirty(t)

	bound := 0
	if standing != finished && t.removed > 0 {
		bound = traceCost + t.removed*nodeCost
	}
	s.memory.restate(t, standing, t.cost(), bound)
}

func (s *Splicer) archive(t *trace, a *archive) {
	const (
		chunksInLimit, largestChunk = 64, 128 << 10
		chunksInRemember            = 16
	)
	s.buffer = s.appendTree(s.buffer[:0], t, true)
	a.add(t.id, s.buffer, t.pinsUntil(), t.active, min(s.limit/chunksInLimit, largestChunk), s.remember/chunksInRemember)
	s.noteArchived(t.id, view.String(s.buffer))
	s.forget(t)
	if t.dirty {
		t.dirty = false // the archive's entry stands for it
	} else if t.index == nil {
		s.spareTraces.give(t)
	}
}

// pinsUntil returns a time by which any span has started that t may have pinned and that may still come.
func (t *trace) pinsUntil() uint64 {
	if t.lossy || t.hasRemoteParent {
		return t.latest
	}
	return 0
}

func (s *Splicer) forget(t *trace) {
	s.queues[t.standing].remove(t)
	s.written.remove(t)
	s.memory.restate(t, unfinished, 0, 0)
	delete(s.traces, t.id)
	t.base = forgotten
}

// expire forgets the traces that have been quiet for long enough.
func (s *Splicer) expire(now int64) {
	for i := range s.queues {
		for t := s.queues[i].front; t != nil && now-t.active >= s.remember; t = s.queues[i].front {
			if len(t.waiting) > 0 { // the hold is longer than the memory
				s.file(t, now)
			} else {
				s.forget(t)
			}
		}
	}
	for _, a := range s.archives() {
		for len(a.chunks) > 0 && now-a.chunks[0].active >= s.remember {
			a.dropOldest()
		}
	}
	if now >= s.blindUntil {
		s.blindBefore = 0
	}
}
