// Package codingagents makes a trace of each turn of a coding agent, from its log events, its spans, or both.
//
// Each agent has a file that reads its records as events. These wait in a group for their session. When a turn
// is over, the Mender joins the events that tell of one call (match.go), finds each call's place (place.go) and
// makes the spans (release.go). It remembers what it has sent (sent.go), and late events go the same way as any others.
package codingagents

import (
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Mender is the name of the format whose Mender is Mend.
const Mender = "otlp-logs"

// product is one coding agent.
type product struct {
	name string
	// ownsLog recognises its log records by their scope or the name of their event, and ownsSpans its spans.
	ownsLog   func(scope, event string) bool
	ownsSpans func(origin *span.Origin) bool
	readLog   func(r *record)
	// readSpan hands the span on, as a step or as an event.
	readSpan func(r *record, s *span.Span)
	// keepsIDs says that its spans are a trace a turn already, so that they keep their ids and parents.
	keepsIDs bool
	// logsLines says that its log records are debugging lines, of which some leave the session to their trace.
	logsLines bool
}

var products = [...]*product{&codex, &geminiCLI, &qwenCode, &claudeCode, &opencode}

// TakeLog reads a log record, if it is a coding agent's. Most give no event.
func TakeLog(position int, log *span.LogRecord, sink decode.Sink) (taken bool) {
	name := eventName(log)
	for _, p := range products {
		if !p.ownsLog(log.Origin.Scope, name) {
			continue
		}
		r := record{product: p, sink: sink, position: position, origin: log.Origin, name: name, attrs: log.Attrs}
		r.trace, r.span, r.time = log.TraceID, log.SpanID, logTime(log)
		if p.logsLines && len(log.Body.Items) > 1 {
			r.fields = log.Body.Items[1].Str
		}
		p.readLog(&r)
		return true
	}
	return false
}

// eventName prefers the attribute, since Codex has a source location in the field.
func eventName(log *span.LogRecord) string {
	if strings.HasPrefix(log.Body.Str, claudePrefix) { // its attribute lacks the prefix
		return log.Body.Str
	}
	if name := log.Attrs.Str("event.name"); name != "" {
		return name
	}
	if log.EventName == "" && len(log.Body.Items) > 0 { // a message, and its fields
		return log.Body.Items[0].Str
	}
	return log.EventName
}

func logTime(log *span.LogRecord) uint64 {
	switch {
	case log.Time != 0:
		return log.Time
	case log.ObservedTime != 0:
		return log.ObservedTime
	}
	return decode.ParseTime(log.Attrs.Str("event.timestamp"))
}

// OwnsSpans reports whether the spans of an origin are a coding agent's, and so for TakeSpan.
func OwnsSpans(origin *span.Origin) bool { return productOf(origin) != nil }

func productOf(origin *span.Origin) *product {
	for _, p := range products {
		if p.ownsSpans(origin) {
			return p
		}
	}
	return nil
}

// TakeSpan reads a span whose origin OwnsSpans.
func TakeSpan(position int, s *span.Span, sink decode.Sink) {
	isValid := !s.TraceID.IsZero() && !s.ID.IsZero() && s.Start|s.End != 0
	if !isValid || s.Attrs.Get(keyDialect) != nil { // the sink rejects the one, and the other has been here before
		sink.Span(position, s)
		return
	}
	r := record{product: productOf(s.Origin), sink: sink, position: position, origin: s.Origin, name: s.Name, attrs: s.Attrs}
	r.trace, r.span, r.time, r.isSpan = s.TraceID, s.ID, max(s.Start, s.End), true
	r.readSpan(&r, s)
}
