package splice

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"time"

	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// Two tracers of one framework each have a span for every tool call and agent, often in subtrees and batches of their own.

// apart is how far the two may be from each other at either end.
const apart = uint64(10 * time.Millisecond)

// demoteToolTwins demotes each tool that goes if another scope's span of that call has left, or goes too and began earlier.
// A failed span comes first, since a tracer outside the framework's handler sees no failure.
func (s *Splicer) demoteToolTwins(t *Trace) {
	for _, w := range s.going {
		if w.IsTool && !w.Tentative {
			s.tools = append(s.tools, w)
		}
	}
	slices.SortFunc(s.tools, func(a, b *waitingSpan) int {
		if a.Failed != b.Failed {
			return cmp.Compare(b.failures(), a.failures())
		}
		if a.Start != b.Start || a.End != b.End {
			return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
		}
		return cmp.Compare(a.scope(), b.scope())
	})
	for _, w := range s.tools {
		if t.tools.left.add(execution{start: w.Start, end: w.End, tool: uint32(w.toolName()), scope: w.scope()}) {
			t.demote(w, w.Role)
		}
	}
	clear(s.tools)
	s.tools = s.tools[:0]
}

// repeatsAgent reports whether w is an agent directly below one that the metrics cannot tell from it, at the same time.
func (t *Trace) repeatsAgent(w *waitingSpan) bool {
	if !w.IsAgent {
		return false
	}
	above := t.waitingAt(t.nodes[w.node].parent)
	if above == nil || above.labels != w.labels {
		return false
	}
	fillsIt := w.End-w.Start > (above.End-above.Start)/10*9
	return fillsIt || coincide(w.Start, w.End, above.Start, above.End)
}

func coincide(start, end, otherStart, otherEnd uint64) bool {
	isNear := func(a, b uint64) bool { return max(a, b)-min(a, b) <= apart }
	return isNear(start, otherStart) && isNear(end, otherEnd) && start < otherEnd && otherStart < end
}

func (w *waitingSpan) failures() int {
	if w.Failed {
		return 1
	}
	return 0
}

func (w *waitingSpan) scope() uint32 { return w.packed.Tokens().Scope }

// execution is a tool's span that has left. A twin has the times of the call that it repeats.
type execution struct {
	start, end  uint64
	tool, scope uint32
	isTwin      bool
}

// executions are in order of start.
type executions struct{ list, unsaved []execution }

// add reports whether e repeats a call. Each scope has one span of a call.
func (es *executions) add(e execution) (isTwin bool) {
	const neighbours = 128
	near := es.list[es.after(max(e.start, apart+1)-apart-1):es.after(e.start+apart)]
	near = near[max(len(near)-neighbours, 0):]
	for _, call := range near {
		if !call.isTwin && call.scope != e.scope && call.tool == e.tool && coincide(e.start, e.end, call.start, call.end) && call.lacks(e.scope, near) {
			e.start, e.end, e.isTwin = call.start, call.end, true
			break
		}
	}
	es.insert(e)
	es.unsaved = append(es.unsaved, e)
	return e.isTwin
}

// lacks reports whether a scope has fewer spans than there are calls of e's tool at its times.
func (e execution) lacks(scope uint32, near []execution) bool {
	calls, spans := 0, 0
	for _, other := range near {
		if other.start != e.start || other.end != e.end || other.tool != e.tool {
			continue
		}
		if !other.isTwin {
			calls++
		}
		if other.scope == scope {
			spans++
		}
	}
	return spans < calls
}

// after returns the position of the first that starts after a time.
func (es *executions) after(start uint64) int {
	return sort.Search(len(es.list), func(i int) bool { return es.list[i].start > start })
}

func (es *executions) insert(e execution) { es.list = slices.Insert(es.list, es.after(e.start), e) }

func (es *executions) emptied() executions { return executions{es.list[:0], es.unsaved[:0]} }

// executionSize is that of its times, tool and scope, and a byte that says whether it is a twin.
const executionSize = 25

// append encodes all as one field, or else those that are new.
func (es *executions) append(b []byte, number tagged.Number, snapshot bool) []byte {
	due := es.unsaved
	if snapshot {
		due = es.list
	}
	b, start := tagged.Begin(b, number)
	for _, e := range due {
		b = binary.LittleEndian.AppendUint64(b, e.start)
		b = binary.LittleEndian.AppendUint64(b, e.end)
		b = binary.LittleEndian.AppendUint32(b, e.tool)
		b = binary.LittleEndian.AppendUint32(b, e.scope)
		b = append(b, 0)
		if e.isTwin {
			b[len(b)-1] = 1
		}
	}
	es.unsaved = es.unsaved[:0]
	return tagged.EndUnlessEmpty(b, number, start)
}

// read adds the content of a field that append wrote.
func (es *executions) read(message string) {
	for saved := range slices.Chunk(view.Bytes(message), executionSize) {
		es.insert(execution{
			start: binary.LittleEndian.Uint64(saved), end: binary.LittleEndian.Uint64(saved[8:]),
			tool: binary.LittleEndian.Uint32(saved[16:]), scope: binary.LittleEndian.Uint32(saved[20:]), isTwin: saved[24] != 0,
		})
	}
}
