package decodetest

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/span"
)

type spanKey struct {
	trace span.TraceID
	id    span.ID
}

// Distinct drops the spans that the splice stage drops: those with the ids and times of an earlier one.
func Distinct(spans []*span.Span) []*span.Span {
	type identity struct {
		spanKey
		start, end uint64
	}
	seen := map[identity]bool{}
	return slices.DeleteFunc(slices.Clone(spans), func(s *span.Span) bool {
		key := identity{spanKey{s.TraceID, s.ID}, s.Start, s.End}
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

// ByType labels a span with its type, and "!" if it failed.
func ByType(s *span.Span) string { return s.Type.String() + Failed(s) }

// Failed returns "!" for a failed span.
func Failed(s *span.Span) string {
	if s.Status == span.StatusError {
		return "!"
	}
	return ""
}

// Tree prints the distinct spans as in "agent(llm tool(http))": siblings by start,
// then label, and traces separated by " | ". A top whose parent is elsewhere
// starts with "^", an orphan with "?", and a trace with a cycle ends in "CYCLE".
func Tree(spans []*span.Span, label func(*span.Span) string) string {
	spans = Distinct(spans)
	slices.SortStableFunc(spans, func(a, b *span.Span) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(label(a), label(b)), cmp.Compare(a.End, b.End))
	})
	p := printer{label: label, children: map[spanKey][]*span.Span{}}
	present := map[spanKey]bool{}
	var traces []span.TraceID
	sizes := map[span.TraceID]int{}
	for _, s := range spans {
		present[spanKey{s.TraceID, s.ID}] = true
		if sizes[s.TraceID]++; sizes[s.TraceID] == 1 {
			traces = append(traces, s.TraceID)
		}
	}
	for _, s := range spans {
		parent := spanKey{s.TraceID, s.Parent}
		if !present[parent] {
			parent.id = span.ID{}
		}
		p.children[parent] = append(p.children[parent], s)
	}
	for i, trace := range traces {
		if i > 0 {
			p.WriteString(" | ")
		}
		if p.printBelow(spanKey{trace: trace}) < sizes[trace] {
			p.WriteString(" CYCLE")
		}
	}
	return p.String()
}

type printer struct {
	strings.Builder
	label    func(*span.Span) string
	children map[spanKey][]*span.Span
}

func (p *printer) printBelow(parent spanKey) (printed int) {
	children := p.children[parent]
	delete(p.children, parent) // of spans that share an id, the first has the children
	for i, s := range children {
		if i > 0 {
			p.WriteByte(' ')
		}
		switch {
		case s.Parent == parent.id:
		case s.ParentElsewhere:
			p.WriteByte('^')
		default:
			p.WriteByte('?')
		}
		p.WriteString(p.label(s))
		printed++
		if key := (spanKey{s.TraceID, s.ID}); len(p.children[key]) > 0 {
			p.WriteByte('(')
			printed += p.printBelow(key)
			p.WriteByte(')')
		}
	}
	return printed
}
