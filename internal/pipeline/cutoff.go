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
	list       []cutOffCall
	hasChanges bool
}

func (w *worker) holdMeasure(o *splice.Outcome) {
	held := &w.trace.cutOff
	held.hasChanges = true
	held.list = append(held.list, cutOffCall{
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

func (c *cutOffCalls) remove(from, to int) {
	c.list, c.hasChanges = slices.Delete(c.list, from, to), true
}

func (c *cutOffCalls) due() time.Duration {
	if len(c.list) == 0 {
		return store.Never
	}
	return c.list[0].due
}

// size estimates the bytes that they take, on disk or on the heap.
func (c *cutOffCalls) size() int { return 160 * len(c.list) }

// The field of the list, and those of a call.
const (
	cutOffEntry = 1

	cutOffKey    = 1
	cutOffLabels = 2
	cutOffAgent  = 3
	cutOffLength = 4
	cutOffDue    = 5
)

// append encodes the whole list as one field, if a reader lacks it.
func (c *cutOffCalls) append(b []byte, number tagged.Number, snapshot bool) []byte {
	if !c.hasChanges && (!snapshot || len(c.list) == 0) {
		return b
	}
	c.hasChanges = false
	b, list := tagged.Begin(b, number)
	for _, r := range c.list {
		var entry int
		b, entry = tagged.Begin(b, cutOffEntry)
		b = tagged.Fixed64(b, cutOffKey, r.key)
		b = tagged.Text(b, cutOffLabels, r.labels)
		b = tagged.Text(b, cutOffAgent, r.agent)
		b = tagged.Uint(b, cutOffLength, r.length)
		b = tagged.Uint(b, cutOffDue, r.due)
		b = tagged.End(b, entry)
	}
	return tagged.End(b, list)
}

// read replaces the list with one that append wrote.
func (c *cutOffCalls) read(message string) {
	c.list = nil
	for r := tagged.Read(strings.Clone(message)); r.Next(); {
		c.list = append(c.list, readCutOffCall(r.Text()))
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
