package codingagents

import (
	"slices"
	"strings"

	"tracefixd/span"
)

// step hands on one of the agent's internal spans.
func (r *record) step(s *span.Span) {
	dropPaths(&s.Attrs)
	for i := range s.Events {
		dropPaths(&s.Events[i].Attrs)
	}
	s.Type, s.IsAmongSteps = span.TypeStep, !r.keepsIDs
	r.sink.Span(r.position, s)
	r.position = 0
}

// bareStep hands on the ids, times and name of a span whose facts another span has. Its children need it.
func (r *record) bareStep(s *span.Span) { r.step(bare(s)) }

func bare(s *span.Span) *span.Span {
	return &span.Span{
		Origin: s.Origin, TraceID: s.TraceID, TraceText: s.TraceText, ID: s.ID, Parent: s.Parent, Flags: s.Flags,
		TraceState: s.TraceState, Name: s.Name, Kind: s.Kind, Start: s.Start, End: s.End, Repairs: s.Repairs,
		Type: span.TypeStep,
	}
}

// excuse is for a step whose error is no failure, or one that its call reports.
func excuse(s *span.Span) {
	s.Status = span.StatusUnset
	s.Attrs = slices.DeleteFunc(s.Attrs, func(a span.Attr) bool { return a.Key == "success" || strings.HasPrefix(a.Key, "error") })
}

// dropPaths removes absolute paths, which look like labels but tell of the user's files.
func dropPaths(attrs *span.Attrs) {
	*attrs = slices.DeleteFunc(*attrs, func(a span.Attr) bool {
		return isPath(a.Str) && !slices.Contains([]string{"http.route", "url.path", "api.path", "endpoint"}, a.Key)
	})
}

// isPath also knows a path that is escaped, follows a drive, or follows a word as in "lock:/home/jane".
func isPath(text string) bool {
	_, afterColon, _ := strings.Cut(text, ":")
	return strings.HasPrefix(text, "/") || strings.HasPrefix(text, "%2F") || strings.Contains(text, "%3A%5C") ||
		strings.HasPrefix(afterColon, `\`) || strings.HasPrefix(afterColon, "/") && !strings.HasPrefix(text, "http")
}
