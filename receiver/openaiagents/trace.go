package openaiagents

import (
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const (
	keyConversation = "gen_ai.conversation.id"
	keyWorkflow     = "openai_agents.workflow_name"
)

// readTrace makes s a memo of the trace item, which is sent when a run starts.
// Its facts are attributes, not hints, so that the content policy has its say.
func readTrace(s *span.Span, it *item) {
	setTraceID(s, it[fieldID].String())
	// The item has no span id or times, and a memo's are never sent.
	s.ID, s.Start, s.End, s.Name = decode.HashID("trace"), 1, 1, "trace"
	s.Attrs.AddStr(keyConversation, it[fieldGroup].String())
	s.Attrs.AddStr(keyWorkflow, it[fieldWorkflow].Str)
	s.Part.Memo, s.Part.Wait = true, span.WaitRemember
}

// mend copies the trace item's facts to its spans. The memo outlasts a root,
// because one trace may hold several runs.
func mend(parts []*span.Span) (ready, waiting []*span.Span) {
	at := slices.IndexFunc(parts, func(s *span.Span) bool { return s.Part.Memo })
	if at < 0 {
		return nil, parts
	}
	trace := parts[at]
	for _, s := range parts {
		if s.Part.Memo {
			continue
		}
		s.Attrs.AddStr(keyConversation, trace.Attrs.Str(keyConversation))
		if s.Parent.IsZero() {
			s.Attrs.AddStr(keyWorkflow, trace.Attrs.Str(keyWorkflow))
		}
		ready = append(ready, s)
	}
	return ready, []*span.Span{trace}
}
