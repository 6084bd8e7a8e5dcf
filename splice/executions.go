package splice

import (
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span/tagged"
)

// execution is the span of a tool or of an MCP call that has left. A twin has the times of the call that it repeats.
type execution struct {
	start, end uint64
	// These are hashes. plainTool is of the name without a namespace.
	tool, plainTool, scope uint32
	isMCP, failed, isTwin  bool
}

func executionOf(w *waitingSpan) execution {
	_, details := w.packed.OutlineAndDetails()
	name := details.Tool
	at := strings.LastIndex(name, "__")
	if at > 0 && at+2 < len(name) {
		name = name[at+2:] // an agent knows the MCP tool "search" as "docs__search"
	}
	return execution{
		start: w.Start, end: w.End, scope: details.Tokens().Scope, isMCP: !w.IsTool, failed: w.Failed,
		tool: uint32(xxhash.Sum64String(details.Tool)), plainTool: uint32(xxhash.Sum64String(name)),
	}
}

func (e execution) hasToolOf(other execution) bool {
	return e.tool == other.tool || e.isMCP != other.isMCP && e.plainTool == other.plainTool
}

func (e execution) hasSourceOf(other execution) bool {
	return e.scope == other.scope && e.isMCP == other.isMCP
}

// executions are the latest, in order of start.
type executions struct{ list, unsaved []execution }

// add returns the call that e repeats, if there is one. Each source has one span of a call.
func (es *executions) add(e execution) (first execution, isTwin bool) {
	const neighbours = 128
	near := es.list[es.after(max(e.start, apart+1)-apart-1):es.after(min(e.start, math.MaxUint64-apart)+apart)]
	near = near[max(len(near)-neighbours, 0):]
	at := slices.IndexFunc(near, func(call execution) bool {
		isAlike := !call.isTwin && call.hasToolOf(e) && coincide(e.start, e.end, call.start, call.end)
		hidesFailure := e.failed && !call.failed && !e.isMCP && !call.isMCP
		return isAlike && !hidesFailure && !call.hasSourceOf(e) && call.lacksSourceOf(e, near)
	})
	if at < 0 {
		es.record(e)
		return first, false
	}
	first = near[at]
	es.addTwin(e, first)
	return first, true
}

func (es *executions) addTwin(twin, call execution) {
	twin.start, twin.end, twin.isTwin = call.start, call.end, true
	es.record(twin)
}

func (es *executions) record(e execution) {
	es.insert(e)
	es.unsaved = append(es.unsaved, e)
}

// lacksSourceOf reports whether the source of a twin has fewer spans than there are calls of e's tool at its times.
func (e execution) lacksSourceOf(twin execution, near []execution) bool {
	calls, spans := 0, 0
	for _, other := range near {
		if other.start != e.start || other.end != e.end || other.plainTool != e.plainTool {
			continue
		}
		if !other.isTwin {
			calls++
		}
		if other.hasSourceOf(twin) {
			spans++
		}
	}
	return spans < calls
}

// after returns the position of the first that starts after a time.
func (es *executions) after(start uint64) int {
	return sort.Search(len(es.list), func(i int) bool { return es.list[i].start > start })
}

func (es *executions) insert(e execution) {
	const kept = 2048 // at least
	if len(es.list) >= 2*kept {
		es.list = slices.Delete(es.list, 0, kept)
	}
	es.list = slices.Insert(es.list, es.after(e.start), e)
}

func (es *executions) emptied() executions { return executions{es.list[:0], es.unsaved[:0]} }

// The fields of an execution.
const (
	executionStart  = 1
	executionLength = 2
	executionTool   = 3
	executionScope  = 4
	executionMCP    = 5
	executionTwin   = 6
	executionPlain  = 7 // if it differs
	executionFailed = 8
)

// append encodes each as a field, or else those that are new.
func (es *executions) append(b []byte, number tagged.Number, snapshot bool) []byte {
	due := es.unsaved
	if snapshot {
		due = es.list
	}
	for _, e := range due {
		var start int
		b, start = tagged.Begin(b, number)
		b = tagged.Fixed64(b, executionStart, e.start)
		b = tagged.Uint(b, executionLength, e.end-e.start)
		b = tagged.Fixed32(b, executionTool, e.tool)
		if e.plainTool != e.tool {
			b = tagged.Fixed32(b, executionPlain, e.plainTool)
		}
		b = tagged.Fixed32(b, executionScope, e.scope)
		b = tagged.Flag(b, executionFailed, e.failed)
		b = tagged.Flag(b, executionMCP, e.isMCP)
		b = tagged.End(tagged.Flag(b, executionTwin, e.isTwin), start)
	}
	es.unsaved = es.unsaved[:0]
	return b
}

// read takes one field that append wrote.
func (es *executions) read(message string) {
	var e execution
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case executionStart:
			e.start, e.end = r.Fixed64(), r.Fixed64()
		case executionLength:
			e.end += r.Uint()
		case executionTool:
			e.tool, e.plainTool = r.Fixed32(), r.Fixed32()
		case executionPlain:
			e.plainTool = r.Fixed32()
		case executionScope:
			e.scope = r.Fixed32()
		case executionFailed:
			e.failed = true
		case executionMCP:
			e.isMCP = true
		case executionTwin:
			e.isTwin = true
		}
	}
	es.insert(e)
}
