package openaiagents

import (
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const keyWorkflow = "openai_agents.workflow_name"

// readTrace makes s a fragment of the trace item, which is sent when a run starts.
// Its names are attributes, not a memo's facts, so that the content policy applies to them.
func readTrace(s *span.Span, it *item) {
	setTraceID(s, it.ID.String())
	// The item has no span id or times, and a fragment's are never sent.
	s.ID, s.Start, s.End, s.Name = decode.HashID("trace"), 1, 1, "trace"
	s.Attrs.AddStr(span.KeyConversation, it.GroupID.String())
	s.Attrs.AddStr(keyWorkflow, it.WorkflowName.Str)
	s.Part.Fragment, s.Part.Wait = true, span.WaitRemember
}

// mend copies the trace item's names to its spans. The item waits on after a root,
// because one trace may hold several runs.
func mend(parts []*span.Span, _ []*span.Memo) span.Mended {
	at := slices.IndexFunc(parts, func(s *span.Span) bool { return s.Part.Fragment })
	if at < 0 {
		return span.Mended{Waiting: parts}
	}
	trace := parts[at]
	mended := span.Mended{Waiting: []*span.Span{trace}}
	for _, s := range parts {
		if s.Part.Fragment {
			continue
		}
		s.Attrs.AddStr(span.KeyConversation, trace.Attrs.Str(span.KeyConversation))
		if s.Parent.IsZero() {
			s.Attrs.AddStr(keyWorkflow, trace.Attrs.Str(keyWorkflow))
		}
		mended.Ready = append(mended.Ready, s)
	}
	return mended
}
