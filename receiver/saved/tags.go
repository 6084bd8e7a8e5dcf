package saved

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// tagSink takes back out of a span's attributes the fields that Jaeger and Zipkin keep among their tags.
type tagSink struct {
	decode.Sink
	notes []note
	// origin is the latest that otlpin gave, and scoped are its copies, by the name and version of their scope.
	origin *span.Origin
	scoped map[[2]string]*span.Origin
}

var kinds = map[string]span.Kind{
	"internal": span.KindInternal, "server": span.KindServer, "client": span.KindClient,
	"producer": span.KindProducer, "consumer": span.KindConsumer,
}

var statuses = map[string]span.Status{"ok": span.StatusOK, "error": span.StatusError}

func (t *tagSink) Reject(position int, reason string) {
	t.Sink.Reject(position, cmp.Or(t.notes[position-1].problem, reason))
}

func (t *tagSink) Span(position int, s *span.Span) {
	if s.Origin != t.origin {
		t.origin, t.scoped = s.Origin, nil
		unwrap(s.Origin.Resource)
	}
	unwrap(s.Attrs)
	if slices.ContainsFunc(s.Attrs, isNamespace) {
		s.Attrs = flatten(nil, "", s.Attrs)
	}
	if t.notes[position-1].hasTags {
		s.Origin = t.withScope(liftTags(s))
	}
	for i := range s.Events {
		event := &s.Events[i]
		unwrap(event.Attrs)
		if event.Name == "" { // a log of Jaeger's
			event.Name = cmp.Or(event.Attrs.Str("event"), "log")
			event.Attrs.Delete("event")
		}
	}
	s.Repairs = 0 // it is no fault of a span that it is not spelled as in OTLP
	t.Sink.Span(position, s)
}

// liftTags moves tags into the fields that they stand for, and returns the scope's name and version.
func liftTags(s *span.Span) (scope [2]string) {
	s.Attrs = slices.DeleteFunc(s.Attrs, func(tag span.Attr) bool {
		switch text := tag.Str; tag.Key {
		case "span.kind":
			kind := kinds[strings.ToLower(text)]
			s.Kind = cmp.Or(s.Kind, kind)
			return kind != span.KindUnspecified
		case "otel.status_code":
			s.Status = max(s.Status, statuses[strings.ToLower(text)])
		case "otel.status_description":
			s.StatusMessage = text
		case "error": // true, or in Zipkin the message, which may be empty
			if tag.Kind == span.BoolValue && !tag.Bool() || strings.EqualFold(text, "false") {
				return false
			}
			s.Status = span.StatusError
			if !strings.EqualFold(text, "true") {
				s.StatusMessage = cmp.Or(s.StatusMessage, text)
			}
		case "otel.scope.name", "otel.library.name":
			scope[0] = text
		case "otel.scope.version", "otel.library.version":
			scope[1] = text
		case "w3c.tracestate":
			s.TraceState = text
		case "internal.span.format":
		default:
			return false
		}
		return true
	})
	return scope
}

func (t *tagSink) withScope(scope [2]string) *span.Origin {
	if scope[0] == "" {
		return t.origin
	}
	if t.scoped == nil {
		t.scoped = map[[2]string]*span.Origin{}
	}
	origin := t.scoped[scope]
	if origin == nil {
		origin = &span.Origin{Resource: t.origin.Resource, Scope: strings.Clone(scope[0]), ScopeVersion: strings.Clone(scope[1])}
		t.scoped[[2]string{origin.Scope, origin.ScopeVersion}] = origin
	}
	return origin
}

// unwrap reads values as the Go SDK prints them: {"Type": "INT64", "Value": 7}.
func unwrap(attrs span.Attrs) {
	for i := range attrs {
		items := attrs[i].Items
		if len(items) == 2 && items.Get("Type") != nil && items.Get("Value") != nil {
			attrs[i].Value = *items.Get("Value")
		}
	}
}

// isNamespace is true of attributes whose dotted keys were saved as nested objects.
func isNamespace(attr span.Attr) bool {
	return attr.Kind == span.MapValue && (attr.Key == "gen_ai" || attr.Key == "llm" || attr.Key == "openinference")
}

func flatten(flat span.Attrs, prefix string, attrs span.Attrs) span.Attrs {
	const maxPrefix = 128
	for _, attr := range attrs {
		attr.Key = prefix + attr.Key
		if attr.Kind == span.MapValue && len(attr.Key) < maxPrefix {
			flat = flatten(flat, attr.Key+".", attr.Items)
		} else {
			flat = append(flat, attr)
		}
	}
	return flat
}
