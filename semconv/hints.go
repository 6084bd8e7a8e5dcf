package semconv

import (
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

var hints = listHints()

// countWords name each count. Producers put "tokens" or the like before or after them.
var countWords = map[field][]string{
	inputTokens:     {"input", "prompt", "request", "in"},
	outputTokens:    {"output", "completion", "response", "candidates", "generated", "out"},
	totalTokens:     {"total"},
	cacheRead:       {"cached", "cache_read", "cache_hit", "cached_input", "cached_prompt", "cached_content", "prompt_cache_hit"},
	cacheWrite:      {"cache_write", "cache_creation"},
	reasoningTokens: {"reasoning", "reasoning_output", "thoughts", "thinking"},
}

func listHints() (all endings) {
	add := func(f field, s sign, endings ...string) {
		for _, ending := range endings {
			all.add(hint{ending, f, s})
		}
	}
	add(spanKind, 0, "span.type", "span.kind", "sentry.op", "run_type", "observation.type", "gen_ai.step.type")
	add(toolName, 0, "tool.name", "tool_call.name", "function_tool.name", "tool.definition.name")
	add(toolCallID, signToolCall, "tool.call.id", "tool_use_id", "function_tool.id", "lc_tool_call_id")
	add(noField, signToolCall, "tool.arguments", "tool.args", "tool.parameters", "tool.input", "tool.call.arguments",
		"function_tool.arguments")
	add(agentName, 0, "agent.name", "crew.name")
	add(conversationID, 0, "conversation.id", "association.properties.session_id", "openai.agents.group_id")
	add(someModel, 0, "model", "model.name", "model.id")
	add(noField, signUsageObject, "usage", "token_usage", "usage_metadata", "usage_object", "metrics", "billed_units")
	add(noField, 0, "metadata", "request_data")
	add(noField, signCost, "cost_usd", "total_cost", "total_cost_usd", "usage.cost", "response.cost", "cost.total",
		"gen_ai.cost", "llm.cost")
	// LangChain gives these to whatever traces it.
	add(providerName, 0, "ls_provider")
	add(requestModel, 0, "ls_model_name")
	add(conversationID, 0, "metadata.thread_id")
	add(noField, 0, "langgraph_node", "ls_integration", "lc_agent_name", "langgraph_checkpoint_ns", "checkpoint_ns")

	for f, words := range countWords {
		for _, w := range words {
			add(f, 0, w+"_tokens", w+"_token_count", "num_"+w+"_tokens", "tokens."+w, "token_count."+w, "token_usage."+w, "usage."+w)
		}
	}
	add(cacheRead, 0, "input_tokens.cached", "input_token_details.cache_read")
	add(cacheWrite, 0, "input_token_details.cache_creation")
	add(reasoningTokens, 0, "output_tokens.reasoning", "output_token_details.reasoning")
	add(cacheRead, signAnthropicUsage, "cache_read_input_tokens")
	add(cacheWrite, signAnthropicUsage, "cache_creation_input_tokens", "cache_write_input_tokens")
	add(inputTokens, 0, "prompt_eval_count") // Ollama's
	add(outputTokens, 0, "eval_count")
	return all
}

// hintFor returns the hint for a key, or nil, and the sign that the key shows.
func hintFor(key string) (*hint, sign) {
	h, start := hints.find(key)
	switch {
	case h == nil, (h.field.isCount() || h.sign == signCost) && !isPlainCount(start, h.field):
		return nil, 0
	case h.sign == signAnthropicUsage && !isAnthropicName(key[len(start):]):
		return h, 0
	}
	return h, h.sign
}

// isAnthropicName tells the cache counts of Anthropic's API and Bedrock's from the conventions' and OpenAI's.
func isAnthropicName(name string) bool {
	return !strings.Contains(name, ".") && name != "cache_write_input_tokens"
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
		h, shown := hintFor(a.Key)
		if h != nil {
			r.hinted = append(r.hinted, hinted{h, i})
			r.signs |= shown
		}
	}
}

// isPlainCount reports whether the start of a key leaves a count what its end says.
func isPlainCount(start string, f field) bool {
	start = strings.ToLower(start)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(start, word) })
	}
	switch {
	case has("limit", "max", "budget", "remaining", "estimat", "cumulative", "session", "price", "cost"):
		return false
	case f <= outputTokens:
		return !has("cache", "reasoning", "audio", "image", "text.", "details")
	}
	return f != totalTokens && f != noField || !has("input", "output", "prompt", "completion")
}

