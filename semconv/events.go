package semconv

import (
	"slices"
	"strings"

	"tracefixd/span"
)

// slot is a part of the conversation that content keys can hold.
type slot uint8

const (
	noSlot slot = iota
	// slotInput and slotOutput are messages, but a tool's arguments and result, and a retrieval's query.
	slotInput
	slotOutput
	slotSystem
	slotTools
	slotArguments
	slotResult
	slotQuery
	// Without slotOutput, these three make up the reply.
	slotReasoning
	slotText
	slotToolCalls
	slotError
	slotCount
)

// slotKeys gives the conventions' key for each slot that has one.
var slotKeys = [slotCount]string{
	slotInput:     "gen_ai.input.messages",
	slotOutput:    "gen_ai.output.messages",
	slotSystem:    "gen_ai.system_instructions",
	slotTools:     "gen_ai.tool.definitions",
	slotArguments: "gen_ai.tool.call.arguments",
	slotResult:    "gen_ai.tool.call.result",
	slotQuery:     "gen_ai.retrieval.query.text",
}

// The events that carry content. The conventions have none for tools and retrievals.
const (
	eventDetails = "gen_ai.client.inference.operation.details"
	eventContent = "tracefix.content"
)

// conversation is a span's content, by slot, in the producer's shapes.
type conversation [slotCount]span.Value

// rebuildContent returns the span's content as new events. Content that is on
// an event under the conventions' keys already is reshaped where it is.
func (r *reading) rebuildContent() (events []span.Event) {
	s := r.span
	var found conversation
	r.gatherAttributes(&found)
	for i := range s.Events {
		r.gatherEvent(&s.Events[i], &found)
	}
	r.placeByOperation(&found)

	add := func(name string, slots ...slot) {
		event := span.Event{Time: s.End, Name: name}
		for _, of := range slots {
			if value, ok := r.shape(of, found[of]); ok && !r.config.Drop.Match(slotKeys[of]) {
				event.Attrs.Add(slotKeys[of], value)
			}
		}
		if len(event.Attrs) > 0 {
			events = append(events, event)
		}
	}
	add(eventDetails, slotSystem, slotInput, slotOutput, slotTools)
	add(eventContent, slotArguments, slotResult, slotQuery)

	errorText := found[slotError].Str
	if s.StatusMessage != "" && !r.config.Drop.Match(KeyStatusMessage) {
		errorText = s.StatusMessage
	}
	if errorText != "" && lastException(s) == nil && !r.config.Drop.Match(keyExceptionMessage) {
		events = append(events, span.Event{Time: s.End, Name: exceptionEvent, Attrs: span.Attrs{{Key: keyExceptionMessage, Value: span.Str(errorText)}}})
	}
	return events
}

// gatherAttributes fills each slot from its best rule: one attribute, or all under an indexed prefix.
func (r *reading) gatherAttributes(found *conversation) {
	attrs := r.span.Attrs
	var best [slotCount]*rule
	var request span.Value
	for i, by := range r.rules {
		if !r.rebuilds(&attrs[i], by) {
			continue
		}
		if best[by.slot] == nil || by.rank < best[by.slot].rank {
			best[by.slot] = by
		}
		if by.slot == slotInput && !strings.HasSuffix(by.keys[0], "*") && (r.span.Type == span.TypeLLM || r.span.Type == span.TypeAgent) {
			request = attrs[i].Value
		}
	}
	var indexed [slotCount]branch
	for i, by := range r.rules {
		if by != best[by.slot] || !r.rebuilds(&attrs[i], by) {
			continue
		}
		if prefix, ok := strings.CutSuffix(by.keys[0], "*"); ok {
			indexed[by.slot].put(attrs[i].Key[len(prefix):], attrs[i].Value)
		} else {
			found[by.slot] = attrs[i].Value
		}
		if r.rewrites() {
			r.rules[i] = &discardRule // moved, not stripped
		}
	}
	for of := range indexed {
		if indexed[of].children != nil {
			found[of] = indexed[of].value()
		}
	}
	found.addRequest(parsed(request))
}

// rebuilds reports whether a is content to be rebuilt. A framework's state
// between steps and the texts of an embedding are not messages.
func (r *reading) rebuilds(a *span.Attr, by *rule) bool {
	if by.slot == noSlot || isBlank(&a.Value) || r.config.Drop.Match(a.Key) || r.settled() && r.config.Keep.Match(a.Key) {
		return false
	}
	return a.Key == slotKeys[by.slot] || by.slot == slotError || r.span.Type != span.TypeStep && !r.is(opEmbeddings)
}

