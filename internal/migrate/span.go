package migrate

import (
	"math"
	"slices"
	"strings"

	"tracefixd/span"
)

// How many values each of format 1's enumerations has. Their numbers are the same in format 2, but for keptMemory.
const (
	kinds, statuses, valueKinds = 6, 3, 8
	counters, roles, waits      = 14, 5, 3
	actions, reasons            = 4, 4
	keptMemory                  = 5
)

// commonKeys are the attribute keys that are stored as their position here, plus one.
var commonKeys = [...]string{
	"", "error.type", "session.id", "user.id", "server.address", "server.port", "client.address",
	"http.request.method", "http.response.status_code", "http.route", "http.method", "http.status_code", "http.url",
	"url.full", "url.path", "url.scheme", "user_agent.original",
	"network.peer.address", "network.peer.port", "network.protocol.version", "exception.type",
	"gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.conversation.id", "gen_ai.agent.name", "gen_ai.agent.id",
	"gen_ai.request.model", "gen_ai.request.max_tokens", "gen_ai.request.temperature", "gen_ai.request.stream",
	"gen_ai.response.model", "gen_ai.response.id", "gen_ai.response.finish_reasons",
	"gen_ai.tool.name", "gen_ai.tool.call.id", "gen_ai.tool.type",
	"tracefix.dialect", "tracefix.type", "tracefix.original_name", "tracefix.stripped.count", "tracefix.stripped.bytes",
	"tracefix.sampling.rate",
	"service.name", "service.version", "telemetry.sdk.name", "telemetry.sdk.language", "telemetry.sdk.version",
	"role", "parts", "type", "content",
}

// storedSpan is a span or a memo in format 1. Its body is a view into the record, unless it has been cloned.
type storedSpan struct {
	origin *origin
	body   string
}

func (s storedSpan) clone() storedSpan { return storedSpan{s.origin, strings.Clone(s.body)} }

type origin struct {
	service string
	packed  span.PackedOrigin
}

// origins converts each resource and scope once, as long as there are few. Its zero value is ready.
type origins struct {
	byEncoding map[string]*origin
	bytes      int
}

func (c *origins) get(encoded string) *origin {
	const maxBytes = 1 << 20
	if known := c.byEncoding[encoded]; known != nil {
		return known
	}
	if c.byEncoding == nil || c.bytes > maxBytes {
		*c = origins{byEncoding: map[string]*origin{}}
	}
	r := newReader(encoded)
	o := span.Origin{
		ResourceSchema: r.String(), Scope: r.String(), ScopeVersion: r.String(), ScopeSchema: r.String(),
		ResourceDropped: uint32(r.Uint()), ScopeDropped: uint32(r.Uint()),
		Resource: r.attrs(nil), ScopeAttrs: r.attrs(nil),
	}
	converted := &origin{strings.Clone(o.Service()), o.Pack()}
	c.byEncoding[strings.Clone(encoded)] = converted
	c.bytes += len(encoded)
	return converted
}

// spanList reads the spans of one section, which spells an origin the first time and then refers to it by number.
type spanList struct {
	origins *origins
	seen    []*origin
}

func (l *spanList) next(r *reader) storedSpan {
	number := r.below(len(l.seen) + 1)
	if number == 0 {
		l.seen = append(l.seen, l.origins.get(r.String()))
		number = len(l.seen)
	}
	return storedSpan{l.seen[number-1], r.String()}
}

// decodeSpan replaces s, which gets no Origin. The strings are views into body.
// A memo, which was a span with a mark, is read as a fragment.
func decodeSpan(body string, s *span.Span) error {
	s.Reset()
	r := newReader(body)
	s.TraceID, s.ID, s.Parent = r.traceID(), r.id(), r.id()
	s.Start = r.Fixed64()
	s.End = s.Start + r.Uint()
	s.Kind, s.Status, s.Type = span.Kind(r.below(kinds)), span.Status(r.below(statuses)), span.Type(r.Uint())
	var isPart bool
	r.Bools(&s.ParentElsewhere, &isPart)
	s.Flags, s.Repairs = uint32(r.Uint()), span.Repairs(r.Uint())
	s.DroppedAttrs, s.DroppedEvents, s.DroppedLinks = uint32(r.Uint()), uint32(r.Uint()), uint32(r.Uint())
	s.Name, s.TraceState, s.StatusMessage, s.TraceText = r.String(), r.String(), r.String(), r.String()
	s.Tokens = r.tokens()
	s.Attrs = r.attrs(s.Attrs)
	for range r.count() {
		event := span.Event{Time: r.Fixed64(), Name: r.String(), DroppedAttrs: uint32(r.Uint()), Attrs: r.attrs(nil)}
		s.Events = append(s.Events, event)
	}
	for range r.count() {
		s.Links = append(s.Links, span.Link{
			TraceID: r.traceID(), ID: r.id(), TraceState: r.String(),
			Flags: uint32(r.Uint()), DroppedAttrs: uint32(r.Uint()), Attrs: r.attrs(nil),
		})
	}
	if isPart {
		s.Part = &span.Part{Mender: r.String(), Group: r.id(), Wait: span.Wait(r.below(waits))}
		r.Bools(&s.Part.Trigger, &s.Part.Fragment)
		s.Part.Hints = r.attrs(nil)
	}
	return r.err()
}

// attrs reuses the room of spare.
func (r *reader) attrs(spare span.Attrs) span.Attrs {
	count := r.count()
	attrs := slices.Grow(spare[:0], count)
	for range count {
		common, kind := r.below(len(commonKeys)+1), span.ValueKind(r.below(valueKinds))
		if common == 0 {
			attrs.Add(r.String(), r.value(kind))
		} else {
			attrs.Add(commonKeys[common-1], r.value(kind))
		}
	}
	return attrs
}

func (r *reader) value(kind span.ValueKind) span.Value {
	switch kind {
	case span.StringValue:
		return span.Str(r.String())
	case span.BytesValue:
		return span.Bytes(r.String())
	case span.BoolValue:
		return span.Bool(r.Uint() != 0)
	case span.IntValue:
		return span.Int(int64(r.Uint()))
	case span.DoubleValue:
		return span.Double(math.Float64frombits(r.Uint()))
	case span.ArrayValue:
		return span.Array(r.attrs(nil))
	case span.MapValue:
		return span.Map(r.attrs(nil))
	}
	return span.Value{}
}

func (r *reader) usage() (usage span.Usage) {
	reported := r.below(1 << counters)
	for c := range span.Counter(counters) {
		if reported&(1<<c) != 0 {
			usage.Set(c, int64(r.Uint()))
		}
	}
	return usage
}

func (r *reader) tokens() span.Tokens {
	tokens := span.Tokens{Usage: r.usage()}
	if tokens.Reported != 0 {
		tokens.Role, tokens.Source, tokens.Response = span.Role(r.below(roles)), r.fixed32(), r.fixed32()
	}
	return tokens
}

// edit reads what a trace decided about a span. Kept may be keptMemory. The adopted events are copies.
func (r *reader) edit() span.Edit {
	edit := span.Edit{
		ID: r.id(), Parent: r.id(), Kept: span.Kept(r.below(keptMemory + 1)), Repairs: span.Repairs(r.Uint()),
		Counted: r.usage(), Inherited: r.usage(),
	}
	for range r.count() {
		var removed span.Span
		if decodeSpan(strings.Clone(r.String()), &removed) != nil {
			r.Fail()
		}
		messages := slices.DeleteFunc(removed.Events, func(e span.Event) bool { return !e.IsMessage() })
		edit.Adopted.Events = append(edit.Adopted.Events, messages...)
	}
	return edit
}
