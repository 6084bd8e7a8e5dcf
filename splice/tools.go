package splice

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span/tagged"
)

// Some tracers have a span for a model's request for a tool, and another for its execution. They are one tool call.

// tools is what a trace remembers of each tool, by the hash of its name.
type tools struct {
	byName  map[uint64]tool
	unsaved []uint64
}

type tool struct {
	// requests counts those that have left as tool calls, less the executions that have come for them.
	requests   int32
	isExecuted bool
}

func (ts *tools) set(name uint64, to tool) {
	if ts.byName[name] == to {
		return
	}
	if ts.byName == nil {
		ts.byName = map[uint64]tool{}
	}
	ts.byName[name], ts.unsaved = to, append(ts.unsaved, name)
}

func (ts *tools) emptied() tools {
	clear(ts.byName)
	return tools{ts.byName, ts.unsaved[:0]}
}

// noteExecutions remembers the tools that have run, and demotes each execution whose request has left as the call.
func (t *Trace) noteExecutions() {
	for _, w := range t.waiting {
		if !t.isExecution(w) {
			continue
		}
		name := w.toolName()
		known := t.tools.byName[name]
		if known.requests > 0 && w.IsTool {
			known.requests--
			t.demote(w, w.Role)
		}
		known.isExecuted = true
		t.tools.set(name, known)
	}
}

// demoteRequests demotes each request that goes, if its tool has run. It must follow noteExecutions.
func (s *Splicer) demoteRequests(t *Trace) {
	for _, w := range s.going {
		if !t.isRequest(w) {
			continue
		}
		name := w.toolName()
		if known := t.tools.byName[name]; known.isExecuted {
			t.demote(w, w.Role)
		} else {
			t.tools.set(name, tool{requests: known.requests + 1})
		}
	}
}

// prolongRequests lets each overdue request for a tool that has not run wait as long as a start: the tool may be slow.
func (s *Splicer) prolongRequests(t *Trace, arrivedBy time.Duration) {
	isOverdue := func(w *waitingSpan) bool { return w.arrived <= arrivedBy && !w.isProlonged && t.isRequest(w) }
	if !slices.ContainsFunc(t.waiting, isOverdue) {
		return
	}
	t.noteExecutions()
	for _, w := range t.waiting {
		if !isOverdue(w) || t.tools.byName[w.toolName()].isExecuted {
			continue
		}
		prolonged := *w
		prolonged.arrived = s.config.putOff(w.arrived)
		prolonged.isProlonged = true
		t.replaceWaiting(w, &prolonged)
		t.change(w.node)
	}
}

// hurryRequests adds to the spans that go each prolonged request from within the time of one that may get totals.
func (s *Splicer) hurryRequests(t *Trace, arrivedBy time.Duration) {
	if len(s.going) == len(t.waiting) {
		return
	}
	from, to := uint64(math.MaxUint64), uint64(0)
	for _, w := range s.going {
		parent := t.nodes[w.node].parent
		mayBeTop := parent == none || t.nodes[parent].state == missing
		if w.IsAgent || mayBeTop && !w.IsLLM && !w.CallsTool {
			from, to = min(from, w.Start), max(to, w.End)
		}
	}
	for _, w := range t.waiting {
		if w.isProlonged && w.arrived > arrivedBy && from <= w.Start && w.End <= to {
			s.going = append(s.going, w)
		}
	}
}

func (t *tree) isRequest(w *waitingSpan) bool {
	return w.Tentative && w.IsTool && t.isInsideCall(w.node)
}

// isExecution is false for what may be a request: while its parent is missing, and has no model call below it.
func (t *tree) isExecution(w *waitingSpan) bool {
	parent := t.nodes[w.node].parent
	isUnsure := w.Tentative && parent != none && t.nodes[parent].state == missing && t.nodes[parent].marks&callBelow == 0
	return w.CallsTool && !isUnsure && !t.isInsideCall(w.node)
}

func (t *tree) isInsideCall(n ref) bool {
	parent := t.nodes[n].parent
	return parent != none && t.nodes[parent].marks&isCall != 0
}

func (w *waitingSpan) toolName() uint64 {
	_, details := w.packed.OutlineAndDetails()
	return xxhash.Sum64String(details.Tool)
}

// The fields of a tool.
const (
	toolName     = 1
	toolRequests = 2
	toolExecuted = 3
)

// append encodes each tool as a field, or else those that have changed.
func (ts *tools) append(b []byte, number tagged.Number, snapshot bool) []byte {
	if snapshot {
		ts.unsaved = slices.AppendSeq(ts.unsaved[:0], maps.Keys(ts.byName))
	}
	for _, name := range ts.unsaved {
		var start int
		b, start = tagged.Begin(b, number)
		b = tagged.Fixed64(b, toolName, name)
		b = tagged.Uint(b, toolRequests, ts.byName[name].requests)
		b = tagged.End(tagged.Flag(b, toolExecuted, ts.byName[name].isExecuted), start)
	}
	ts.unsaved = ts.unsaved[:0]
	return b
}

// read takes one field that append wrote.
func (ts *tools) read(message string) {
	var name uint64
	var saved tool
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case toolName:
			name = r.Fixed64()
		case toolRequests:
			saved.requests = int32(r.Uint())
		case toolExecuted:
			saved.isExecuted = true
		}
	}
	ts.set(name, saved)
	ts.unsaved = ts.unsaved[:0]
}
