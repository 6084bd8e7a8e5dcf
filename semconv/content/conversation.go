package content

import (
	"slices"

	"tracefixd/span"
)

// Slot is a part of the conversation that a key can hold.
type Slot uint8

// The slots. Input and Output are messages, but on a tool its arguments and result, and on a retrieval its query.
const (
	NoSlot Slot = iota
	Input
	Output
	System
	Tools
	Arguments
	ToolResult
	Query
	// Without Output, these three make up the reply.
	Reasoning
	ReplyText
	ToolCalls
	SlotCount
)

// Key returns the conventions' key for a slot, if it has one.
func (s Slot) Key() string { return slotKeys[s] }

var slotKeys = [SlotCount]string{
	Input:      "gen_ai.input.messages",
	Output:     "gen_ai.output.messages",
	System:     "gen_ai.system_instructions",
	Tools:      "gen_ai.tool.definitions",
	Arguments:  "gen_ai.tool.call.arguments",
	ToolResult: "gen_ai.tool.call.result",
	Query:      "gen_ai.retrieval.query.text",
}

// Conversation is a span's content, by slot, in the producer's shapes.
type Conversation [SlotCount]span.Value

// Offer fills a slot that is empty.
func (c *Conversation) Offer(of Slot, v span.Value) {
	if isNothing(c[of]) {
		c[of] = v
	}
}

// Move empties one slot and offers its value to another.
func (c *Conversation) Move(from, to Slot) {
	c.Offer(to, c[from])
	c[from] = span.Value{}
}

// JoinReply makes an output message of the reply's parts, if there is none.
func (c *Conversation) JoinReply() {
	c.Offer(Output, object(
		span.Attr{Key: "reasoning", Value: c[Reasoning]},
		span.Attr{Key: "content", Value: c[ReplyText]},
		span.Attr{Key: "tool_calls", Value: c[ToolCalls]},
	))
}

// AddRequest takes the instructions and tools from a provider's request, where no key
// gave them. It prefers the request's messages too: indexed keys lose ids and tool results.
func (c *Conversation) AddRequest(request span.Value) {
	request = parsed(request)
	list := member(request, "messages")
	if list.Kind == span.ArrayValue && len(readMessages(list, roleUser)) >= len(c[Input].Items) {
		c[Input] = list
	}
	if config := member(request, "config"); config.Kind == span.MapValue {
		request.Items = slices.Concat(request.Items, config.Items)
	}
	c.Offer(Tools, member(request, "tools"))
	system := member(request, "system", "instructions", "system_instruction", "systemInstruction")
	isSystem := func(m message) bool { return m.role == roleSystem }
	if !isNothing(system) && !slices.ContainsFunc(readMessages(c[Input], roleUser), isSystem) {
		c.Offer(System, system)
	}
}

// AddMessageEvent adds one of the older conventions' events, which are a message
// each, unless the span's attributes have filled the slot.
func (c *Conversation) AddMessageEvent(of Slot, name string, attrs span.Attrs) {
	list := c[of]
	if !isNothing(list) && (list.Kind != span.ArrayValue || len(list.Items) > 0 && list.Items[0].Key != keyEventName) {
		return
	}
	members := span.Attrs{textEntry(keyEventName, name)}
	for _, a := range attrs {
		members.Add(a.Key, parsedList(a.Value))
	}
	c[of] = span.Array(append(list.Items, span.Attr{Key: keyEventName, Value: span.Map(members)}))
}

// Ending is what a span says about how its replies ended. The schema requires a reason for each.
type Ending struct {
	Reasons span.Attrs
	Failed  bool
}

func (e Ending) reasonOf(i int, m *message) string {
	switch {
	case m.finish != "":
		return FinishNamed(m.finish)
	case i < len(e.Reasons):
		return e.Reasons[i].Str
	case e.Failed:
		return "error"
	case slices.ContainsFunc(m.parts, func(part span.Attr) bool { return part.Items.Str("type") == partToolCall }):
		return "tool_call"
	default:
		return "stop"
	}
}

// Rebuild returns a slot's content as the conventions define it, or the empty value if there is none.
func Rebuild(of Slot, raw span.Value, ending Ending) span.Value {
	if isNothing(raw) {
		return span.Value{}
	}
	var items span.Attrs
	switch of {
	case Input:
		for _, m := range readMessages(raw, roleUser) {
			items.Add("", m.value(""))
		}
	case Output:
		for i, m := range readMessages(raw, roleAssistant) {
			items.Add("", m.value(ending.reasonOf(i, &m)))
		}
	case System:
		for _, m := range readMessages(raw, roleSystem) {
			items = append(items, m.parts...)
		}
	case Tools:
		items = appendTools(nil, raw)
	case Query:
		return span.Str(Spelled(raw))
	default:
		return toolValue(parsed(raw))
	}
	if len(items) == 0 {
		return span.Value{}
	}
	return span.Array(items)
}
