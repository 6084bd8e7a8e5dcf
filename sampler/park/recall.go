package park

import (
	"container/heap"
	"context"
	"slices"

	"tracefixd/sampler"
	"tracefixd/span"
)

// Recall is the way of some kept runs out of the lot: Wanted, Fetch, Take, and, once their spans are safe elsewhere, Finish.
// A crash on the way repeats it. Only one may be under way.
type Recall struct {
	Runs []*Recalled
	// More says that other runs are wanted too.
	More bool
}

// Recalled is a kept run.
type Recalled struct {
	Reason sampler.Reason
	// Partial says that its earliest spans are gone.
	Partial bool
	// Spans are in order of arrival, with the memos among them.
	Spans []span.Packed

	id span.TraceID
	// The spans are those in records from up to and including to.
	from, to uint64
	next     uint64
	counted  uint32
}

// maxRecall keeps a burst of failures from being read into memory all at once.
const maxRecall = 20_000

// Wanted returns some kept runs that have spans to recall, or nil. All that was added must have been committed.
func (l *Lot) Wanted() *Recall {
	if len(l.wanted) == 0 {
		return nil
	}
	recall, spans := &Recall{}, 0
	for id := range l.wanted {
		k, r := l.kept[id], l.runs[keyOf(id)]
		recall.Runs = append(recall.Runs, &Recalled{Reason: k.reason, Partial: k.partial, id: id, from: k.recalled, to: l.latest(r)})
		if spans += int(r.spans); spans > maxRecall {
			recall.More = len(recall.Runs) < len(l.wanted)
			break
		}
	}
	return recall
}

// Fetch reads the runs' spans, from the newest record back, and each record once.
func (l *Lot) Fetch(ctx context.Context, recall *Recall) error {
	pending := byNext(slices.Clone(recall.Runs))
	for _, r := range pending {
		r.next = r.to
	}
	if heap.Init(&pending); len(pending) > 0 {
		if err := l.log.Wait(ctx, pending[0].next+1); err != nil {
			return err
		}
	}
	for len(pending) > 0 {
		position := pending[0].next
		here := map[span.TraceID]*Recalled{}
		for len(pending) > 0 && pending[0].next == position {
			r := heap.Pop(&pending).(*Recalled)
			here[r.id] = r
		}
		if err := l.fetchRecord(position, here); err != nil {
			return err
		}
		for _, r := range here {
			if r.next < position && r.next >= r.from {
				heap.Push(&pending, r)
			}
		}
	}
	for _, r := range recall.Runs {
		slices.Reverse(r.Spans)
	}
	return nil
}

func (l *Lot) fetchRecord(position uint64, runs map[span.TraceID]*Recalled) error {
	var items []item
	lost, err := l.read(position, func(it *item) {
		if !it.isNote && runs[it.trace] != nil {
			items = append(items, *it)
		}
	})
	for _, it := range slices.Backward(items) {
		r := runs[it.trace]
		r.Spans, r.next = append(r.Spans, it.packed.Own()), min(r.next, position-uint64(it.previous))
		if !it.memo {
			r.counted++
		}
	}
	for _, r := range runs {
		r.Partial = r.Partial || lost
	}
	return err
}

// Take takes the fetched spans out of the lot's count. It returns how many others of their runs turned out to be gone.
func (l *Lot) Take(recall *Recall) (gone int64) {
	for _, recalled := range recall.Runs {
		key := keyOf(recalled.id)
		r, k := l.runs[key], l.kept[recalled.id]
		k.recalled, k.partial = recalled.to+1, recalled.Partial
		r.spans -= recalled.counted
		l.spans -= int64(recalled.counted)
		if l.latest(r) == recalled.to {
			gone += int64(r.spans)
			r.spans = 0
			delete(l.wanted, recalled.id)
		}
		l.runs[key] = r
	}
	l.spans -= gone
	return gone
}

// Finish has the next Commit note that the runs need not be recalled again.
func (l *Lot) Finish(recall *Recall) {
	for _, r := range recall.Runs {
		l.notes = append(l.notes, item{trace: r.id, isNote: true, kept: kept{r.Reason, r.to + 1, r.Partial}})
	}
}

// byNext is a heap of runs, the one with the newest unread record first.
type byNext []*Recalled

func (h *byNext) Len() int           { return len(*h) }
func (h *byNext) Less(i, j int) bool { return (*h)[i].next > (*h)[j].next }
func (h *byNext) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *byNext) Push(r any)         { *h = append(*h, r.(*Recalled)) }

func (h *byNext) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
