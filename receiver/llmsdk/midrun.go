package llmsdk

import (
	"strings"
	"time"

	"tracefixd/span"
)

// maxRun is how far behind an export's last span a run still counts as open. An abandoned one never ends.
const maxRun = uint64(time.Hour)

func (b *batch) isRecent(n *node) bool { return b.lastEnd-n.End <= maxRun }

// mayYetBeWrapped says that a tool which ends with the agent could be missing from the export.
func (b *batch) mayYetBeWrapped(agent *node) bool { return b.lastEnd-agent.End <= tightEnd }

// steps has the model calls and tools of runs that have not ended. A tool starts as one of them ends.
type steps struct{ timeline[*node] }

func (s *steps) note(n *node) { s.add(0, n.End, n.End+hookLag, n) }

// leadTo reports whether a step of another trace ended just before start.
func (s *steps) leadTo(trace span.TraceID, start uint64) bool {
	for step := range s.around(0, start, start) {
		if step.TraceID != trace {
			return true
		}
	}
	return false
}

// holdOld holds the 2.0.1 spans below a top that a later export could still find a parent for, and withdraws earlier copies.
func (b *batch) holdOld(s *oldExport, records []*record) {
	waits := b.topsAwaitingParent(s, records)
	for _, r := range records {
		trace := s.traces[&r.node]
		wait, held := waits[trace.top]
		if held {
			r.hold(wait, span.Attrs{{Key: hintStitched, Value: span.Bool(true)}})
		}
		// An earlier export had it in the trace of whichever span above it had ended last.
		var last span.TraceID
		for n, depth := &r.node, 0; n != nil && depth < maxNesting; n, depth = s.parents[n], depth+1 {
			if own := s.own[n]; own.id != last && (!held || own.id != trace.id) {
				b.withdrawn.add(r, own)
				last = own.id
			}
		}
	}
}

func (b *batch) topsAwaitingParent(s *oldExport, records []*record) map[*node]span.Wait {
	var tops []*node
	var open steps
	running, firstStep := b.running, uint64(anyStart)
	for _, r := range records {
		if n := &r.node; s.parents[n] == nil && s.awaitsParent(r) {
			tops = append(tops, n)
			running = running || r.Type == span.TypeTool && b.isRecent(n)
			if r.Type == span.TypeTool || r.Type == span.TypeLLM {
				open.note(n)
				firstStep = min(firstStep, r.End)
			}
		}
	}
	for _, r := range records {
		if n := &r.node; r.Type == span.TypeAgent && s.parents[n] == nil && !r.ambiguous {
			if s.inOpenRun[n] && firstStep <= r.Start || b.mayYetBeWrapped(n) && open.leadTo(r.TraceID, r.Start) {
				tops = append(tops, n)
			}
		}
	}
	waits := make(map[*node]span.Wait, len(tops))
	for _, top := range tops {
		waits[top] = span.WaitHold
		switch {
		case !b.isRecent(top):
		case running:
			waits[top] = span.WaitRemember
		case b.isExport && top.Type == span.TypeLLM: // nothing in this form shows a run until its first tool has ended
			waits[top] = span.WaitLong
		}
	}
	return waits
}

// awaitsParent is false for a span with too many candidates: no later export has fewer.
func (s *oldExport) awaitsParent(r *record) bool {
	switch r.Type {
	case span.TypeTool:
		return s.agentsByID.first(r.agent, r.Start, r.End) == nil
	case span.TypeLLM:
		return !r.standalone && !r.ambiguous
	case span.TypeMCP:
		return r.tool != 0 && !r.ambiguous
	default:
		return r.Type == span.TypeHTTP && !r.ambiguous
	}
}

// namesRun tells `<agent id>:<run uuid>` from the ids that 2.0.1 makes up for a call.
func namesRun(traceText string) bool {
	const uuidLength = 36
	run := traceText[strings.LastIndexByte(traceText, ':')+1:]
	isUUID := len(run) == uuidLength && strings.Count(run, "-") == 4
	return isUUID && run != traceText && !strings.HasPrefix(traceText, "sess_")
}

// holdUnlinked holds the traces that began as a tool of an open run did, and that this tool could still adopt.
func (b *batch) holdUnlinked() {
	ended := make(map[spanRef]bool, len(b.records))
	for _, r := range b.records {
		ended[spanRef{r.TraceID, r.ID}] = true
	}
	var open steps
	for _, r := range b.records {
		if r.belongsToAgent() && !r.isTop() && !ended[spanRef{r.TraceID, r.Parent}] && b.isRecent(&r.node) {
			open.note(&r.node)
		}
	}
	if len(open.entries) == 0 {
		return
	}
	starts, independent, inRun := map[span.TraceID]uint64{}, map[span.TraceID]bool{}, map[span.TraceID]bool{}
	for _, r := range b.records {
		if start, seen := starts[r.TraceID]; !seen || r.Start < start {
			starts[r.TraceID] = r.Start
		}
		if r.ParentElsewhere || r.Parent.IsZero() && r.Type == span.TypeAgent && !b.mayYetBeWrapped(&r.node) {
			independent[r.TraceID] = true
		}
		if r.Type == span.TypeAgent || !r.isTop() && !ended[spanRef{r.TraceID, r.Parent}] {
			inRun[r.TraceID] = true
		}
	}
	for _, r := range b.records {
		mayBeNested := inRun[r.TraceID] && !independent[r.TraceID]
		if r.Part != nil && !r.Part.Fragment && mayBeNested && open.leadTo(r.TraceID, starts[r.TraceID]) {
			r.hold(span.WaitRemember, r.Part.Hints)
		}
	}
}