// addRequest takes the instructions and tools from a provider's request, where no key
// gave them. It prefers the request's messages too: indexed keys lose ids and tool results.
func (c *conversation) addRequest(request span.Value) {
	if list := member(request, "messages"); list.Kind == span.ArrayValue && len(readMessages(list, roleUser)) >= len(c[slotInput].Items) {
		c[slotInput] = list
	}
	if config := member(request, "config"); config.Kind == span.MapValue {
		request.Items = slices.Concat(request.Items, config.Items)
	}
	if isNothing(c[slotTools]) {
		c[slotTools] = member(request, "tools")
	}
	system := member(request, "system", "instructions", "system_instruction", "systemInstruction")
	if isNothing(c[slotSystem]) && !isNothing(system) {
		isSystem := func(m message) bool { return m.role == roleSystem }
		if !slices.ContainsFunc(readMessages(c[slotInput], roleUser), isSystem) {
			c[slotSystem] = system
		}
	}
}

func (r *reading) gatherEvent(e *span.Event, found *conversation) {
	if r.settled() {
		return
	}
	if by := r.ruleFor(e.Name); by.slot == slotInput || by.slot == slotOutput {
		r.gatherMessageEvent(e, &found[by.slot])
		return
	}
	for i := range e.Attrs {
		a := &e.Attrs[i]
		switch of := r.ruleFor(a.Key).slot; {
		case of == noSlot || of == slotError || r.config.Drop.Match(a.Key):
		case a.Key == slotKeys[of]:
			if value, ok := r.shape(of, a.Value); ok {
				a.Value = value
			} else {
				a.Value = span.Value{}
			}
		case isNothing(found[of]):
			found[of] = a.Value
		}
	}
}

// gatherMessageEvent reads one of the older conventions' events, which are a message each.
func (r *reading) gatherMessageEvent(e *span.Event, list *span.Value) {
	if !isNothing(*list) && (list.Kind != span.ArrayValue || len(list.Items) > 0 && list.Items[0].Key != keyEventName) {
		return // the span's attributes have the messages
	}
	members := span.Attrs{{Key: keyEventName, Value: span.Str(e.Name)}}
	for _, a := range e.Attrs {
		if !r.config.Drop.Match(a.Key) {
			members.Add(a.Key, parsedList(a.Value))
		}
	}
	*list = span.Array(append(list.Items, span.Attr{Key: keyEventName, Value: span.Map(members)}))
}

// placeByOperation moves input and output to the slots that they mean on this span.
func (r *reading) placeByOperation(c *conversation) {
	shift := func(from, to slot) {
		if isNothing(c[to]) {
			c[to] = c[from]
		}
		c[from] = span.Value{}
	}
	switch {
	case r.span.Type == span.TypeTool || r.span.Type == span.TypeMCP:
		shift(slotInput, slotArguments)
		shift(slotOutput, slotResult)
	case r.is(opRetrieval):
		shift(slotInput, slotQuery)
		c[slotOutput] = span.Value{}
	case isNothing(c[slotOutput]):
		c[slotOutput] = object(
			span.Attr{Key: "reasoning", Value: c[slotReasoning]},
			span.Attr{Key: "content", Value: c[slotText]},
			span.Attr{Key: "tool_calls", Value: c[slotToolCalls]},
		)
	}
}

// shape returns a slot's content as the conventions define it, or false if there is none.
func (r *reading) shape(of slot, raw span.Value) (span.Value, bool) {
	if isNothing(raw) {
		return raw, false
	}
	var items span.Attrs
	switch of {
	case slotInput:
		for _, m := range readMessages(raw, roleUser) {
			items.Add("", m.value(""))
		}
	case slotOutput:
		for i, m := range readMessages(raw, roleAssistant) {
			items.Add("", m.value(r.finishOf(i, &m)))
		}
	case slotSystem:
		for _, m := range readMessages(raw, roleSystem) {
			items = append(items, m.parts...)
		}
	case slotTools:
		items = appendTools(nil, raw)
	case slotQuery:
		return span.Str(spelled(raw)), true
	default:
		return toolValue(parsed(raw)), true
	}
	return span.Array(items), len(items) > 0
}

// finishOf finds the finish reason that the schema requires of the i-th output message.
func (r *reading) finishOf(i int, m *message) string {
	switch {
	case m.finish != "":
		return finishNamed(m.finish)
	case r.has(finishReasons) && i < len(r.values[finishReasons].Items):
		return r.values[finishReasons].Items[i].Str
	case r.span.Status == span.StatusError:
		return "error"
	case slices.ContainsFunc(m.parts, func(part span.Attr) bool { return part.Items.Str("type") == partToolCall }):
		return "tool_call"
	default:
		return "stop"
	}
}

// ridesOnEvent reports whether a is content that ContentEvents lets through on one of the span's events.
func (r *reading) ridesOnEvent(a *span.Attr, by *rule) bool {
	if r.config.Content != ContentEvents || r.config.Drop.Match(a.Key) || a.Kind == span.EmptyValue {
		return false
	}
	return by.slot == slotError || by.slot != noSlot && a.Key == slotKeys[by.slot]
}
