package funkai

import "tracefixd/receiver/decode"

// The fields of every kind of record.
const (
	fieldAt = iota
	fieldHook
	fieldEvent
	fieldStep
	fieldStepID
	fieldToolCalls
	fieldDuration
	fieldResult
	fieldUsage
	fieldID
	fieldType
	fieldStartedAt
	fieldFinishedAt
	fieldChildren
	fieldInput
	fieldOutput
	fieldError
	fieldOK
	fieldTrace
	fieldMessages
	fieldFinishReason
	fieldFlow
	fieldRunID
	fieldTraceparent
	fieldHooks
	fieldModelID
	fieldInputTokens
	fieldOutputTokens
	fieldSource
)

var fieldNames = [...]string{
	"at", "hook", "event", "step", "stepId", "toolCalls", "duration", "result", "usage",
	"id", "type", "startedAt", "finishedAt", "children", "input", "output", "error",
	"ok", "trace", "messages", "finishReason", "flow", "runId", "traceparent", "hooks",
	"modelId", "inputTokens", "outputTokens", "source",
}

type fields [len(fieldNames)]decode.Record

func (f *fields) read(record decode.Record) { decode.Fields(record, fieldNames[:], f[:]) }

func (f *fields) has(field int) bool { return f[field].Exists() }

type recordKind uint8

// The numbers are stored on disk.
const (
	unknownRecord recordKind = iota
	resultRecord
	envelopeRecord
	hookRecord
	entryRecord
	usageRecord
	streamRecord
)

func (f *fields) kind() recordKind {
	switch {
	case f.has(fieldHook) && f.has(fieldEvent),
		f[fieldStep].IsObject() && !f.has(fieldOK),
		f.has(fieldStepID) && f.has(fieldUsage):
		return hookRecord
	case f[fieldTrace].IsArray(), f[fieldOK].IsBool() && (f.has(fieldError) || f.has(fieldUsage)):
		return resultRecord
	case f[fieldHooks].IsArray(), f[fieldUsage].IsArray(), f[fieldResult].IsObject() && isResult(f[fieldResult]):
		return envelopeRecord
	case f.has(fieldID) && f.has(fieldType) && f.has(fieldStartedAt):
		return entryRecord
	case f.has(fieldModelID), f[fieldSource].IsObject() && (f.has(fieldInputTokens) || f.has(fieldOutputTokens)):
		return usageRecord
	}
	switch f[fieldType].Str {
	case "tool-call", "tool-result", "text-delta", "finish":
		return streamRecord
	}
	return unknownRecord
}

func isResult(record decode.Record) bool {
	return decode.Field(record, "ok").IsBool() || decode.Field(record, "trace").IsArray()
}

// forEach visits the elements of an array, and nothing of any other value.
func forEach(array decode.Record, visit func(decode.Record)) {
	if array.IsArray() {
		array.ForEach(func(_, element decode.Record) bool {
			visit(element)
			return true
		})
	}
}
