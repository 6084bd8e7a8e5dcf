package semconv

import (
	"slices"
	"strings"

	"tracefixd/semconv/content"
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

// hints goes by the last byte of the ending.
var hints = listHints()

func listHints() (all [256][]hint) {
	add := func(f field, s sign, endings ...string) {
		for _, ending := range endings {
			last := ending[len(ending)-1]
			all[last] = append(all[last], hint{ending, f, s})
		}
	}
	add(spanKind, 0, "span.type", "span.kind", "span_type", "span_kind", "sentry.op")
	add(toolName, 0, "tool.name", "tool_name", "tool_call.name", "function_tool.name", "tool.definition.name")
	add(toolCallID, signToolCall, "tool.call.id", "tool_call.id", "tool_call_id", "tool.call_id", "tool_use_id",
		"function_tool.id")
	add(noField, signToolCall, "tool.arguments", "tool.args", "tool.input", "tool.call.arguments", "function_tool.arguments")
	add(someModel, 0, "model", "model_name", "model.name", "model_id", "model.id")
	add(noField, signUsageObject, "usage", "token_usage", "usage_metadata", "usage_object", "metrics")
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
	list := hints[key[len(key)-1]]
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
		if by != &passRule && (!by.isPrefix || by.slot != content.NoSlot) || a.Key == "" {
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
			eachCount(parseObject(a.Str), seen.set)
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

// readHintedUsage completes the counts from keys, usage objects and, for a model call, events.
func (r *reading) readHintedUsage() {
	hasInput := r.has(inputTokens) || r.span.Tokens.Reported != 0
	for _, h := range r.hinted {
		a := &r.span.Attrs[h.position]
		switch {
		case h.sign == signUsageObject && (!hasInput || r.isModelCall()):
			usage := parseObject(a.Str)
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
	for i := range r.span.Events {
		for _, a := range r.span.Events[i].Attrs {
			h := hintFor(a.Key)
			if h != nil && h.field.isCount() && isPlainCount(a.Key[:len(a.Key)-len(h.ending)], h.field) {
				r.offer(h.field, a.Value)
			}
		}
	}
}
