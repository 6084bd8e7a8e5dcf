package llmsdk

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Export collects the spans that an OTLP request has under Scope, which come
// from toOtlpTraces(). The zero value is ready for use.
type Export struct {
	// batches has one batch for each resource: spans of different processes are no evidence for each other.
	batches []*batch
	// passed are tracefixd's own output, and spans for the sink to reject.
	passed []*record
}

// Add copies s. The texts are its ids as the JSON spelled them, or empty where they were hex.
func (e *Export) Add(position int, s *span.Span, traceText, spanText, parentText string) {
	r := newRecord(position)
	r.span = *s
	own := slices.ContainsFunc(s.Attrs, func(a span.Attr) bool { return strings.HasPrefix(a.Key, span.OwnPrefix) })
	if !own {
		if strings.Contains(spanText, ":") {
			r.setIDs(cmp.Or(strings.Clone(traceText), s.TraceID.String()), strings.Clone(spanText), parentText)
			if parentText == "" {
				r.Parent = s.Parent
			}
		}
		r.Start, r.End, r.Type = roundTime(s.Start), roundTime(s.End), exportedType(s, spanText)
	}
	if r.Tidy() != nil {
		r.span = span.Span{Origin: s.Origin, TraceID: r.TraceID, ID: r.ID, Start: r.Start, End: r.End}
		e.passed = append(e.passed, r)
		return
	}
	r.span = *r.Clone()
	if own {
		e.passed = append(e.passed, r)
		return
	}
	if len(e.batches) == 0 || e.batches[len(e.batches)-1].records[0].Origin != s.Origin {
		e.batches = append(e.batches, &batch{complete: true})
	}
	e.batches[len(e.batches)-1].add(r)
}

// Flush gives the sink everything added, and empties e.
func (e *Export) Flush(sink decode.Sink) {
	for _, r := range e.passed {
		sink.Span(r.order, r.Span)
	}
	for _, b := range e.batches {
		b.classifyParents()
		b.send(sink)
	}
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
