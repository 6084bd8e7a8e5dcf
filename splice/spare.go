package splice

import "sync"

const roomStep, largestRoom = 64, 2048

// spares are waiting spans that have gone, and take the next ones. They go by the steps of their room.
var spares [largestRoom / roomStep]sync.Pool

// spareFor returns an empty waitingSpan with room for size bytes.
func spareFor(size int) *waitingSpan {
	steps := (size + roomStep - 1) / roomStep
	if steps < len(spares) {
		if w, ok := spares[steps].Get().(*waitingSpan); ok {
			return w
		}
	}
	return &waitingSpan{room: make([]byte, 0, steps*roomStep)}
}

// recycle is for a span to which nothing refers any more.
func (w *waitingSpan) recycle() {
	room := w.room[:0]
	if steps := cap(room) / roomStep; steps > 0 && steps < len(spares) {
		*w = waitingSpan{}
		w.room = room
		spares[steps].Put(w)
	}
}
