package pipeline

import (
	"slices"
	"strings"
	"time"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/splice"
	"tracefixd/store"
)

// A stop may release the first record of a call before the second has come, which has its true length and outcome:
// a request for a tool before the execution, or a span's start before its end.
// The measure of the first then waits in its trace, and counts only if no second comes in time.

type cutOffCall struct {
	key           uint64 // as in splice.Outcome
	labels, agent string
	length, due   time.Duration
}

// cutOffCalls are in the order in which they are due.
type cutOffCalls struct {
	list []cutOffCall
	// unsaved is the encoded changes since the last append.
	unsaved []byte
}

func (w *worker) holdMeasure(o *splice.Outcome) {
	w.trace.cutOff.add(cutOffCall{
		key: o.Key, labels: strings.Clone(o.Labels), agent: strings.Clone(o.Agent), length: time.Duration(o.End - o.Start),
		due: w.now + w.splice.LongHold() + w.splice.Hold, // the second may wait too
	})
}

// withdrawMeasure forgets the oldest call with a key whose second record has come, and reports whether one was held.
func (w *worker) withdrawMeasure(key uint64) bool {
	held := &w.trace.cutOff
	at := slices.IndexFunc(held.list, func(r cutOffCall) bool { return r.key == key })
	if at >= 0 {
		held.remove(at, at+1)
	}
	return at >= 0
}

// measureExecution takes the last request for a tool, which has turned out to be none.
func (w *worker) measureExecution(tool uint64) {
	for at, r := range slices.Backward(w.trace.cutOff.list) {
		if r.key == tool {
			w.measureCutOff(at, at+1)
			return
		}
	}
}

func (w *worker) measureDue() {
	list, count := w.trace.cutOff.list, 0
	for count < len(list) && list[count].due <= w.now {
		count++
	}
	if count > 0 {
		w.measureCutOff(0, count)
		w.trace.active = w.now // so that a second record that still comes is known for one
	}
}

func (w *worker) measureCutOff(from, to int) {
	if usage := w.options.Usage; usage != nil {
		for _, r := range w.trace.cutOff.list[from:to] {
			usage.Observe(r.labels, r.agent, &span.Usage{}, r.length, false)
		}
	}
	w.trace.cutOff.remove(from, to)
}

func (c *cutOffCalls) add(call cutOffCall) {
	c.list, c.unsaved = append(c.list, call), call.append(c.unsaved)
}

func (c *cutOffCalls) remove(from, to int) {
	c.list = slices.Delete(c.list, from, to)
	for range to - from {
		c.unsaved = tagged.ExplicitUint(c.unsaved, cutOffRemoved, from)
	}
}

func (c *cutOffCalls) due() time.Duration {
	if len(c.list) == 0 {
		return store.Never
	}
	return c.list[0].due
}

// size estimates the bytes that they take, on disk or on the heap.
func (c *cutOffCalls) size() int { return 160 * len(c.list) }

// The changes to the list, and the fields of a call.
const (
	cutOffAdded   = 1
	cutOffRemoved = 2 // a position

	cutOffKey    = 1
	cutOffLabels = 2
	cutOffAgent  = 3
	cutOffLength = 4
	cutOffDue    = 5
)

// append encodes the whole list as one field, or else its changes.
func (c *cutOffCalls) append(b []byte, number tagged.Number, snapshot bool) []byte {
	changes := c.unsaved
	c.unsaved = nil
	if snapshot {
		changes = nil
		for i := range c.list {
			changes = c.list[i].append(changes)
		}
	}
	return tagged.Text(b, number, changes)
}

func (call *cutOffCall) append(b []byte) []byte {
	b, start := tagged.Begin(b, cutOffAdded)
	b = tagged.Fixed64(b, cutOffKey, call.key)
	b = tagged.Text(b, cutOffLabels, call.labels)
	b = tagged.Text(b, cutOffAgent, call.agent)
	b = tagged.Uint(b, cutOffLength, call.length)
	b = tagged.Uint(b, cutOffDue, call.due)
	return tagged.End(b, start)
}

// apply adds what append wrote.
func (c *cutOffCalls) apply(message string) {
	for r := tagged.Read(strings.Clone(message)); r.Next(); {
		if r.Number() == cutOffAdded {
			c.list = append(c.list, readCutOffCall(r.Text()))
		} else if at := int(r.Uint()); at < len(c.list) { // an earlier change may be lost
			c.list = slices.Delete(c.list, at, at+1)
		}
	}
}

func readCutOffCall(message string) (call cutOffCall) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case cutOffKey:
			call.key = r.Fixed64()
		case cutOffLabels:
			call.labels = r.Text()
		case cutOffAgent:
			call.agent = r.Text()
		case cutOffLength:
			call.length = time.Duration(r.Uint())
		case cutOffDue:
			call.due = time.Duration(r.Uint())
		}
	}
	return call
}
