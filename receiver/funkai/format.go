// Package funkai turns what a @funkai/agents flow leaves behind into one trace
// a run: its result, its hook events and its usage records, bare or in an envelope.
package funkai

import (
	"cmp"
	"errors"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const scope = "@funkai/agents"

// Format reads results, hook lines, usage records and envelopes, in any mixture.
var Format = decode.Format{Name: "funkai", Decode: decodeRuns, Recognizes: recognizes, Whole: true}

var errStream = errors.New("funkai's stream parts have no times; send the flow's result or its hook events")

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
	case f.has(fieldHook) && f.has(fieldEvent), f[fieldStep].IsObject() && !f.has(fieldOK), f.has(fieldStepID) && f.has(fieldUsage):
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

func recognizes(record decode.Record) bool {
	var f fields
	f.read(record)
	return f.kind() != unknownRecord
}

func decodeRuns(text []byte, options decode.Options, sink decode.Sink) error {
	b := body{sink: sink, named: map[string]*run{}, results: map[span.ID]bool{}}
	if err := decode.Records(text, options, sink, b.read); err != nil {
		return err
	}
	if !b.understood {
		return b.refusal
	}
	w := writer{sink: sink, origin: span.NewOrigin(options.ServiceOr("funkai"), scope)}
	for _, r := range b.gather() {
		r.assemble()
		w.run(r)
	}
	return nil
}

func (b *body) read(position int, record decode.Record) {
	var f fields
	f.read(record)
	switch kind := f.kind(); kind {
	case unknownRecord:
		b.refusal = cmp.Or(b.refusal, decode.ErrOtherFormat)
		b.sink.Reject(position, "not a flow result, hook line, usage record or envelope")
		return
	case streamRecord:
		b.refusal = errStream
		b.sink.Reject(position, errStream.Error())
		return
	case resultRecord, envelopeRecord:
		// Times make a result unique, and a repeat of it must not compete for the run's hooks.
		if id := decode.HashID(record.Raw); !b.results[id] {
			b.results[id] = f[fieldTrace].Get("0").Exists()
			b.readRun(position, &f, kind)
		}
	case hookRecord:
		b.readBareHook(position, &f)
	case entryRecord:
		if b.entries == nil {
			b.entries = b.newRun("", position)
			b.entries.hasResult = true
		}
		b.entries.readEntry(&f, &b.entries.root)
	case usageRecord:
		b.records = append(b.records, readUsageRecord(position, record, &f))
	}
	b.understood = true
}

// readRun reads an envelope, or a result, which may have an envelope's fields too.
func (b *body) readRun(position int, f *fields, kind recordKind) {
	r := b.newRun(f[fieldRunID].String(), position)
	r.root.name = cmp.Or(r.root.name, f[fieldFlow].Str)
	r.traceparent = cmp.Or(r.traceparent, f[fieldTraceparent].Str)
	r.root.start = cmp.Or(r.root.start, decode.Time(f[fieldStartedAt]))
	r.root.end = cmp.Or(r.root.end, decode.Time(f[fieldFinishedAt]))
	var inner fields
	switch {
	case r.hasResult: // the run was sent twice
	case kind == resultRecord:
		r.readResult(f)
	case f[fieldResult].IsObject():
		inner.read(f[fieldResult])
		r.readResult(&inner)
	}
	if len(r.hooks) == 0 {
		forEach(f[fieldHooks], func(line decode.Record) {
			inner.read(line)
			if h, ok := b.readHook(position, &inner, &r.records); ok {
				r.hooks = append(r.hooks, h)
			}
		})
	}
	if !r.hasRecords {
		forEach(f[fieldUsage], func(record decode.Record) {
			if inner.read(record); inner.kind() != usageRecord && !inner.has(fieldInputTokens) && !inner.has(fieldOutputTokens) {
				b.sink.Reject(position, "an element of usage is not a usage record")
				return
			}
			r.records, r.hasRecords = append(r.records, readUsageRecord(position, record, &inner)), true
		})
	}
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
