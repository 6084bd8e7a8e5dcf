package pipeline_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/span"
)

// sentSpan is a span as the backend gets it, in a request of its own.
type sentSpan struct {
	ptrace.Span
	request ptrace.Traces
}

func sentSpanOf(request ptrace.Traces) sentSpan {
	return sentSpan{request.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0), request}
}

func (s sentSpan) json() string {
	return string(must((&ptrace.JSONMarshaler{}).MarshalTraces(s.request)))
}

func (s sentSpan) attr(key string) string {
	if value, ok := s.Attributes().Get(key); ok {
		return value.AsString()
	}
	return ""
}

type output []sentSpan

// tokens is indexed by span.Counter: input, output, cache reads, cache writes, reasoning.
type tokens [span.Reasoning + 1]int64

func (o output) tokens() (sum tokens) {
	for _, s := range o {
		for c := range sum {
			if value, ok := s.Attributes().Get(span.UsagePrefix + span.CounterNames[c]); ok {
				sum[c] += value.Int()
			}
		}
	}
	return sum
}

// json returns a request a span, sorted.
func (o output) json() (lines []string) {
	for _, s := range o {
		lines = append(lines, s.json())
	}
	slices.Sort(lines)
	return lines
}

func (o output) contains(text string) bool {
	return slices.ContainsFunc(o, func(s sentSpan) bool { return strings.Contains(s.json(), text) })
}

func (o output) byTrace() map[pcommon.TraceID]output {
	traces := map[pcommon.TraceID]output{}
	for _, s := range o {
		traces[s.TraceID()] = append(traces[s.TraceID()], s)
	}
	return traces
}

type shape struct{ traces, spans, roots, orphans int }

// shape fails the test unless the output is valid: unique ids and keys, ordered times, UTF-8, and no cycle.
func (o output) shape(t *testing.T) shape {
	t.Helper()
	got := shape{spans: len(o)}
	for id, trace := range o.byTrace() {
		got.traces++
		parents := map[pcommon.SpanID]pcommon.SpanID{}
		for _, s := range trace {
			_, repeated := parents[s.SpanID()]
			parents[s.SpanID()] = s.ParentSpanID()
			if repeated || id.IsEmpty() || s.SpanID().IsEmpty() || s.StartTimestamp() == 0 || s.EndTimestamp() < s.StartTimestamp() ||
				len(s.Attributes().AsRaw()) != s.Attributes().Len() || !utf8.ValidString(s.Name()+fmt.Sprint(s.Attributes().AsRaw())) {
				t.Fatalf("repeated or invalid: %s", s.json())
			}
		}
		for _, parent := range parents {
			if _, present := parents[parent]; parent.IsEmpty() {
				got.roots++
			} else if !present {
				got.orphans++
			}
			for range trace {
				parent = parents[parent]
			}
			if !parent.IsEmpty() {
				t.Fatalf("trace %s has a cycle", id)
			}
		}
	}
	return got
}

// tree prints as in "planner(chat search)": the last word of each name, siblings by start.
func (o output) tree() string {
	sorted := slices.SortedFunc(slices.Values(o), func(a, b sentSpan) int {
		return cmp.Or(cmp.Compare(a.StartTimestamp(), b.StartTimestamp()), cmp.Compare(a.Name(), b.Name()))
	})
	present := map[pcommon.SpanID]pcommon.SpanID{}
	for _, s := range o {
		present[s.SpanID()] = s.SpanID()
	}
	var below func(parent pcommon.SpanID) string
	below = func(parent pcommon.SpanID) string {
		var labels []string
		for _, s := range sorted {
			if present[s.ParentSpanID()] == parent {
				label := s.Name()[strings.LastIndex(s.Name(), " ")+1:]
				if strings.HasPrefix(s.Name(), "chat") {
					label = "chat"
				}
				labels = append(labels, strings.TrimSuffix(label+"("+below(s.SpanID())+")", "()"))
			}
		}
		return strings.Join(labels, " ")
	}
	return below(pcommon.SpanID{})
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func sameOutput(t *testing.T, what string, got, want output) {
	t.Helper()
	equal(t, what+": spans", len(got), len(want))
	wanted := want.json()
	for i, line := range got.json() {
		equal(t, what, "\n"+line, "\n"+wanted[i])
	}
}
