package llmsdk

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// record is a span or a message of the request being read. Its order is its position.
type record struct {
	node
	span     span.Span
	part     span.Part
	spanText string
	// standalone says that a snapshot shows this model call outside any conversation.
	standalone  bool
	fingerprint int64
	// text is what the span's strings are views into, if they are not views into the body.
	text []byte
}

var spareRecords = sync.Pool{New: func() any { return new(record) }}

func newRecord(position int) *record {
	r := spareRecords.Get().(*record)
	*r = record{node: node{Span: &r.span, order: position}, span: span.Span{Attrs: r.span.Attrs[:0]}, text: r.text[:0]}
	return r
}

// size estimates the bytes that r takes while its batch is stitched.
func (r *record) size() int {
	const recordSize = 1400
	size := recordSize + r.Attrs.Size()
	for i := range r.Events {
		size += r.Events[i].Attrs.Size()
	}
	return size
}

// maxBatch bounds the size of a batch's records. Tests lower it.
var maxBatch = 44 << 20

// batch is the records of one snapshot or export, or the events of one request.
type batch struct {
	sink    decode.Sink
	records []*record
	size    int
	// complete says that the batch has every span that has ended so far, and that no message follows.
	complete bool
	// log is set for a snapshot, and isExport for the OTLP form.
	log      *hookLog
	isExport bool
	// running says that a snapshot shows a run which has not ended.
	running           bool
	firstEnd, lastEnd uint64
	withdrawn         withdrawals
	// moves are those of the unlinked agents that the batch itself has stitched.
	moves []*move
}

func (b *batch) add(r *record) {
	// The OTLP form spells an unset label as "", where the others leave it out.
	r.Attrs = slices.DeleteFunc(r.Attrs, func(a span.Attr) bool {
		isLabel := a.Key == "gen_ai.agent.name" || a.Key == "agent.source"
		return a.Kind == span.EmptyValue || isLabel && a.Kind == span.StringValue && a.Str == ""
	})
	r.Kind = span.KindClient
	if r.Type == span.TypeAgent || r.Type == span.TypeTool || r.Type == span.TypeOther {
		r.Kind = span.KindInternal
	}
	r.readEvidence()
	r.fingerprint = fingerprint(r.Span)
	if b.log != nil {
		b.log.complete(r)
	}
	b.firstEnd, b.lastEnd = min(cmp.Or(b.firstEnd, r.End), r.End), max(b.lastEnd, r.End)
	b.records, b.size = append(b.records, r), b.size+r.size()
	if b.size > maxBatch {
		b.makeRoom()
	}
}

// send gives the sink all records.
func (b *batch) send() {
	all := b.stitch()
	for _, r := range all {
		b.sink.Span(r.order, r.Span)
	}
	if !b.complete {
		b.announce(all)
	}
	const mostSpare, mostAttrs, mostText = 512, 32, 4 << 10
	for _, r := range all[:min(len(all), mostSpare)] {
		if cap(r.Attrs) <= mostAttrs && cap(r.text) <= mostText {
			spareRecords.Put(r)
		}
	}
}

// makeRoom sends the runs that have ended, and keeps the records of the others as they came, for the rest of the request.
// Only if that frees less than a quarter do the oldest of those go as well.
func (b *batch) makeRoom() {
	trial := *b
	trial.records = make([]*record, len(b.records))
	for i, r := range b.records {
		clone := *r
		clone.span.Attrs = slices.Clip(r.Attrs)
		clone.Span, trial.records[i] = &clone.span, &clone
	}
	stitched := trial.stitch()
	hasEnded := map[span.TraceID]bool{}
	for i, r := range stitched {
		if i >= len(stitched)*3/4 { // a span that has yet to come may belong with it
			hasEnded[r.TraceID] = false
		} else if r.isTop() && (r.Part == nil || r.Part.Wait == span.WaitMoment) {
			hasEnded[r.TraceID] = true
		}
	}
	excess := b.size - maxBatch*3/4
	for i, r := range stitched {
		if hasEnded[r.TraceID] {
			excess -= b.records[i].size()
		}
	}
	var kept []*record
	for i, r := range stitched {
		if !hasEnded[r.TraceID] && excess <= 0 {
			kept = append(kept, b.records[i])
			continue
		}
		if !hasEnded[r.TraceID] {
			excess -= b.records[i].size()
		}
		b.size -= b.records[i].size()
		b.sink.Span(r.order, r.Span)
	}
	b.records = kept
}

