package splice

import (
	"maps"
	"slices"

	"tracefixd/span/tagged"
)

// tools is what a trace remembers of each tool, by the hash of its name.
type tools struct {
	byName  map[uint64]tool
	unsaved []uint64
	// asked has, for each missing parent, the tools whose spans have left below it. They were requests if it is a model call.
	asked      map[ref][]uint64
	askedCount int
	left       executions
}

type tool struct {
	// requests counts those that have left as tool calls, less the executions that have come for them.
	requests int32
	// ranUntil is the latest end of an execution, or 0.
	ranUntil uint64
}

func (t tool) hasRun() bool { return t.ranUntil != 0 }

func (ts *tools) set(name uint64, to tool) {
	if ts.byName[name] == to {
		return
	}
	if ts.byName == nil {
		ts.byName = map[uint64]tool{}
	}
	ts.byName[name], ts.unsaved = to, append(ts.unsaved, name)
}

func (ts *tools) addAsked(parent ref, name uint64) {
	const most = 256 // more than a model asks for at once
	if len(ts.asked[parent]) >= most {
		return
	}
	if ts.asked == nil {
		ts.asked = map[ref][]uint64{}
	}
	ts.asked[parent] = append(ts.asked[parent], name)
	ts.askedCount++
}

func (ts *tools) takeAsked(parent ref) []uint64 {
	names := ts.asked[parent]
	delete(ts.asked, parent)
	ts.askedCount -= len(names)
	return names
}

func (ts *tools) len() int { return len(ts.byName) + ts.askedCount + len(ts.left.list) }

func (ts *tools) emptied() tools {
	clear(ts.byName)
	return tools{byName: ts.byName, unsaved: ts.unsaved[:0], left: ts.left.emptied()}
}

// The fields of a tool.
const (
	toolName     = 1
	toolRequests = 2
	toolRanUntil = 3
)

// append encodes each tool as a field, or else those that have changed.
func (ts *tools) append(b []byte, number tagged.Number, snapshot bool) []byte {
	if snapshot {
		ts.unsaved = slices.AppendSeq(ts.unsaved[:0], maps.Keys(ts.byName))
	}
	slices.Sort(ts.unsaved)
	for _, name := range slices.Compact(ts.unsaved) {
		var start int
		b, start = tagged.Begin(b, number)
		b = tagged.Fixed64(b, toolName, name)
		b = tagged.Uint(b, toolRequests, ts.byName[name].requests)
		b = tagged.End(tagged.Fixed64(b, toolRanUntil, ts.byName[name].ranUntil), start)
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
		case toolRanUntil:
			saved.ranUntil = r.Fixed64()
		}
	}
	ts.set(name, saved)
	ts.unsaved = ts.unsaved[:0]
}
