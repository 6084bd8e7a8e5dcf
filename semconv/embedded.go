package semconv

import (
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

// Some dialects report usage and settings only inside JSON that is about to be stripped.

// usageMembers names the counts in the usage objects of providers and frameworks.
var usageMembers = map[string]field{
	"input_tokens": inputTokens, "inputTokens": inputTokens, "prompt_tokens": inputTokens, "promptTokens": inputTokens,
	"prompt_token_count": inputTokens, "promptTokenCount": inputTokens,
	"output_tokens": outputTokens, "outputTokens": outputTokens, "completion_tokens": outputTokens,
	"completionTokens":       outputTokens,
	"candidates_token_count": outputTokens, "candidatesTokenCount": outputTokens,
	"total_tokens": totalTokens, "totalTokens": totalTokens, "total_token_count": totalTokens,
	"totalTokenCount": totalTokens,
	"cache_read":      cacheRead, "cached_tokens": cacheRead, "cache_read_input_tokens": cacheRead,
	"cacheReadInputTokens": cacheRead, "cache_read_tokens": cacheRead, "cached_input_tokens": cacheRead,
	"cachedPromptTokens": cacheRead, "cachedContentTokens": cacheRead,
	"cached_content_token_count": cacheRead, "cachedContentTokenCount": cacheRead,
	"cache_creation": cacheWrite, "cache_write_tokens": cacheWrite, "cache_creation_input_tokens": cacheWrite,
	"cache_creation_tokens":    cacheWrite,
	"cacheCreationInputTokens": cacheWrite, "cacheWriteInputTokens": cacheWrite,
	"reasoning": reasoningTokens, "reasoning_tokens": reasoningTokens, "reasoningTokens": reasoningTokens,
	"thoughts_tokens": reasoningTokens,
	"thoughtsTokens":  reasoningTokens, "thoughts_token_count": reasoningTokens, "thoughtsTokenCount": reasoningTokens,
}

var reprToJSON = strings.NewReplacer("'", `"`, "None", "null")

// parseObject reads an object of numbers from JSON, JSON in a JSON string, or the repr of a Python dict.
func parseObject(text string) gjson.Result {
	if strings.HasPrefix(text, "{'") {
		text = reprToJSON.Replace(text)
	}
	return gjson.Parse(unquoted(text))
}

// eachCount visits the counts in a usage object, and then those in the objects of details directly inside it.
func eachCount(usage gjson.Result, visit func(field, span.Value)) {
	visitCount := func(key, value gjson.Result) bool {
		if f, ok := usageMembers[key.Str]; ok && value.Type != gjson.JSON && value.Type != gjson.Null {
			visit(f, scalar(value))
		}
		return true
	}
	usage.ForEach(visitCount)
	usage.ForEach(func(key, value gjson.Result) bool {
		if strings.HasSuffix(key.Str, "details") {
			value.ForEach(visitCount)
		}
		return true
	})
}

// readUsage offers the counts in a usage object.
func (r *reading) readUsage(usage gjson.Result) {
	eachCount(usage, r.offer)
	// Only Anthropic's own object has these two and no total.
	if usage.Get("cache_read_input_tokens").Exists() && !usage.Get("total_tokens").Exists() {
		uncached := usage.Get("input_tokens")
		r.cacheLeftOut = uncached.Exists() && uncached.Int() == r.count(inputTokens)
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
