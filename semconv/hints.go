package semconv

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// Emitters that no dialect lists spell the same facts much alike. A hint reads a key that has
// no row by how it ends, and gives a field only where no row has. It never lets a value pass.

// hint is what the end of a key says: a field, a sign, or both.
type hint struct {
	ending string
	field  field
	sign   sign
}

// noField is the field of a hint that only shows a sign.
const noField = fieldCount

// hints goes by bucketOf the ending.
var hints = listHints()

// bucketOf hashes the last four bytes of a key, so that most keys are compared with no ending at all.
func bucketOf(key string) uint8 {
	if len(key) < 4 {
		return 0
	}
	return uint8(binary.LittleEndian.Uint32([]byte(key[len(key)-4:])) * 0x9E3779B1 >> 24)
}

func listHints() (all [256][]hint) {
	add := func(f field, s sign, endings ...string) {
		for _, ending := range endings {
			at := bucketOf(ending)
			all[at] = append(all[at], hint{ending, f, s})
		}
	}
	add(spanKind, 0, "span.type", "span.kind", "span_type", "span_kind", "sentry.op")
	add(toolName, 0, "tool.name", "tool_name", "tool_call.name", "function_tool.name", "tool.definition.name")
	add(toolCallID, signToolCall, "tool.call.id", "tool_call.id", "tool_call_id", "tool.call_id", "tool_use_id",
		"function_tool.id")
	add(noField, signToolCall, "tool.arguments", "tool.args", "tool.input", "tool.call.arguments", "function_tool.arguments")
	add(someModel, 0, "model", "model_name", "model.name", "model_id", "model.id")
	add(noField, signUsageObject, "usage", "token_usage", "usage_metadata", "usage_object", "metrics")
	add(noField, 0, "metadata", "request_data")
	// LangChain gives these to whatever traces it.
	add(providerName, 0, "ls_provider")
	add(requestModel, 0, "ls_model_name")
	add(conversationID, 0, "metadata.thread_id")
	add(noField, 0, "langgraph_node", "ls_integration", "lc_agent_name")
	for member, f := range usageMembers {
		if strings.Contains(member, "oken") {
			add(f, 0, member)
		}
	}
	return all
}

// hintFor returns the hint for whole words at the end of a key, or nil.
func hintFor(key string) *hint {
	list := hints[bucketOf(key)]
	for i := range list {
		ending := list[i].ending
		at := len(key) - len(ending)
		if at >= 0 && key[at] == ending[0] && (at == 0 || key[at-1] == '.') && key[at:] == ending {
			return &list[i]
		}
	}
	return nil
}

// hinted is an attribute of the span that has a hint.
type hinted struct {
	*hint
	position int
}

// findHints looks at the keys that have no row of their own, and are no part of a conversation.
func (r *reading) findHints() {
	r.hinted = r.hinted[:0]
	for i, e := range r.entries {
		by, a := e.rules[r.dialect], &r.span.Attrs[i]
		if by != &passRule && (!by.isPrefix || by.slot != content.NoSlot) {
			continue
		}
		h := hintFor(a.Key)
		if h != nil && (!h.field.isCount() || isPlainCount(a.Key[:len(a.Key)-len(h.ending)], h.field)) {
			r.hinted = append(r.hinted, hinted{h, i})
			r.signs |= h.sign
		}
	}
}

// isPlainCount reports whether the start of a key leaves a count what its end says.
func isPlainCount(start string, f field) bool {
	has := func(word string) bool { return strings.Contains(start, word) }
	return !slices.ContainsFunc([]string{"limit", "max", "budget", "remaining", "estimat", "cumulative", "session"}, has) &&
		(f > outputTokens || !slices.ContainsFunc([]string{"cache", "reasoning", "audio", "image", "text.", "details"}, has))
}

// hintsAtAI reports whether a span that no dialect knows is a tool call or a model call, or has usage.
func (r *reading) hintsAtAI() bool {
	var seen facts
	saysUsage := false
	for _, h := range r.hinted {
		a := &r.span.Attrs[h.position]
		switch {
		case h.field == spanKind:
			if op := commonKind(unquoted(a.Str)); op != nil && (op.isCall || op.name == opTool || op.name == opAgent) {
				return true
			}
		case h.sign == signUsageObject:
			eachCount(objectIn(a), seen.set)
			saysUsage = true
		case h.field != noField:
			seen.set(h.field, a.Value)
			saysUsage = saysUsage || h.field.isCount() && strings.Contains(a.Key, "usage")
		}
	}
	return seen.has(toolName) && r.signs&signToolCall != 0 && !r.isOutgoingHTTP() ||
		seen.has(inputTokens) && seen.has(outputTokens) && (saysUsage || seen.has(someModel))
}

// readHints offers the hinted values of some fields.
func (r *reading) readHints(wanted ...field) {
	for _, h := range r.hinted {
		if slices.Contains(wanted, h.field) {
			r.offer(h.field, r.span.Attrs[h.position].Value)
		}
	}
}

// readHintedUsage completes the counts from keys, usage objects and, for a model call, its response and events.
func (r *reading) readHintedUsage() {
	hasInput := r.has(inputTokens) || r.span.Tokens.Reported != 0
	for _, h := range r.hinted {
		a := &r.span.Attrs[h.position]
		switch {
		case h.sign == signUsageObject && (!hasInput || r.isModelCall()):
			usage := objectIn(a)
			var stated facts
			eachCount(usage, stated.set)
			if !hasInput || stated.values[inputTokens].Double() == float64(r.count(inputTokens)) { // the same call's
				r.readUsage(usage)
			}
		case h.field.isCount():
			r.offer(h.field, a.Value)
			if strings.HasPrefix(h.ending, "cache_read_input") {
				r.signs |= signAnthropicUsage
			}
			if r.rules[h.position].isPrefix && r.has(h.field) { // the application's own keys stay
				r.rules[h.position] = &discardRule
			}
		}
	}
	if r.has(inputTokens) || hasInput || !r.isModelCall() {
		return
	}
	for i, by := range r.rules {
		a := &r.span.Attrs[i]
		if (by.slot == content.Output || a.Key == "response_data") && strings.HasPrefix(a.Str, "{") {
			for _, usage := range gjson.GetMany(a.Str, "usage", "usage_metadata", "usageMetadata") {
				r.readUsage(usage)
			}
		}
	}
	for i := range r.span.Events {
		for _, a := range r.span.Events[i].Attrs {
			h := hintFor(a.Key)
			if h != nil && h.field.isCount() && isPlainCount(a.Key[:len(a.Key)-len(h.ending)], h.field) {
				r.offer(h.field, a.Value)
			}
		}
	}
}

func objectIn(a *span.Attr) gjson.Result {
	if a.Kind == span.MapValue {
		return gjson.Parse(content.Spelled(a.Value))
	}
	return parseObject(a.Str)
}

// readHintedModel looks for a model that no row has given, under a key or at the start of a request.
func (r *reading) readHintedModel() {
	if r.has(requestModel) || r.has(responseModel) || r.has(someModel) {
		return
	}
	r.readHints(someModel)
	for _, h := range r.hinted {
		if h.ending == "metadata" || h.ending == "request_data" {
			r.readSettings(r.span.Attrs[h.position].Str)
		}
	}
}
