package llmsdk

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// Export collects the spans that an OTLP request has under Scope, which come
// from toOtlpTraces(). The zero value is ready for use.
type Export struct {
	// batch has the spans of one resource: those of different processes are no evidence for each other.
	batch  batch
	origin *span.Origin
}

// Add copies s. The texts are its ids as the JSON spelled them, or empty where they were hex.
func (e *Export) Add(sink decode.Sink, position int, s *span.Span, traceText, spanText, parentText string) {
	if slices.ContainsFunc(s.Attrs, func(a span.Attr) bool { return strings.HasPrefix(a.Key, span.OwnPrefix) }) {
		sink.Span(position, s) // it is tracefixd's own output
		return
	}
	r := newRecord(position)
	room := r.Attrs
	r.span = *s
	if strings.Contains(spanText, ":") {
		r.setIDs(cmp.Or(strings.Clone(traceText), s.TraceID.String()), strings.Clone(spanText), parentText)
		if parentText == "" {
			r.Parent = s.Parent
		}
	}
	r.Start, r.End, r.Type = roundTime(s.Start), roundTime(s.End), exportedType(s, spanText)
	if r.Tidy() != nil {
		sink.Span(position, r.Span) // which rejects it
		return
	}
	r.own(room)
	if s.Origin != e.origin {
		e.Flush(sink)
		e.batch, e.origin = batch{sink: sink, complete: true, isExport: true}, s.Origin
	}
	e.batch.add(r)
}

// own makes r a copy that shares nothing with the span that it was, with its attributes in room.
func (r *record) own(room span.Attrs) {
	attrs := r.Attrs // they go apart, since a span's record does not keep their order
	r.Attrs = nil
	r.text = r.Append(r.text)
	rest := len(r.text)
	r.text = attrs.Append(r.text, 1)
	r.span = span.Span{Origin: r.Origin, Attrs: room}
	r.Decode(view.String(r.text[:rest]))
	field := tagged.Read(view.String(r.text[rest:]))
	field.Next()
	r.Attrs.Read(field.Text())
}

// Flush gives the sink the spans that e still has.
func (e *Export) Flush(decode.Sink) {
	e.batch.send()
	*e = Export{}
}

func exportedType(s *span.Span, spanText string) span.Type {
	if t := typeOfID(spanText); t != span.TypeOther && t != span.TypeMessage {
		return t
	}
	word := s.Name
	if at := strings.IndexAny(word, " ."); at >= 0 {
		word = word[:at]
	}
	switch word {
	case "invoke_agent", "agent":
		return span.TypeAgent
	case "execute_tool", "tool":
		return span.TypeTool
	case "chat", "llm":
		return span.TypeLLM
	case "http":
		return span.TypeHTTP
	case "mcp":
		return span.TypeMCP
	case "media":
		return span.TypeMedia
	}
	return span.TypeOther
}

type spanRef struct {
	trace span.TraceID
	id    span.ID
}

// classifyParents recovers what hex ids hide: a parent's type, and whether it
// is the caller's span. A parent missing from the export is the caller's, or
// else an agent or tool that is still running.
func (b *batch) classifyParents() {
	types := make(map[spanRef]span.Type, len(b.records))
	for _, r := range b.records {
		types[spanRef{r.TraceID, r.ID}] = r.Type
	}
	var dangling []*record
	runningSince := map[span.TraceID]uint64{}
	for _, r := range b.records {
		var present bool
		r.parentType, present = types[spanRef{r.TraceID, r.Parent}]
		if present || r.Parent.IsZero() {
			continue
		}
		dangling = append(dangling, r)
		if since, seen := runningSince[r.TraceID]; r.belongsToAgent() && (!seen || r.Start < since) {
			runningSince[r.TraceID] = r.Start
		}
	}
	callers := map[spanRef]bool{}
	for _, r := range dangling {
		since, running := runningSince[r.TraceID]
		if (r.Type == span.TypeAgent || r.Type == span.TypeLLM) && (!running || r.Start < since) {
			callers[spanRef{r.TraceID, r.Parent}] = true
		}
	}
	for _, r := range dangling {
		r.ParentElsewhere = r.ParentElsewhere || callers[spanRef{r.TraceID, r.Parent}]
		if !r.ParentElsewhere && r.Type == span.TypeLLM && r.agent != 0 {
			r.parentType = span.TypeAgent
		}
	}
}

func (r *record) belongsToAgent() bool {
	return r.Type == span.TypeTool || r.Type == span.TypeLLM && r.agent != 0
}
