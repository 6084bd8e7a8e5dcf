package decode

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/span"
)

// Slot says what a piece of content is to its span, by the key that the content policy knows it under.
type Slot string

// The slots.
const (
	Input     Slot = "gen_ai.input.messages"
	Output    Slot = "gen_ai.output.messages"
	Arguments Slot = "gen_ai.tool.call.arguments"
	Result    Slot = "gen_ai.tool.call.result"
	errorText Slot = "status.message"
	// filtered is for what the content policy has left of any content. Its text is the record of a span that has that.
	filtered Slot = "filtered"
)

// Content is conversation text on its way from a record to a span. It is either the text as it came or,
// if its record had to wait, what the content policy has left of it. The zero value is no content.
type Content struct {
	slot Slot
	text string
	// attrs describe a failure.
	attrs span.Attrs
}

// Of returns text as content for the slot.
func (slot Slot) Of(text string) Content { return Content{slot: slot, text: text} }

// Failure returns the content that makes a span a failed one. Only message may be conversation text.
// errorType, which may be empty, and attrs stay with it, since a failure's cause is read from all three.
func Failure(errorType, message string, attrs ...span.Attr) Content {
	class := span.Attr{Key: "error.type", Value: span.Str(cmp.Or(errorType, "_OTHER"))}
	return Content{slot: errorText, text: message, attrs: append(span.Attrs{class}, attrs...)}
}

// IsEmpty reports whether there is neither text nor a failure.
func (c Content) IsEmpty() bool { return c.text == "" && c.slot != errorText }

// AddTo puts the content into s, whose times must be set.
func (c Content) AddTo(s *span.Span) {
	switch c.slot {
	case filtered:
		var left span.Span
		left.Decode(c.text)
		Merge(s, &left)
	case errorText:
		s.Status, s.StatusMessage = span.StatusError, c.text
		s.Attrs = append(s.Attrs, c.attrs...)
	default:
		s.Attrs.AddStr(string(c.slot), c.text)
	}
}

// filter takes content through a sink's policy, in a span like the one that the content is for.
type filter struct {
	sink    Sink
	origin  *span.Origin
	carrier span.Span
	record  []byte
}

// apply returns the text of c as filtered content.
func (f *filter) apply(c *Content) string {
	s := &f.carrier
	s.Reset()
	s.Origin = f.origin
	if c.slot == Arguments || c.slot == Result {
		ExecuteTool.Describe(s, "")
	} else {
		InvokeAgent.Describe(s, "")
	}
	c.AddTo(s)
	f.sink.Filter(s)
	s.Name = ""
	s.Attrs = slices.DeleteFunc(s.Attrs, func(a span.Attr) bool {
		return a.Key == keyOperation || a.Key == span.KeyDialect
	})
	f.record = s.Append(f.record[:0])
	return string(f.record)
}

// Merge gives s the status, attributes and events of a mapped part that it lacks,
// and adds up how much content the two have lost. New events happen at the end of s.
func Merge(s, part *span.Span) {
	s.Status = max(s.Status, part.Status)
	s.StatusMessage = cmp.Or(s.StatusMessage, part.StatusMessage)
	s.Repairs |= part.Repairs
	s.ToolHash = cmp.Or(s.ToolHash, part.ToolHash)
	s.Attrs = union(s.Attrs, part.Attrs)
	for _, event := range part.Events {
		at := slices.IndexFunc(s.Events, func(e span.Event) bool { return e.Name == event.Name })
		if at < 0 {
			at = len(s.Events)
			s.Events = append(s.Events, span.Event{Name: event.Name, Time: max(s.Start, s.End)})
		}
		s.Events[at].Attrs = union(s.Events[at].Attrs, event.Attrs)
	}
}

func union(attrs, more span.Attrs) span.Attrs {
	for _, attr := range more {
		switch old := attrs.Get(attr.Key); {
		case old == nil:
			attrs = append(attrs, attr)
		case strings.HasPrefix(attr.Key, span.OwnPrefix+"stripped."):
			*old = span.Int(old.Int() + attr.Int())
		case old.Kind == span.MapValue && attr.Kind == span.MapValue:
			old.Items = union(slices.Clone(old.Items), attr.Items)
		}
	}
	return attrs
}
