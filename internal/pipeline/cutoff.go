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

// A stop may cut a model's request for a tool off from its execution, which has the call's true length and outcome.
// The request's measure then waits in its trace, and counts only if no execution comes in time.

type cutOffRequest struct {
	tool          uint64 // a hash of its name
	labels, agent string
	length, due   time.Duration
}

// cutOffRequests are in the order in which they are due.
type cutOffRequests struct {
	list       []cutOffRequest
	hasChanges bool
}

func (w *worker) holdRequest(o *splice.Outcome) {
	held := &w.trace.cutOff
	held.hasChanges = true
	held.list = append(held.list, cutOffRequest{
		tool: o.Tool, labels: strings.Clone(o.Labels), agent: strings.Clone(o.Agent), length: time.Duration(o.End - o.Start),
		due: w.now + w.splice.LongHold() + w.splice.Hold, // the execution may wait too
	})
}

// withdrawRequest forgets the first request for a tool that has run, and reports whether one was held.
func (w *worker) withdrawRequest(tool uint64) bool {
	held := &w.trace.cutOff
	at := slices.IndexFunc(held.list, func(r cutOffRequest) bool { return r.tool == tool })
	if at >= 0 {
		held.remove(at, at+1)
	}
	return at >= 0
}

// measureExecution takes the last request for a tool, which has turned out to be none.
func (w *worker) measureExecution(tool uint64) {
	for at, r := range slices.Backward(w.trace.cutOff.list) {
		if r.tool == tool {
			w.measureRequests(at, at+1)
			return
		}
	}
}

func (w *worker) measureDueRequests() {
	list, count := w.trace.cutOff.list, 0
	for count < len(list) && list[count].due <= w.now {
		count++
	}
	if count > 0 {
		w.measureRequests(0, count)
		w.trace.active = w.now // so that an execution that still comes is known to be no second call
	}
}

func (w *worker) measureRequests(from, to int) {
	if usage := w.options.Usage; usage != nil {
		for _, r := range w.trace.cutOff.list[from:to] {
			usage.Observe(r.labels, r.agent, &span.Usage{}, r.length, false)
		}
	}
	w.trace.cutOff.remove(from, to)
}

func (c *cutOffRequests) remove(from, to int) {
	c.list, c.hasChanges = slices.Delete(c.list, from, to), true
}

func (c *cutOffRequests) due() time.Duration {
	if len(c.list) == 0 {
		return store.Never
	}
	return c.list[0].due
}

// size estimates the bytes that they take, on disk or on the heap.
func (c *cutOffRequests) size() int { return 160 * len(c.list) }

// The field of the list, and those of a request.
const (
	cutOffEntry = 1

	cutOffTool   = 1
	cutOffLabels = 2
	cutOffAgent  = 3
	cutOffLength = 4
	cutOffDue    = 5
)

// append encodes the whole list as one field, if a reader lacks it.
func (c *cutOffRequests) append(b []byte, number tagged.Number, snapshot bool) []byte {
	if !c.hasChanges && (!snapshot || len(c.list) == 0) {
		return b
	}
	c.hasChanges = false
	b, list := tagged.Begin(b, number)
	for _, r := range c.list {
		var entry int
		b, entry = tagged.Begin(b, cutOffEntry)
		b = tagged.Fixed64(b, cutOffTool, r.tool)
		b = tagged.Text(b, cutOffLabels, r.labels)
		b = tagged.Text(b, cutOffAgent, r.agent)
		b = tagged.Uint(b, cutOffLength, r.length)
		b = tagged.Uint(b, cutOffDue, r.due)
		b = tagged.End(b, entry)
	}
	return tagged.End(b, list)
}

// read replaces the list with one that append wrote.
func (c *cutOffRequests) read(message string) {
	c.list = nil
	for r := tagged.Read(strings.Clone(message)); r.Next(); {
		c.list = append(c.list, readCutOffRequest(r.Text()))
	}
}

func readCutOffRequest(message string) (request cutOffRequest) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case cutOffTool:
			request.tool = r.Fixed64()
		case cutOffLabels:
			request.labels = r.Text()
		case cutOffAgent:
			request.agent = r.Text()
		case cutOffLength:
			request.length = time.Duration(r.Uint())
		case cutOffDue:
			request.due = time.Duration(r.Uint())
		}
	}
	return request
}
