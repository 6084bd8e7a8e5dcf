package llmsdk

import (
	"slices"
	"strings"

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
}

func newRecord(position int) *record {
	r := &record{node: node{order: position}}
	r.Span = &r.span
	return r
}

// batch is the records of one snapshot or export, or the events of one request.
type batch struct {
	records []*record
	// complete says that the batch has every span that has ended so far, and that no message follows.
	complete bool
	// running says that a snapshot shows a run which has not ended.
	running   bool
	lastEnd   uint64
	withdrawn withdrawals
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
	b.lastEnd = max(b.lastEnd, r.End)
	b.records = append(b.records, r)
}

func (b *batch) send(sink decode.Sink) {
	all := b.records
	if slices.ContainsFunc(all, (*record).isOld) {
		var old []*record
		old, b.records = splitByVersion(all)
		if s := stitchOld(old); b.complete {
			b.holdOld(s, old)
		}
	}
	b.stitchUnlinked()
	b.makeParts()
	if b.complete {
		b.holdUnlinked()
	}
	b.withdrawn.send(sink) // first, since a withdrawal drops what came before it
	for _, r := range all {
		r.markIfAmbiguous()
		sink.Span(r.order, r.Span)
	}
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
	sizes := map[span.TraceID]int{}
	for _, r := range b.records {
		sizes[r.TraceID]++
	}
	for _, r := range b.records {
		if r.Type == span.TypeOther || r.isLoneMCP() {
			continue
		}
		r.part = span.Part{Mender: formatName, Wait: r.wait(), Hints: decode.WriteFacts(r.evidence)}
		r.part.Fragment = r.Type == span.TypeMessage
		// A root that comes alone waits its moment: requests sent side by side overtake each other.
		closesRun := r.Type == span.TypeAgent && sizes[r.TraceID] > 1
		r.part.Trigger = r.isTop() && (closesRun || b.complete && r.Type != span.TypeHTTP)
		r.Part = &r.part
	}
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
	case strings.HasPrefix(r.TraceText, r.Attrs.Str(keyConversation)+":"):
		// The trace is named after this call's agent, so the call is no root. It leaves once its parent is known.
		return span.WaitRemember
	}
	return span.WaitHold
}

// mayBeStreamed reports a model call that the SDK may have recorded without opening it, and so without its parent.
func (r *record) mayBeStreamed() bool {
	return r.Parent.IsZero() && (r.spanText == "" || strings.TrimPrefix(r.spanText, "llm:") == r.TraceText)
}