// stitch gives the records their traces and Parts, and returns them.
// It sends the withdrawals, which must go first since they drop what came before them.
func (b *batch) stitch() []*record {
	all := b.records
	if b.isExport {
		b.classifyParents()
	}
	if slices.ContainsFunc(all, (*record).isOld) {
		var old []*record
		old, b.records = splitByVersion(all)
		s := stitchOld(old)
		if b.complete {
			b.holdOld(s, old)
		}
	}
	b.stitchUnlinked()
	b.makeParts()
	if b.complete {
		b.holdUnlinked()
	}
	for _, memo := range b.withdrawn.memos {
		b.sink.Memo(memo)
	}
	for _, r := range all {
		r.markIfAmbiguous()
	}
	return all
}

// splitByVersion sets apart the traces that show a newer version than 2.0.1: by a message, a parent or a numbered span id.
func splitByVersion(records []*record) (old, current []*record) {
	isCurrent := map[span.TraceID]bool{}
	for _, r := range records {
		numbered := strings.Count(r.spanText, "#") > strings.Count(r.TraceText, "#")
		if numbered || r.Type == span.TypeMessage || !r.Parent.IsZero() || r.TraceText == "" {
			isCurrent[r.TraceID] = true
		}
	}
	for _, r := range records {
		if isCurrent[r.TraceID] {
			current = append(current, r)
		} else {
			old = append(old, r)
		}
	}
	return old, current
}

func (b *batch) makeParts() {
	for _, r := range b.records {
		if r.Type == span.TypeOther || r.isLoneMCP() {
			continue
		}
		r.part = span.Part{Mender: formatName, Wait: r.wait(), Hints: decode.WriteFacts(r.evidence)}
		r.part.Fragment = r.Type == span.TypeMessage
		// Any other top waits its moment: requests overtake each other, and the next may bring a tool that ran it.
		r.part.Trigger = r.isTop() && (b.covers(r) || b.complete && r.Type != span.TypeHTTP)
		r.Part = &r.part
	}
}

// covers reports an agent whose run lies within the batch:
// that begins no later, and goes on for longer than requests overtake each other.
func (b *batch) covers(r *record) bool {
	return r.Type == span.TypeAgent && b.firstEnd <= r.Start && b.lastEnd-r.End > 1000*tick
}

// isLoneMCP reports an MCP span that the SDK gave a trace of its own, for want of a run.
func (r *record) isLoneMCP() bool {
	namesItself := r.TraceText != "" && r.TraceText == r.spanText
	return r.Type == span.TypeMCP && (namesItself || r.TraceID == traceID("mcp:"+r.Attrs.Str("mcp.server")))
}

func (r *record) wait() span.Wait {
	switch {
	case r.Type == span.TypeMessage && !r.Parent.IsZero():
		return span.WaitRemember
	case !r.isTop() || r.Type == span.TypeHTTP || r.tool != 0:
		return span.WaitHold
	case r.Type != span.TypeLLM || r.agent == 0 || !r.mayBeStreamed():
		return span.WaitMoment
	case strings.HasPrefix(r.TraceText, r.Attrs.Str(span.KeyConversation)+":"):
		// The trace is named after this call's agent, so the call is no root. It leaves once its parent is known.
		return span.WaitRemember
	}
	return span.WaitHold
}

// mayBeStreamed reports a model call that the SDK may have recorded without opening it, and so without its parent.
func (r *record) mayBeStreamed() bool {
	return r.Parent.IsZero() && (r.spanText == "" || strings.TrimPrefix(r.spanText, "llm:") == r.TraceText)
}
