package semconv

import (
	"slices"
	"strings"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// The events that carry content. The conventions have none for tools and retrievals.
const (
	eventDetails = "gen_ai.client.inference.operation.details"
	eventContent = "tracefix.content"
)

// rebuildContent adds the span's content as new events, not yet masked. Content
// that is on an event under the conventions' keys already is rebuilt where it is.
func (r *reading) rebuildContent() {
	var found content.Conversation
	r.gatherAttributes(&found)
	if !r.isSecondPass() {
		for i := range r.span.Events {
			r.gatherEvent(&r.span.Events[i], &found)
		}
	}
	switch {
	case r.span.Type == span.TypeTool || r.span.Type == span.TypeMCP:
		found.Move(content.Input, content.Arguments)
		found.Move(content.Output, content.ToolResult)
	case r.is(opRetrieval):
		found.Move(content.Input, content.Query)
		found[content.Output] = span.Value{}
	default:
		found.JoinReply()
	}
	r.addEvent(eventDetails, &found, content.System, content.Input, content.Output, content.Tools)
	r.addEvent(eventContent, &found, content.Arguments, content.ToolResult, content.Query)
}

func (r *reading) addEvent(name string, found *content.Conversation, slots ...content.Slot) {
	event := span.Event{Time: r.span.End, Name: name}
	for _, of := range slots {
		value := r.rebuild(of, found[of])
		if value.Kind != span.EmptyValue && !r.config.Drop.Match(of.Key()) {
			event.Attrs.Add(of.Key(), value)
		}
	}
	if len(event.Attrs) > 0 {
		r.span.Events = append(r.span.Events, event)
	}
}

func (r *reading) rebuild(of content.Slot, raw span.Value) span.Value {
	ending := content.Ending{Failed: r.span.Status == span.StatusError}
	if r.has(finishReasons) {
		ending.Reasons = r.values[finishReasons].Items
	}
	return content.Rebuild(of, raw, ending)
}

// gatherAttributes fills each slot from its best rule: one attribute, or all under an indexed prefix.
func (r *reading) gatherAttributes(found *content.Conversation) {
	attrs := r.span.Attrs
	hasRequest := r.span.Type == span.TypeLLM || r.span.Type == span.TypeAgent
	var best [content.SlotCount]*rule
	var request span.Value
	for i, by := range r.rules {
		if !r.rebuilds(&attrs[i], by) {
			continue
		}
		if best[by.slot] == nil || by.rank < best[by.slot].rank {
			best[by.slot] = by
		}
		if hasRequest && by.slot == content.Input && !by.isPrefix {
			request = attrs[i].Value
		}
	}
	var indexed [content.SlotCount]content.Indexed
	for i, by := range r.rules {
		if by != best[by.slot] || !r.rebuilds(&attrs[i], by) {
			continue
		}
		if prefix, ok := strings.CutSuffix(by.keys[0], "*"); ok {
			indexed[by.slot].Put(attrs[i].Key[len(prefix):], attrs[i].Value)
		} else {
			found[by.slot] = attrs[i].Value
		}
		if r.rewrites() {
			r.rules[i] = &discardRule // moved, not stripped
		}
	}
	for of := range indexed {
		found.Offer(content.Slot(of), indexed[of].Value())
	}
	found.AddRequest(request)
}

// rebuilds reports whether a is content to be rebuilt. A framework's state
// between steps and the texts of an embedding are not messages.
func (r *reading) rebuilds(a *span.Attr, by *rule) bool {
	if by.slot == content.NoSlot || isBlank(&a.Value) || r.config.Drop.Match(a.Key) {
		return false
	}
	if r.isSecondPass() && r.config.Keep.Match(a.Key) {
		return false
	}
	return a.Key == by.slot.Key() || r.span.Type != span.TypeStep && !r.is(opEmbeddings)
}

func (r *reading) gatherEvent(e *span.Event, found *content.Conversation) {
	isDropped := func(a span.Attr) bool { return r.config.Drop.Match(a.Key) }
	if of := r.ruleFor(e.Name).slot; of == content.Input || of == content.Output {
		found.AddMessageEvent(of, e.Name, slices.DeleteFunc(slices.Clone(e.Attrs), isDropped))
		return
	}
	for i, a := range e.Attrs {
		switch of := r.ruleFor(a.Key).slot; {
		case of == content.NoSlot || isDropped(a):
		case a.Key == of.Key():
			e.Attrs[i].Value = r.rebuild(of, a.Value)
		default:
			found.Offer(of, a.Value)
		}
	}
}

// ridesOnEvent reports whether a is content that was asked for, and so passes on one of the span's events.
func (r *reading) ridesOnEvent(a *span.Attr, by *rule, class content.Class) bool {
	if r.config.Content == ContentNone || a.Kind == span.EmptyValue {
		return false
	}
	return class == content.ErrorText || a.Key == by.slot.Key()
}
