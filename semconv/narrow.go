package semconv

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"tracefixd/semconv/content"
	"tracefixd/setting"
	"tracefixd/span"
)

// Spans are mapped once, under the widest policy of any destination. The others narrow what that leaves.

// With returns a Mapper with the same rules, for another destination.
func (m *Mapper) With(mode Content, maxValueSize setting.Size) *Mapper {
	other := *m
	other.config.Content, other.config.MaxValueSize = mode, maxValueSize
	return &other
}

// WithoutContent returns a Mapper that differs only in letting no content through.
func (m *Mapper) WithoutContent() *Mapper { return m.With(ContentNone, m.config.MaxValueSize) }

// Widened returns a Mapper whose output either of two can narrow. other may be nil.
func (m *Mapper) Widened(other *Mapper) *Mapper {
	a, b := &m.config, &cmp.Or(other, m).config
	size := max(a.MaxValueSize, b.MaxValueSize)
	if a.MaxValueSize == 0 || b.MaxValueSize == 0 {
		size = 0
	}
	return m.With(min(max(a.Content, b.Content), ContentEvents), size)
}

// Content returns what becomes of content.
func (m *Mapper) Content() Content { return m.config.Content }

// The parts of a policy's id, from the lowest bit up.
const (
	contentBits, sizeBits = 2, 30
	rulesShift            = contentBits + sizeBits
)

// PolicyID identifies the content policy, also from one process to the next. It is never 0.
func (m *Mapper) PolicyID() uint64 {
	size := uint64(min(m.config.MaxValueSize, 1<<sizeBits-1))
	return uint64(m.rulesHash)<<rulesShift | size<<contentBits | uint64(m.config.Content)
}

func (c *Config) hashRules() uint32 {
	return uint32(xxhash.Sum64String(fmt.Sprintf("%q %q %q %q", c.Keep, c.Drop, c.Mask, c.Unmask))) | 1
}

// Narrow holds to the Mapper's policy a span that is ready to send, and has been through the policy with the id from.
// As with Map, the span's counts may move to its Tokens.
func (m *Mapper) Narrow(s *span.Span, from uint64, scratch *Scratch) {
	// Masking is slow, and is not repeated for content that has been through the same rules.
	isMasked := uint32(from>>rulesShift) == m.rulesHash && Content(from%(1<<contentBits)) == ContentEvents
	if !isMasked || m.config.Content == ContentNone {
		m.Map(s, scratch)
	}
	if m.config.Content == ContentAttributes {
		moveToAttributes(s)
	}
	s.Events = slices.DeleteFunc(s.Events, isEmptied)
	r := &scratch.reading
	r.Mapper, r.span = m, s
	r.shortenSpan()
	s.TidyText()
}

// isEmptied reports whether an event was there only for content, and has none left.
func isEmptied(e span.Event) bool {
	hasMore := slices.ContainsFunc(e.Attrs, func(a span.Attr) bool { return a.Key != KeyOriginalSizes })
	return !hasMore && (e.Name == eventDetails || e.Name == eventContent)
}

// moveToAttributes moves the content on a span's events to the span, as JSON text. Message events add up to one list.
func moveToAttributes(s *span.Span) {
	for of := content.Input; of <= content.Query; of++ {
		var found span.Value
		for i := range s.Events {
			e := &s.Events[i]
			value := e.Attrs.Get(of.Key())
			switch {
			case value == nil:
				continue
			case e.IsMessage() && found.Kind == span.ArrayValue:
				found.Items = append(found.Items, value.Items...)
			default:
				found = *value
				found.Items = slices.Clip(found.Items)
			}
			e.Attrs.Delete(of.Key())
		}
		if found.Kind != span.EmptyValue {
			s.Attrs.Set(of.Key(), span.Str(content.Spelled(found)))
		}
	}
}
