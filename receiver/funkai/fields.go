package funkai

import "tracefixd/receiver/decode"

// fields are those of every kind of record.
type fields struct {
	At, Hook, Event, Step, StepID, ToolCalls, Duration, Result, Usage decode.Record // of hook lines
	ID, Type, StartedAt, FinishedAt, Children, Input, Output, Error   decode.Record // of trace entries
	OK, Trace, Messages, FinishReason                                 decode.Record // of results
	Flow, RunID, Traceparent, Hooks                                   decode.Record // of envelopes
	ModelID, InputTokens, OutputTokens, Source                        decode.Record // of usage records
}

func (f *fields) read(value decode.Record) { decode.Fields(value, f) }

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
	case f.Hook.Exists() && f.Event.Exists(),
		f.Step.IsObject() && !f.OK.Exists(),
		f.StepID.Exists() && f.Usage.Exists():
		return hookRecord
	case f.Trace.IsArray(), f.OK.IsBool() && (f.Error.Exists() || f.Usage.Exists()):
		return resultRecord
	case f.Hooks.IsArray(), f.Usage.IsArray(), f.Result.IsObject() && isResult(f.Result):
		return envelopeRecord
	case f.ID.Exists() && f.Type.Exists() && f.StartedAt.Exists():
		return entryRecord
	case f.ModelID.Exists(), f.Source.IsObject() && (f.InputTokens.Exists() || f.OutputTokens.Exists()):
		return usageRecord
	}
	switch f.Type.Str {
	case "tool-call", "tool-result", "text-delta", "finish":
		return streamRecord
	}
	return unknownRecord
}

func isResult(record decode.Record) bool {
	return decode.Field(record, "ok").IsBool() || decode.Field(record, "trace").IsArray()
}
