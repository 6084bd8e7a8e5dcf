package pipeline

import (
	"cmp"
	"context"
	"hash/maphash"
	"iter"
	"slices"

	"tracefixd/internal/status/metrics"
	"tracefixd/span"
)

// batch is the items of one chunk, grouped by trace. It is a worker's scratch space.
type batch struct {
	items  []item
	buffer []byte
	// ids lists the traces in order of their first item. For each, first and last are positions in items.
	ids         []span.TraceID
	first, last []int32
	next        []int32 // for each item, the position of its trace's next, or -1
	positions   map[span.TraceID]int32
}

// group sorts by trace the items that have one of the given routes.
func (b *batch) group(routes route) {
	if b.positions == nil {
		b.positions = map[span.TraceID]int32{}
	}
	clear(b.positions)
	b.ids, b.first, b.last, b.next = b.ids[:0], b.first[:0], b.last[:0], b.next[:0]
	for i := range int32(len(b.items)) {
		b.next = append(b.next, -1)
		it := &b.items[i]
		if it.route&routes == 0 {
			continue
		}
		if position, known := b.positions[it.traceID]; known {
			b.next[b.last[position]], b.last[position] = i, i
			continue
		}
		b.positions[it.traceID] = int32(len(b.ids))
		b.ids, b.first, b.last = append(b.ids, it.traceID), append(b.first, i), append(b.last, i)
	}
}

// putClientsLast spares a client's own trace the wait for a framework's that has come with it.
func (b *batch) putClientsLast() {
	to := 0
	for from, last := range b.last {
		if b.items[last].isClientsOwn {
			continue
		}
		b.ids[to], b.ids[from] = b.ids[from], b.ids[to]
		b.first[to], b.first[from] = b.first[from], b.first[to]
		b.last[to], b.last[from] = b.last[from], b.last[to]
		to++
	}
}

// itemsOf yields the items of the trace at a position in ids.
func (b *batch) itemsOf(position int) iter.Seq[*item] {
	return func(yield func(*item) bool) {
		for i := b.first[position]; i >= 0; i = b.next[i] {
			if !yield(&b.items[i]) {
				return
			}
		}
	}
}

// admit gives the items of requests to their traces, a chunk at a time.
func (w *worker) admit(ctx context.Context, requests ...*Request) error {
	b := &w.batch
	defer func() { clear(b.items) }()
	last := b.findLastChunks(requests)
	number := int32(0)
	for _, r := range requests {
		if err := w.correctCalls(ctx, r.toCorrect); err != nil {
			return err
		}
		for i, c := range r.chunks {
			b.items = c.appendItems(b.items[:0], &b.buffer)
			isLast := func(id span.TraceID) bool { return last.of(id) <= number }
			if err := w.admitChunk(ctx, r, isLast); err != nil {
				return err
			}
			number++
			if len(r.chunks) > 1 { // its memory can go
				r.chunks[i] = chunk{}
				r.origins.texts.unshare()
			}
		}
		for _, rejected := range r.rejections {
			w.delta.reject(r.format, rejected.name, rejected.count)
		}
		if len(r.rejected) > 0 {
			w.options.Account(r.rejected)
		}
		w.queueMetrics(r)
		w.delta.addIntake(&r.intake)
		w.publish()
		r.recycle()
	}
	return nil
}

var hashSeed = maphash.MakeSeed()

// sighting says that the trace whose id has a hash is in the chunk with a number.
type sighting struct {
	hash  uint64
	chunk int32
}

// lastChunks has the last sighting of each trace that is in several chunks, in order of their hashes.
type lastChunks []sighting

// of returns the number of a trace's last chunk, or 0 if it has only one.
func (l lastChunks) of(id span.TraceID) int32 {
	byHash := func(s sighting, hash uint64) int { return cmp.Compare(s.hash, hash) }
	if position, found := slices.BinarySearchFunc(l, maphash.Comparable(hashSeed, id), byHash); found {
		return l[position].chunk
	}
	return 0
}

func (b *batch) findLastChunks(requests []*Request) (last lastChunks) {
	if len(requests) == 1 && len(requests[0].chunks) <= 1 {
		return nil
	}
	var all []sighting
	number := int32(0)
	for _, r := range requests {
		for _, c := range r.chunks {
			b.items = c.appendItems(b.items[:0], &b.buffer)
			b.group(sampled | metered)
			for _, id := range b.ids {
				all = append(all, sighting{maphash.Comparable(hashSeed, id), number})
			}
			number++
		}
	}
	slices.SortFunc(all, func(a, b sighting) int { return cmp.Compare(a.hash, b.hash) })
	for i := 1; i < len(all); i++ {
		if all[i].hash != all[i-1].hash {
			continue
		}
		all[i].chunk = max(all[i].chunk, all[i-1].chunk)
		if i+1 == len(all) || all[i+1].hash != all[i].hash {
			last = append(last, all[i])
		}
	}
	return last
}

// admitChunk takes the items in w.batch along their routes. Each is counted as received on its first.
func (w *worker) admitChunk(ctx context.Context, r *Request, isLast func(span.TraceID) bool) error {
	b := &w.batch
	for i := range b.items {
		if it := &b.items[i]; it.isSpan && !it.route.maySend() {
			w.receive(r, it, metrics.Holding)
			w.delta.drop(metrics.Holding, metrics.SampledOut, 1)
		}
	}
	w.publish()
	if r.intake[span.Logs].Queued > 0 {
		w.queueLogs(r)
	}
	if r.sampler.Keep.Any() {
		b.group(parked)
		if err := w.park(ctx, r); err != nil {
			return err
		}
	}
	b.group(sampled | metered)
	if w.recentCalls.HasClient() {
		b.putClientsLast()
	}
	policy := r.policyOf(span.Traces)
	err := w.visitTraces(ctx, b.ids, visit{arrive: func(position int) bool {
		w.trace.notePolicy(policy)
		first := &b.items[b.first[position]]
		if first.route == sampled && !first.isPart { // a Mender has waits of its own
			w.trace.noteRequest(b.first[position] == b.last[position], len(b.items) < smallRequest && len(r.chunks) == 1, w.now)
		}
		for it := range b.itemsOf(position) {
			w.noteArrival(it)
			if it.route != sampled {
				w.unsampled.add(it, r.borrow(it))
				continue
			}
			if it.isSpan {
				w.receive(r, it, metrics.Holding)
			}
			w.sampled.add(it, r.borrow(it))
		}
		return isLast(w.id)
	}})
	if err != nil {
		return err
	}
	return w.syncIfLarge(ctx)
}

// receive counts a span into the place where it waits first.
func (w *worker) receive(r *Request, it *item, place metrics.Place) {
	if it.isRecalled {
		w.delta.move(metrics.Parked, place)
		w.delta.recalled++
		w.recalled++
	} else {
		w.delta.receive(r.format, it.dialect, place)
	}
}
