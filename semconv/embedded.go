package semconv

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

// Some dialects report usage and settings only inside JSON that is about to be stripped.

var (
	reprToJSON = strings.NewReplacer("'", `"`, "None", "null", "True", "true", "False", "false", ")", "}")
	reprClass  = regexp.MustCompile(`\w+\(`)
	reprField  = regexp.MustCompile(`(\w+)=`)
)

// parseObject reads an object of numbers from JSON, JSON in a JSON string, or the repr of a Python dict or object.
func parseObject(text string) gjson.Result {
	switch {
	case strings.HasPrefix(text, "{'"):
		text = reprToJSON.Replace(text)
	case strings.HasSuffix(text, ")"):
		text = reprToJSON.Replace(reprField.ReplaceAllString(reprClass.ReplaceAllString(text, "{"), `"$1":`))
	}
	return gjson.Parse(unquoted(text))
}

// usageInRepr finds the usage in the repr of a Python response, such as usage=CompletionUsage(prompt_tokens=9) or 'usage': {...}.
func usageInRepr(text string) gjson.Result {
	const longest, member = 2048, "'usage': "
	start := strings.Index(text, "Usage(")
	if start < 0 && strings.Contains(text, member+"{") {
		start = strings.Index(text, member+"{") + len(member)
	}
	if start < 0 {
		return gjson.Result{}
	}
	depth := 0
	for i := start; i < min(len(text), start+longest); i++ {
		switch text[i] {
		case '(', '{':
			depth++
		case ')', '}':
			depth--
			if depth == 0 {
				return parseObject(text[start : i+1])
			}
		}
	}
	return gjson.Result{}
}

// countNamed returns the count that a member of a usage object is, or noField.
// Without takesBare, the words for input, output and total need "tokens" with them.
func countNamed(member string, takesBare bool) field {
	h, start := hints.find(member)
	if h == nil {
		h, start = hints.find("usage." + member)
		if h != nil && !takesBare && (h.field <= outputTokens || h.field == totalTokens) {
			return noField
		}
	}
	if h == nil || start != "" || !h.field.isCount() {
		return noField
	}
	return h.field
}

// eachCount visits the counts in a usage object, and then those in the objects of details or of usage inside it.
// That of a model call may name them by bare words, as in {"input":9,"output":2}.
func eachCount(usage gjson.Result, isOfCall bool, visit func(field, span.Value)) {
	const levels = 3
	takesBare := isOfCall && (usage.Get("input").Exists() || usage.Get("prompt").Exists())
	eachCountDown(usage, levels, takesBare, visit)
}

func eachCountDown(usage gjson.Result, levels int, takesBare bool, visit func(field, span.Value)) {
	if levels == 0 || !usage.IsObject() {
		return
	}
	isFlat := true
	usage.ForEach(func(key, value gjson.Result) bool {
		isFlat = isFlat && !value.IsObject()
		f := countNamed(key.Str, takesBare)
		if f != noField && value.IsObject() {
			value = value.Get("total")
		}
		if f != noField && value.Type != gjson.JSON && value.Type != gjson.Null {
			visit(f, scalar(value))
		}
		return true
	})
	if isFlat {
		return
	}
	usage.ForEach(func(key, value gjson.Result) bool {
		if !value.IsObject() {
			return true
		}
		h, _ := hints.find(key.Str)
		if strings.HasSuffix(key.Str, "etails") || h != nil && (h.field.isCount() || h.sign == signUsageObject) {
			eachCountDown(value, levels-1, false, visit)
		}
		return true
	})
}

// inputIn returns the first input count in a usage object, or 0.
func (r *reading) inputIn(usage gjson.Result) (input float64) {
	found := false
	eachCount(usage, r.isModelCall(), func(f field, v span.Value) {
		if f == inputTokens && !found {
			input, _ = numberIn(&v)
			found = true
		}
	})
	return input
}

// readUsage offers the counts in a usage object.
func (r *reading) readUsage(usage gjson.Result) {
	eachCount(usage, r.isModelCall(), r.offer)
	if strings.Contains(usage.Raw, "_input_tokens") || strings.Contains(usage.Raw, "InputTokens") {
		r.noteAnthropicUsage(usage)
	}
}

// noteAnthropicUsage looks for Anthropic's names of the cache counts, beside the input that the span reports.
func (r *reading) noteAnthropicUsage(usage gjson.Result) {
	var uncached gjson.Result
	var isAnthropics, hasTotal bool
	usage.ForEach(func(key, value gjson.Result) bool {
		h, shown := hintFor(key.Str)
		isAnthropics = isAnthropics || shown == signAnthropicUsage
		hasTotal = hasTotal || h != nil && h.field == totalTokens
		if h != nil && h.ending == "input_tokens" {
			uncached = value
		}
		return true
	})
	isSame := uncached.Exists() && uncached.Int() == r.count(inputTokens)
	switch {
	case isAnthropics && !hasTotal: // as the API returns it
		r.cacheLeftOut = isSame
	case isAnthropics && isSame:
		r.signs |= signAnthropicUsage
	}
}

var settingMembers = map[string]field{
	"model": requestModel, "model_name": requestModel, "temperature": temperature, "top_p": topP, "top_k": topK,
	"max_tokens": maxTokens, "max_completion_tokens": maxTokens, "max_output_tokens": maxTokens,
	"frequency_penalty": frequencyPenalty, "presence_penalty": presencePenalty, "seed": seed,
	"stream": stream, "reasoning_effort": reasoningLevel,
}

// headSize is how much of a request or response is searched for its settings. Prompts and tools fill the rest.
const headSize = 512

// head returns the start of a JSON object. Its last member may be cut.
func head(json string) string { return json[:min(len(json), headSize)] }

// readSettings offers the model and sampling settings at the start of a request.
func (r *reading) readSettings(request string) {
	request = head(request)
	gjson.Parse(request).ForEach(func(key, value gjson.Result) bool {
		whole := value.Index+len(value.Raw) < len(request)
		if f, ok := settingMembers[key.Str]; ok && whole && value.Type != gjson.False {
			r.offer(f, scalar(value))
		}
		return true
	})
}

// readResponseID offers the id that opens a provider's response. An id of
// another form could belong to the model's answer, and so be content.
func (r *reading) readResponseID(response string) {
	if !strings.HasPrefix(response, `{"id"`) {
		return
	}
	id := gjson.Get(head(response), "id").Str
	if strings.HasPrefix(id, "chatcmpl-") || strings.HasPrefix(id, "resp_") || strings.HasPrefix(id, "msg_") {
		r.offerText(responseID, id)
	}
}

// offerMilliseconds sets a field in seconds from an attribute in milliseconds.
func (r *reading) offerMilliseconds(f field, key string) {
	if v := r.span.Attrs.Get(key); v != nil {
		if ms, ok := numberIn(v); ok {
			r.offer(f, span.Double(ms/1000))
		}
	}
}
