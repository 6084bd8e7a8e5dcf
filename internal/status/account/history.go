package account

import (
	"bytes"
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
	"tracefixd/store"
)

// History keeps the latest runs and their accounts in a share of the store. It is safe for concurrent use.
type History struct {
	// runs has the summaries of the runs with an AI span, and spans their entries.
	// other has both for the remaining traces, so that health checks push out no run.
	runs, spans, other *store.Ring
	active             activeRuns
	// reading lets one page at a time take memory.
	reading sync.Mutex
}

// The fields of a ring's frames.
const (
	recordEntry = iota + 1
	recordRun
	recordActive // all the active runs
)

// OpenHistory opens a History of at most size bytes and a sixteenth of the store. remember is splice.remember.
func OpenHistory(disk *store.Store, size int64, remember time.Duration) *History {
	const mostListed, mostActive = 4 << 20, 2 << 20 // a page reads all of a list
	size = min(size, disk.MaxSize()/16)
	listed, active := min(size/8, mostListed), min(size/16, mostActive)
	ring := func(name string, limit int64) *store.Ring {
		return disk.OpenRing(filepath.Join("history", name), limit)
	}
	h := &History{runs: ring("runs", listed), other: ring("other", listed), spans: ring("spans", size-2*listed-active)}
	h.active.open(ring("active", active), h.runs, remember)
	return h
}

func (h *History) rings() [4]*store.Ring {
	return [...]*store.Ring{h.runs, h.spans, h.other, h.active.saved}
}

// Write copies entries in, in place of the oldest.
func (h *History) Write(entries []Entry) {
	now := time.Now().Unix()
	for rest := entries; len(rest) > 0; {
		ring := h.ringOf(&rest[0])
		ring.Append(func(b []byte) []byte {
			for ; len(rest) > 0 && h.ringOf(&rest[0]) == ring && !ring.IsFull(b); rest = rest[1:] {
				e := &rest[0]
				if e.Run != nil {
					e.Run.Changed, e.Run.Position = now, e.Position
				}
				if ring == h.other {
					b = e.Run.append(b)
				}
				b = e.append(b)
			}
			return b
		})
	}
	h.active.update(entries)
}

func (h *History) ringOf(e *Entry) *store.Ring {
	if e.Run != nil && !e.Run.Is(HasAI) {
		return h.other
	}
	return h.spans
}

func (e *Entry) append(b []byte) []byte {
	if len(e.Events) == 0 {
		return b
	}
	var room [48]byte
	head := tagged.Text(room[:0], entryID, e.ID[:])
	head = tagged.Uint(head, entryPosition, e.Position)
	if e.Run != nil {
		head = tagged.Uint(head, entryReceived, e.Run.Received)
	}
	b = tagged.Header(b, recordEntry, len(head)+len(e.Events))
	return append(append(b, head...), e.Events...)
}

// Flush lets what was written outlast the process. Call it a few times a second.
func (h *History) Flush() {
	h.active.tend(false)
	for _, ring := range h.rings() {
		ring.Flush()
	}
}

// Close writes what is still in memory.
func (h *History) Close() {
	h.active.tend(true)
	for _, ring := range h.rings() {
		ring.Close()
	}
}

// records yields the records of one kind in a frame.
func records(frame string, kind tagged.Number) iter.Seq[string] {
	return func(yield func(string) bool) {
		for r := tagged.Read(frame); r.Next(); {
			if r.Number() == kind && !yield(r.Text()) {
				return
			}
		}
	}
}

// Trace returns what is remembered of a trace, or nil.
func (h *History) Trace(id span.TraceID) *Trace {
	h.reading.Lock()
	defer h.reading.Unlock()
	t := newTrace(id)
	ours, everyones := string(tagged.Text(nil, entryID, id[:])), string(tagged.Text(nil, entryID, make([]byte, len(id))))
	for _, ring := range [...]*store.Ring{h.other, h.spans} { // a trace is in the first until its first AI span
		ring.Each(func(frame []byte) {
			if !bytes.Contains(frame, id[:]) && (len(t.Spans) == 0 || !bytes.Contains(frame, view.Bytes(everyones))) {
				return
			}
			for entry := range records(view.String(frame), recordEntry) {
				if start := entry[:len(ours)]; start == ours || start == everyones {
					t.readEntry(entry)
				}
			}
		})
	}
	h.eachRun(true, func(frame []byte) bool { return bytes.Contains(frame, id[:]) }, func(r *Run) {
		if r.ID == id && !r.Is(Provisional) {
			t.Runs = append(t.Runs, *r)
		}
	})
	if len(t.Spans)+len(t.Runs) == 0 {
		return nil
	}
	slices.Reverse(t.Runs)
	return t
}

// Query selects runs, and orders them by a key: the largest first, and then by id.
type Query struct {
	// Others asks for the traces without an AI span.
	Others bool
	// Key reports false for a run that is left out.
	Key func(*Run) (key uint64, isWanted bool)
	// After, if set, is where the page before ended. Unlike an offset, it holds while runs keep coming.
	After *Place
	Limit int
}

// Place is where a run stands in a Query's order.
type Place struct {
	Key uint64
	ID  span.TraceID
}

func (p Place) compare(other Place) int {
	if p.Key != other.Key {
		return cmp.Compare(other.Key, p.Key)
	}
	return bytes.Compare(p.ID[:], other.ID[:])
}

// Listing is a page of the runs that a Query selects. Skipped counts those before it, and Total all.
type Listing struct {
	Runs           []Run
	Skipped, Total int
	End            Place
}

// List answers a Query.
func (h *History) List(q Query) (list Listing) {
	type placed struct {
		Place
		run *Run
	}
	var page []placed
	h.reading.Lock()
	defer h.reading.Unlock()
	h.eachRun(q.Others, func([]byte) bool { return true }, func(r *Run) {
		if r.Is(HasAI) == q.Others {
			return
		}
		key, isWanted := q.Key(r)
		if !isWanted {
			return
		}
		list.Total++
		place := Place{key, r.ID}
		if q.After != nil && place.compare(*q.After) <= 0 {
			list.Skipped++
			return
		}
		at, _ := slices.BinarySearchFunc(page, place, func(p placed, place Place) int { return p.compare(place) })
		if at < q.Limit {
			page = slices.Insert(page[:min(len(page), q.Limit-1)], at, placed{place, new(*r)})
		}
	})
	for _, p := range page {
		list.Runs, list.End = append(list.Runs, *p.run), p.Place
	}
	return list
}

// eachRun visits the latest summary of each run in the frames that are wanted, the last written first.
func (h *History) eachRun(withOthers bool, wants func(frame []byte) bool, visit func(*Run)) {
	var all []string
	add := func(frame []byte) {
		if wants(frame) {
			all = slices.AppendSeq(all, records(string(frame), recordRun))
		}
	}
	if withOthers {
		h.other.Each(add)
	}
	h.active.afterRetired(add)

	seen := make(map[runKey]struct{}, len(all))
	var run Run
	for _, record := range slices.Backward(all) {
		run = Run{}
		run.Read(record)
		before := len(seen)
		seen[run.key()] = struct{}{}
		if len(seen) > before {
			visit(&run)
		}
	}
}
