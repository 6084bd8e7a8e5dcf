package content

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/span"
)

const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"

	keyEventName = "event.name"
)

// roles reads the names of roles, of LangChain's message classes and of the older conventions' events.
var roles = BySpelling(map[string][]string{
	roleSystem:    {"systemmessage", "gen_ai.system.message"},
	roleUser:      {"human", "humanmessage", "gen_ai.user.message"},
	roleAssistant: {"ai", "model", "aimessage", "aimessagechunk", "gen_ai.assistant.message", "gen_ai.choice"},
	roleTool:      {"toolmessage", "gen_ai.tool.message"},
})

// message is a message in the conventions' shape.
type message struct {
	role, name, finish string
	parts              span.Attrs
}

func (m *message) value(finish string) span.Value {
	return object(textEntry("role", m.role), span.Attr{Key: "parts", Value: span.Array(m.parts)},
		textEntry("name", m.name), textEntry("finish_reason", finish))
}

// readMessages finds the messages in a request, a response, a list, one
// message or plain text. What it cannot read becomes text in the default role.
func readMessages(raw span.Value, defaultRole string) []message {
	reader := messageReader{defaultRole: defaultRole}
	reader.read(parsed(raw))
	return reader.messages
}

type messageReader struct {
	defaultRole string
	messages    []message
	// loose says that the last message is made of parts that came without one.
	loose bool
}

func (mr *messageReader) read(v span.Value) {
	switch {
	case isNothing(v):
	case v.Kind == span.ArrayValue:
		for _, item := range v.Items {
			mr.read(item.Value)
		}
	case v.Kind != span.MapValue:
		mr.addLoose(mr.defaultRole, v)
	case mr.readWrapper(v):
	case roleOf(v) != "",
		!has(v, "type") && has(v, "content", "parts", "contents", "tool_calls", "toolCalls", "reasoning"):
		mr.add(readMessage(v, mr.defaultRole))
	default:
		mr.addLoose(looseRole(v, mr.defaultRole), v)
	}
}

// readWrapper reads the messages inside v, and reports false if v is itself a message or a part.
func (mr *messageReader) readWrapper(v span.Value) bool {
	if class := member(v, "id"); class.Kind == span.ArrayValue && len(class.Items) > 0 && has(v, "kwargs") {
		role := roles[strings.ToLower(class.Items[len(class.Items)-1].Str)]
		mr.add(readMessage(member(v, "kwargs"), cmp.Or(role, mr.defaultRole)))
		return true
	}
	inner := member(v, "message")
	if content := member(v, "content"); isNothing(inner) && has(content, "parts") {
		inner = content // a Gemini candidate
	}
	if isNothing(inner) && (roleOf(v) != "" || has(v, "type")) {
		inner = member(v, "data") // LangChain's messages_to_dict
		if roleOf(inner) == "" {
			return false
		}
	}
	if isNothing(inner) {
		inner = mr.listIn(v)
	}
	if isNothing(inner) {
		return false
	}
	first := len(mr.messages)
	mr.read(inner)
	for i := first; i < len(mr.messages); i++ {
		mr.messages[i].finish = cmp.Or(mr.messages[i].finish, finishIn(v))
	}
	return true
}

// listIn returns the member of a request or a response that holds its messages.
func (mr *messageReader) listIn(v span.Value) span.Value {
	if mr.defaultRole != roleAssistant {
		if list := member(v, "contents"); list.Kind == span.ArrayValue {
			return list
		}
		return member(v, "messages", "input", "prompt", "inputs", "args")
	}
	if history := member(v, "messages"); len(history.Items) > 0 && history.Kind == span.ArrayValue {
		return history.Items[len(history.Items)-1].Value // a graph's state, of which the last is the reply
	}
	return member(v, "choices", "candidates", "generations", "output", "outputs")
}

func (mr *messageReader) add(m message) {
	last := len(mr.messages) - 1
	switch {
	case len(m.parts) == 0:
	case last >= 0 && mr.defaultRole == roleAssistant && m.role == roleAssistant && mr.messages[last].isUnfinished():
		mr.messages[last].parts = append(mr.messages[last].parts, m.parts...)
	default:
		mr.messages, mr.loose = append(mr.messages, m), false
	}
}

// isUnfinished is true of the items that OpenAI's Responses API makes of one reply, but for its text.
func (m *message) isUnfinished() bool {
	return m.role == roleAssistant && m.finish == "" && m.parts[len(m.parts)-1].Items.Str("type") != partText
}

func (mr *messageReader) addLoose(role string, part span.Value) {
	if last := len(mr.messages) - 1; mr.loose && mr.messages[last].role == role {
		mr.messages[last].parts = appendParts(mr.messages[last].parts, part)
	} else if parts := appendParts(nil, part); len(parts) > 0 {
		mr.messages, mr.loose = append(mr.messages, message{role: role, parts: parts}), true
	}
}

// looseRole gives a role to the items of OpenAI's Responses API that have none.
func looseRole(item span.Value, otherwise string) string {
	switch partTypes[memberText(item, "type")] {
	case partToolCall, partReasoning:
		return roleAssistant
	case partToolResponse:
		return roleTool
	default:
		return otherwise
	}
}

func roleOf(v span.Value) string {
	if role := memberText(v, "role"); role != "" {
		return cmp.Or(roles[strings.ToLower(role)], role)
	}
	return roles[memberText(v, "type", keyEventName)]
}

func finishIn(v span.Value) string {
	return memberText(v, "finish_reason", "finishReason", "stop_reason")
}

func readMessage(v span.Value, defaultRole string) message {
	m := message{role: cmp.Or(roleOf(v), defaultRole), name: memberText(v, "name"), finish: finishIn(v)}
	body := member(v, "parts", "content", "contents", "text", "refusal", "gen_ai.event.content")
	id := memberText(v, "tool_call_id")
	if id == "" && memberText(v, keyEventName) != "" && body.Kind == span.StringValue {
		id = memberText(v, "id")
	}
	if id != "" && m.role != roleAssistant || m.role == roleTool && parsedList(body).Kind == span.StringValue {
		m.parts.Add("", toolResponse(id, body))
		return m
	}
	if reasoning := member(v, "reasoning", "reasoning_content"); reasoning.Kind == span.StringValue {
		m.parts.Add("", textPart(partReasoning, reasoning.Str))
	}
	m.parts = appendParts(m.parts, parsedList(body))

	// Some dialects list a call both among the parts and on its own.
	listed := make(map[string]bool)
	for _, part := range m.parts {
		listed[part.Items.Str("id")] = true
	}
	calls := slices.Concat(elements(parsed(member(v, "tool_calls", "toolCalls"))), elements(member(v, "function_call")))
	if len(calls) == 0 {
		calls = elements(member(member(v, "additional_kwargs"), "tool_calls"))
	}
	for _, call := range calls {
		part := toolCall(call.Value)
		if id := part.Items.Str("id"); id == "" || !listed[id] {
			m.parts.Add("", part)
		}
	}
	return m
}
