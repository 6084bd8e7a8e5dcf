package llmsdk

import (
	"slices"
	"strconv"

	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// An unlinked agent and the tool that ran it end together, but may come in different requests, and neither names
// the other's trace. So both are announced to a meeting: a provisional group for their service and their end.
// It tells the agent's trace of each tool that fits. If that is one after a moment, the trace's parts move.

const (
	// meetingLength is the stretch of time whose ends share a meeting.
	meetingLength = 16 * tick
	// maxSightings bounds those that a meeting keeps.
	maxSightings = 4 * maxCandidates
	// hintMoves counts a part's moves, which must end even if two traces name each other.
	hintMoves = "moves"
)

// sighting is a tool, or an agent without a parent, as its meeting knows it.
type sighting struct{ node }

func (s *sighting) facts(f *decode.Facts) {
	f.Bytes("trace", s.TraceID[:])
	f.Str("trace_text", &s.TraceText)
	f.ID("id", &s.ID)
	decode.Int(f, "type", &s.Type)
	decode.Int(f, "agent", &s.agent)
	decode.Int(f, "start", &s.Start)
	decode.Int(f, "end", &s.End)
}

// move takes the parts of an agent's trace to that of a tool.
type move struct {
	from       span.TraceID
	to         traceName
	root, tool span.ID
}

func (m *move) facts(f *decode.Facts) {
	f.Bytes("trace", m.to.id[:])
	f.Str("trace_text", &m.to.text)
	f.ID("root", &m.root)
	f.ID("tool", &m.tool)
}

// memo is provisional, so that it reaches no unsampled trace, whose spans cannot be handed on.
func (m *move) memo(kind string, wait span.Wait) *span.Memo {
	memo := decode.NewMemo(kind, wait, m.facts)
	memo.TraceID, memo.Mender, memo.Provisional = m.from, formatName, true
	return memo
}

// announce tells of the batch's own moves, and of the agents and tools of the runs that it has only in part.
func (b *batch) announce(records []*record) {
	for _, m := range b.moves {
		b.sink.Memo(m.memo(kindMoved, span.WaitWatch))
	}
	isCovered := map[span.TraceID]bool{}
	for _, r := range records {
		if r.isTop() && b.covers(r) {
			isCovered[r.TraceID] = true
		}
	}
	for _, r := range records {
		lastEnd := r.End
		if r.Type == span.TypeAgent {
			lastEnd += tightEnd
		}
		if isCovered[r.TraceID] || r.Type != span.TypeTool && (r.Type != span.TypeAgent || !r.Parent.IsZero()) {
			continue
		}
		for at := r.End / meetingLength; at <= lastEnd/meetingLength; at++ {
			meeting := decode.Group{Mender: formatName, Key: decode.HashID(r.Origin.Service(), strconv.FormatUint(at, 10))}
			b.sink.Memo(meeting.Address(decode.NewMemo(kindSighting, span.WaitBatch, (&sighting{r.node}).facts), true))
		}
	}
}

// mend is the Mender, of meetings and of traces.
func mend(parts []*span.Span, memos []*span.Memo) span.Mended {
	if len(memos) > 0 && memos[0].Kind == kindSighting {
		return meet(memos)
	}
	var candidates []*span.Memo
	for _, m := range memos {
		if m.Kind == kindMoved {
			return readMove(m).apply(parts, m)
		}
		if m.Kind == kindCandidate {
			candidates = append(candidates, m)
		}
	}
	if len(candidates) == 0 {
		return mendTrace(parts, memos)
	}
	chosen := readMove(candidates[0])
	at := slices.IndexFunc(parts, func(s *span.Span) bool { return s.ID == chosen.root && !s.Part.Fragment })
	if at < 0 || !parts[at].Part.Due && !candidates[0].Due {
		mended := mendTrace(parts, memos)
		mended.Memos = append(mended.Memos, candidates...)
		return mended
	}
	root := parts[at]
	root.Part.Due = true
	switch {
	case slices.ContainsFunc(candidates, func(m *span.Memo) bool { return *readMove(m) != *chosen }):
		decode.MarkAmbiguous(root)
	case slices.ContainsFunc(memos, func(m *span.Memo) bool { return m.Kind == kindSent || m.Kind == kindRunning }):
		// Some of its spans have left, and cannot follow.
		root.Links = append(root.Links, span.Link{TraceID: chosen.to.id, ID: chosen.tool})
	default:
		return chosen.apply(parts, chosen.memo(kindMoved, span.WaitWatch))
	}
	return mendTrace(parts, memos)
}

func readMove(memo *span.Memo) *move {
	m := &move{}
	decode.ReadFacts(memo.Facts, m.facts)
	return m
}

// meet pairs the agents of a meeting with the tools that wrap them. It is over when its first sighting is due.
func meet(memos []*span.Memo) (mended span.Mended) {
	if memos[0].Due {
		return mended
	}
	mended.Memos = memos[max(len(memos)-maxSightings, 0):]
	var roots []*node
	var tools timeline[*node]
	for _, m := range memos {
		s := &sighting{node{Span: &span.Span{}}}
		decode.ReadFacts(m.Facts, s.facts)
		if s.Type == span.TypeTool {
			s.order = 1 // it ends after an agent with the same times
			tools.add(0, s.Start, s.End, &s.node)
		} else {
			roots = append(roots, &s.node)
		}
	}
	for _, root := range roots {
		fitting := toolsWrapping(&tools, root)
		for _, tool := range fitting[:min(len(fitting), 2)] {
			m := move{from: root.TraceID, to: traceName{tool.TraceID, tool.TraceText}, root: root.ID, tool: tool.ID}
			mended.Forwarded = append(mended.Forwarded,
				m.memo(kindCandidate, span.WaitMoment), assemble.Await(tool.TraceID, root.ID, span.WaitBatch))
		}
	}
	return mended
}

// apply hands the parts to the tool's trace, where they are mended. memo has those that come later follow them.
func (m *move) apply(parts []*span.Span, memo *span.Memo) span.Mended {
	mended := span.Mended{Memos: []*span.Memo{memo}}
	for _, s := range parts {
		moves := s.Part.Hints.Int(hintMoves)
		if moves >= maxNesting { // it stays until it is due
			mended.Waiting = append(mended.Waiting, s)
			continue
		}
		s.Part.Hints.Set(hintMoves, span.Int(moves+1))
		s.TraceID, s.TraceText = m.to.id, m.to.text
		s.Repairs |= span.RepairStitched
		if s.ID == m.root && s.Parent.IsZero() {
			s.Parent, s.Part.Wait, s.Part.Trigger = m.tool, span.WaitHold, false
			s.Repairs |= span.RepairParent
		}
		mended.Made = append(mended.Made, s)
	}
	if len(mended.Made) > 0 { // that trace's top may have been mended already, so that nothing else runs its Mender
		timer := decode.NewTimer(span.WaitMoment)
		timer.TraceID, timer.Mender, timer.Provisional = m.to.id, formatName, true
		mended.Forwarded = append(mended.Forwarded, timer)
	}
	return mended
}
