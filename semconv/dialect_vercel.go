package semconv

import (
	"strings"

	"github.com/tidwall/gjson"
)

var vercel = dialect{
	name:   "vercel-ai",
	title:  "Vercel AI SDK",
	tested: "5.0.299, 6.0.347, 7.1.21",
	notes: "Version 7 speaks `gen_ai`. Before version 6, input leaves the cache out for Anthropic and Bedrock, " +
		"and the cache counts are read from `ai.response.providerMetadata`.",
	kindKey: "ai.operationId",
	scopes:  []string{"ai", "gen_ai"},
	kinds: []kind{
		{"ai.toolCall", opTool},
		{"ai.generateText.doGenerate", opChat}, {"ai.streamText.doStream", opChat},
		{"ai.generateObject.doGenerate", opChat}, {"ai.streamObject.doStream", opChat},
		{"ai.embed.doEmbed", opEmbeddings}, {"ai.embedMany.doEmbed", opEmbeddings}, {"ai.rerank.doRerank", opRerank},
		{"ai.generateText", opAgent}, {"ai.streamText", opAgent},
		{"ai.generateObject", opAgent}, {"ai.streamObject", opAgent},
		{"ai.*", opStep},
	},
	shared: []rule{
		move(providerName, "ai.model.provider"),
		move(requestModel, "ai.model.id"),
		move(responseModel, "ai.response.model"),
		move(responseID, "ai.response.id"),
		move(finishReasons, "ai.response.finishReason", "ai.finishReason"),
		move(agentName, "ai.telemetry.functionId"),
		move(toolName, "ai.toolCall.name"),
		move(toolCallID, "ai.toolCall.id"),
		move(conversationID, "ai.telemetry.metadata.sessionId", "ai.telemetry.metadata.conversationId"),
		move(userID, "ai.telemetry.metadata.userId"),
		move(maxTokens, "ai.settings.maxOutputTokens", "ai.settings.maxTokens"),
		move(temperature, "ai.settings.temperature"),
		move(topP, "ai.settings.topP"),
		move(topK, "ai.settings.topK"),
		move(frequencyPenalty, "ai.settings.frequencyPenalty"),
		move(presencePenalty, "ai.settings.presencePenalty"),
		move(seed, "ai.settings.seed"),
		move(stopSequences, "ai.settings.stopSequences"),
		move(inputTokens, "ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
		move(outputTokens, "ai.usage.outputTokens", "ai.usage.completionTokens"),
		move(cacheRead, "ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
		move(cacheWrite, "ai.usage.inputTokenDetails.cacheWriteTokens"),
		move(reasoningTokens, "ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"),
		move(totalTokens, "ai.usage.totalTokens"),
		harmless("ai.settings.maxRetries", "ai.request.headers.user-agent", "ai.response.msToFinish",
			"ai.response.avgOutputTokensPerSecond"),
		discard("ai.usage.inputTokenDetails.noCacheTokens", "ai.usage.outputTokenDetails.textTokens",
			"ai.response.timestamp", "ai.response.msToFirstChunk"),
		input("ai.prompt.messages", "ai.prompt"),
		toolDefinitions("ai.prompt.tools"),
		replyText("ai.response.text", "ai.response.object", "ai.result.text"),
		reasoning("ai.response.reasoning"),
		toolCalls("ai.response.toolCalls", "ai.result.toolCalls"),
		toolArguments("ai.toolCall.args", "ai.toolCall.input"),
		toolResult("ai.toolCall.result", "ai.toolCall.output"),
		strip("ai.*"),
	},
	own:    []rule{discard("operation.name", "resource.name")},
	refine: refineVercel,
}

func refineVercel(r *reading) {
	r.offerMilliseconds(timeToFirstChunk, "ai.response.msToFirstChunk")
	attrs := r.span.Attrs
	if !r.has(spanKind) || !r.has(inputTokens) || attrs.Get("ai.usage.inputTokenDetails.noCacheTokens") != nil {
		return
	}
	metadata := r.attr("ai.response.providerMetadata")
	for _, path := range [...]string{"anthropic.usage", "anthropic", "bedrock.usage", "openai"} {
		r.readUsage(gjson.Get(metadata, path))
	}
	if uncached := gjson.Get(metadata, "anthropic.usage.input_tokens"); uncached.Exists() {
		r.cacheLeftOut = uncached.Int() == r.count(inputTokens)
		return
	}
	provider := r.text(providerName)
	since6 := strings.HasPrefix(r.attr("ai.request.headers.user-agent"), "ai/6") ||
		attrs.Get("ai.usage.inputTokenDetails.cacheReadTokens") != nil
	r.cacheLeftOut = !since6 && (strings.Contains(provider, "anthropic") || strings.Contains(provider, "bedrock"))
}
