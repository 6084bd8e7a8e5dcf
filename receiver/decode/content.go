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
)

// Content is conversation text on its way from a record to a span. It is either the text as it came or,
// if its record had to wait, what the content policy has left of it. The zero value is no content.
type Content struct {
	slot Slot
	text string
	// attrs describe a failure.
	attrs span.Attrs
	// filtered is the fragment that took the text through the policy.
	filtered *span.Span
}

// Of returns text as content for the slot.
func (slot Slot) Of(text string) Content { return Content{slot: slot, text: text} }

// Failure returns the content that makes a span a failed one. Only message may be conversation text.
// errorType, which may be empty, and attrs stay with it, since a failure's cause is read from all three.
func Failure(errorType, message string, attrs ...span.Attr) Content {
	class := span.Attr{Key: "error.type", Value: span.Str(cmp.Or(errorType, "_OTHER"))}
	return Content{slot: errorText, text: message, attrs: append(span.Attrs{class}, attrs...)}
}

func (c Content) isEmpty() bool { return c.text == "" && c.slot != errorText }

// AddTo puts the content into s, whose times must be set.
func (c Content) AddTo(s *span.Span) {
	switch {
	case c.filtered != nil:
		left := *c.filtered
		left.Attrs = slices.DeleteFunc(slices.Clone(left.Attrs), describesCarrier)
		Merge(s, &left)
	case c.slot == errorText:
		s.Status, s.StatusMessage = span.StatusError, c.text
		s.Attrs = append(s.Attrs, c.attrs...)
	default:
		s.Attrs.AddStr(string(c.slot), c.text)
	}
}

// carry makes s a fragment that the content policy treats as it would the span that the content is for.
func (c Content) carry(s *span.Span) {
	if c.slot == Arguments || c.slot == Result {
		ExecuteTool.Describe(s, "")
	} else {
		InvokeAgent.Describe(s, "")
	}
	c.AddTo(s)
}

// describesCarrier reports the attributes that a mapped fragment has whatever its content.
func describesCarrier(a span.Attr) bool {
	return a.Key == keyOperation || a.Key == span.OwnPrefix+"dialect"
}

// Merge gives s the status, attributes and events of a mapped part that it lacks,
// and adds up how much content the two have lost. New events happen at the end of s.
func Merge(s, part *span.Span) {
	s.Status = max(s.Status, part.Status)
	s.StatusMessage = cmp.Or(s.StatusMessage, part.StatusMessage)
	s.Repairs |= part.Repairs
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