// hintsAtAI reports whether a span that no dialect knows has an AI kind, is a tool call, or has usage.
func (r *reading) hintsAtAI() bool {
	var seen facts
	saysUsage := false
	for _, h := range r.hinted {
		a := &r.span.Attrs[h.position]
		switch {
		case h.field == spanKind:
			op := commonKind(unquoted(a.Str)) // other software has tasks and workflows too
			if op != nil && (op.isCall || op.name == opTool || op.name == opAgent || strings.HasPrefix(a.Key, "gen_ai.")) {
				return true
			}
		case h.sign == signUsageObject:
			eachCount(objectIn(a), false, func(f field, v span.Value) {
				seen.set(f, v)
				saysUsage = true
			})
		case h.field != noField:
			seen.set(h.field, a.Value)
			saysUsage = saysUsage || h.field.isCount() && strings.Contains(a.Key, "usage") && strings.Contains(a.Key, "oken")
		}
	}
	return seen.has(toolName) && r.signs&signToolCall != 0 && !r.isOutgoingHTTP() ||
		seen.has(inputTokens) && seen.has(outputTokens) && (saysUsage || seen.has(someModel))
}

// readHints offers the hinted values of some fields.
func (r *reading) readHints(wanted ...field) {
	for _, h := range r.hinted {
		a := &r.span.Attrs[h.position]
		if slices.Contains(wanted, h.field) && !r.config.Drop.Match(a.Key) {
			r.offer(h.field, a.Value)
		}
	}
}

// readHintedUsage completes the counts from keys, usage objects and, for a model call, its response and events.
func (r *reading) readHintedUsage() {
	hadInput := r.has(inputTokens) || r.span.Tokens.Reported != 0
	for _, h := range r.hinted {
		if h.sign == signUsageObject && hadInput && !r.isModelCall() {
			continue
		}
		r.readCount(h.hint, &r.span.Attrs[h.position], hadInput)
		if h.field.isCount() && r.rules[h.position].isPrefix && r.has(h.field) { // the application's own keys stay
			r.rules[h.position] = &discardRule
		}
	}
	hasInput := hadInput || r.has(inputTokens)
	if !r.isModelCall() || hasInput && (r.has(cacheRead) || r.has(cacheWrite)) {
		return
	}
	for i, by := range r.rules {
		a := &r.span.Attrs[i]
		if !strings.HasPrefix(a.Str, "{") || !isResponse(a.Key, by) || hasInput && !strings.Contains(a.Str, "ache") {
			continue
		}
		if hasInput { // only the input count tells that a repr, at any depth, is this call's
			r.readUsageOfCall(usageInRepr(a.Str), hasInput)
		}
		for _, path := range [...]string{"usage", "usage_metadata", "usageMetadata", "llm_output.token_usage", "response.usage"} {
			r.readUsageOfCall(gjson.Get(a.Str, path), hasInput)
		}
	}
	for _, event := range r.span.Events {
		for i := range event.Attrs {
			h, shown := hintFor(event.Attrs[i].Key)
			if h != nil {
				r.signs |= shown & signAnthropicUsage
				r.readCount(h, &event.Attrs[i], hasInput)
			}
		}
	}
}

// readCount reads an attribute that is a count or a usage object, and skips any other.
func (r *reading) readCount(h *hint, a *span.Attr, hasInput bool) {
	switch {
	case h.sign == signUsageObject:
		r.readUsageOfCall(objectIn(a), hasInput)
	case h.field == inputTokens && !r.has(inputTokens) && strings.Contains(h.ending, "prompt"):
		r.offer(h.field, a.Value)
		r.signs |= signOpenAIUsage
	case h.field.isCount():
		r.offer(h.field, a.Value)
	}
}

// readUsageOfCall reads a usage object, unless the span has another input count: then it is another call's.
func (r *reading) readUsageOfCall(usage gjson.Result, hasInput bool) {
	if !hasInput || r.inputIn(usage) == float64(r.count(inputTokens)) {
		r.readUsage(usage)
	}
}

func isResponse(key string, by *rule) bool {
	isNamed := func(word string) bool { return strings.Contains(key, word) }
	return by.slot == content.Output ||
		by.slot == content.NoSlot && slices.ContainsFunc([]string{"respons", "output", "result", "reply", "completion"}, isNamed)
}

func objectIn(a *span.Attr) gjson.Result {
	if a.Kind == span.MapValue {
		return gjson.Parse(content.Spelled(a.Value))
	}
	return parseObject(a.Str)
}

// readHintedModel looks for a model that no row has given, under a key or at the start of a request.
func (r *reading) readHintedModel() {
	if r.namesModel() {
		return
	}
	r.readHints(someModel)
	for _, h := range r.hinted {
		if h.ending == "metadata" || h.ending == "request_data" {
			r.readSettings(r.span.Attrs[h.position].Str)
		}
	}
}
