package account

import (
	"slices"
	"sync"

	"tracefixd/span"
)

// History keeps the latest events in a fixed amount of memory. It is safe for concurrent use.
type History struct {
	mu     sync.Mutex
	chunks []Events // oldest first
	limit  int
}

const chunkSize = 64 << 10

// NewHistory returns a History of about size bytes, which it takes only as it fills.
func NewHistory(size int) *History { return &History{limit: max(size/chunkSize, 2)} }

// Write copies events in, in place of the oldest.
func (h *History) Write(events Events) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(events) > 0 {
		last := len(h.chunks) - 1
		if last >= 0 {
			fits := events.prefix(chunkSize - len(h.chunks[last]))
			h.chunks[last], events = append(h.chunks[last], events[:fits]...), events[fits:]
		}
		if len(events) > 0 && len(h.chunks) < h.limit {
			h.chunks = append(h.chunks, make(Events, 0, chunkSize))
		} else if len(events) > 0 {
			oldest := h.chunks[0]
			h.chunks = append(slices.Delete(h.chunks, 0, 1), oldest[:0])
		}
	}
}

// prefix returns the length of the whole events that fit in room.
func (e Events) prefix(room int) (length int) {
	if len(e) <= room {
		return len(e)
	}
	for next := e.sizeAt(0); next <= room; next += e.sizeAt(next) {
		length = next
	}
	return length
}

// Trace returns what is remembered of a trace, or nil.
func (h *History) Trace(id span.TraceID) *Trace {
	if traces := h.read(map[span.TraceID]bool{id: true}); len(traces) > 0 {
		return traces[0]
	}
	return nil
}

// Recent returns up to count traces, the one with the latest event first.
func (h *History) Recent(count int) []*Trace {
	ids := map[span.TraceID]bool{}
	h.mu.Lock()
	for at := len(h.chunks) - 1; at >= 0 && len(ids) < count; at-- {
		var order []span.TraceID
		h.chunks[at].each(func(id span.TraceID, _ []byte) { order = append(order, id) })
		for i := len(order) - 1; i >= 0 && len(ids) < count; i-- {
			ids[order[i]] = true
		}
	}
	h.mu.Unlock()
	traces := h.read(ids)
	slices.Reverse(traces)
	return traces
}

func (h *History) read(ids map[span.TraceID]bool) []*Trace {
	var book Book
	h.mu.Lock()
	for _, chunk := range h.chunks {
		chunk.each(func(id span.TraceID, event []byte) {
			if ids[id] {
				book.apply(id, event)
			}
		})
	}
	h.mu.Unlock()
	return book.Take(func(*Trace) bool { return true })
}
