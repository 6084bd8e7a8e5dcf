package semconv

import (
	"tracefixd/semconv/content"
	"tracefixd/span"
)

// Keys of the conventions that other packages read.
const (
	KeyOperationName = "gen_ai.operation.name"
	KeyProviderName  = "gen_ai.provider.name"
	KeyRequestModel  = "gen_ai.request.model"
	KeyResponseModel = "gen_ai.response.model"
	KeyAgentName     = span.KeyAgentName
	KeyToolName      = "gen_ai.tool.name"
	KeyErrorType     = "error.type"
)

// Keys that this package adds.
const (
	KeyDialect       = span.KeyDialect
	KeyType          = span.KeyType       // only where the other attributes do not imply it
	KeyErrorCause    = span.KeyErrorCause // on a failed span, where it can be told
	KeyOriginalName  = span.KeyOriginalName
	KeyOriginalSizes = "tracefix.original_sizes"
	KeyStrippedCount = "tracefix.stripped.count"
	KeyStrippedBytes = "tracefix.stripped.bytes"
)

// KeyStatusMessage stands for a span's status message in Keep, Drop and Span.Stripped.
const KeyStatusMessage = "status.message"

// keySpanName stands for a span's name in Keep and Span.Stripped, as keyEventName does for an event's.
const keySpanName = "span.name"

const keySessionID = "session.id"

// NoDialect is the Span.Dialect of a span that has nothing to do with AI.
const NoDialect = "none"

// field is a fact that dialects spell in different ways.
type field uint8

// The first fields are the span.Counters.
const (
	inputTokens field = iota
	outputTokens
	cacheRead
	cacheWrite
	reasoningTokens
	textInput
	textOutput
	textCacheRead
	imageInput
	imageOutput
	imageCacheRead
	audioInput
	audioOutput
	audioCacheRead

	// These three guide the mapping and are not written.
	totalTokens
	spanKind
	someModel // the request's or the response's

	operationName
	providerName
	requestModel
	responseModel
	agentName
	agentID
	toolName
	toolCallID
	conversationID
	responseID
	finishReasons
	maxTokens
	temperature
	topP
	topK
	frequencyPenalty
	presencePenalty
	seed
	stopSequences
	choiceCount
	stream
	reasoningLevel
	outputType
	timeToFirstChunk
	promptName
	promptVersion
	requestServiceTier
	responseServiceTier
	systemFingerprint
	transferTarget
	mcpMethod
	rpcStatusCode
	userID
	errorType
	fieldCount

	firstWritten = operationName
)

type fieldSpec struct {
	key string
	as  ValueType
}

var fields = withCounters([fieldCount]fieldSpec{
	totalTokens:         {"", asInt},
	spanKind:            {"", asString},
	someModel:           {"", asString},
	operationName:       {KeyOperationName, asString},
	providerName:        {KeyProviderName, asString},
	requestModel:        {KeyRequestModel, asString},
	responseModel:       {KeyResponseModel, asString},
	agentName:           {KeyAgentName, asString},
	agentID:             {"gen_ai.agent.id", asString},
	toolName:            {KeyToolName, asString},
	toolCallID:          {"gen_ai.tool.call.id", asString},
	conversationID:      {span.KeyConversation, asString},
	responseID:          {"gen_ai.response.id", asString},
	finishReasons:       {"gen_ai.response.finish_reasons", asStrings},
	maxTokens:           {"gen_ai.request.max_tokens", asInt},
	temperature:         {"gen_ai.request.temperature", asDouble},
	topP:                {"gen_ai.request.top_p", asDouble},
	topK:                {"gen_ai.request.top_k", asInt},
	frequencyPenalty:    {"gen_ai.request.frequency_penalty", asDouble},
	presencePenalty:     {"gen_ai.request.presence_penalty", asDouble},
	seed:                {"gen_ai.request.seed", asInt},
	stopSequences:       {"gen_ai.request.stop_sequences", asStrings},
	choiceCount:         {"gen_ai.request.choice.count", asInt},
	stream:              {"gen_ai.request.stream", asBool},
	reasoningLevel:      {"gen_ai.request.reasoning.level", asString},
	outputType:          {"gen_ai.output.type", asString},
	timeToFirstChunk:    {"gen_ai.response.time_to_first_chunk", asDouble},
	promptName:          {"gen_ai.prompt.name", asString},
	promptVersion:       {"gen_ai.prompt.version", asString},
	requestServiceTier:  {"openai.request.service_tier", asString},
	responseServiceTier: {"openai.response.service_tier", asString},
	systemFingerprint:   {"openai.response.system_fingerprint", asString},
	transferTarget:      {"gen_ai.transfer.target.name", asString},
	mcpMethod:           {"mcp.method.name", asString},
	rpcStatusCode:       {"rpc.status_code", asString},
	userID:              {"user.id", asString},
	errorType:           {KeyErrorType, asString},
})

func withCounters(specs [fieldCount]fieldSpec) [fieldCount]fieldSpec {
	for c, name := range span.CounterNames {
		specs[c] = fieldSpec{span.UsagePrefix + name, asInt}
	}
	return specs
}

func (f field) isCount() bool { return f <= totalTokens }

// class says what a field's value must look like.
func (f field) class() content.Class {
	switch f {
	case toolName:
		return content.ToolName
	case agentName, transferTarget, promptName, requestModel, responseModel, someModel:
		return content.Name
	case agentID, toolCallID, conversationID, responseID, userID:
		return content.Identifier
	case errorType:
		return content.ErrorClass
	case mcpMethod:
		return content.OneWord
	case rpcStatusCode:
		return content.StatusCode
	case seed:
		return content.Reading
	default:
		return content.Label
	}
}

// facts holds the fields found on one span.
type facts struct {
	found  uint64
	ranks  [fieldCount]uint16
	values [fieldCount]span.Value
}

func (fs *facts) has(f field) bool { return fs.found&(1<<f) != 0 }

func (fs *facts) unset(f field) { fs.found &^= 1 << f }

func (fs *facts) set(f field, v span.Value) {
	fs.found |= 1 << f
	fs.values[f] = v
}

func (fs *facts) text(f field) string {
	if !fs.has(f) {
		return ""
	}
	return fs.values[f].Str
}

func (fs *facts) count(f field) int64 {
	if !fs.has(f) {
		return 0
	}
	return fs.values[f].Int()
}
