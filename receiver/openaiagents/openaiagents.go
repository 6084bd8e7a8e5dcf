// Package openaiagents reads the trace export of the OpenAI Agents SDK, for JavaScript and for Python.
package openaiagents

import (
	"errors"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const (
	formatName = "openai-agents"
	scope      = "openai.agents"
)

// Format reads {"data":[...]} bodies, and their items without the envelope.
var Format = decode.Format{Name: formatName, Decode: decodeBody, Recognizes: recognizes, Mend: mend}

// item is a trace, a span, or the envelope around them.
type item struct {
	Object, ID, TraceID, ParentID, StartedAt, EndedAt, SpanData, Error, WorkflowName, GroupID, Data decode.Record
}

func (it *item) read(value decode.Record) { decode.Fields(value, it) }

func (it *item) isTrace() bool { return strings.EqualFold(it.Object.Str, "trace") }

func (it *item) isSpan() bool {
	return strings.EqualFold(it.Object.Str, "trace.span") || it.SpanData.IsObject()
}

func recognizes(record decode.Record) bool {
	var it item
	it.read(record)
	if it.Data.IsArray() {
		it.read(it.Data.Get("0"))
	}
	return it.isTrace() || it.isSpan()
}

type decoder struct {
	sink    decode.Sink
	options decode.Options
	origin  *span.Origin
	// position counts items, across envelopes. ours counts those of this format.
	position, ours int
	span           span.Span
	part           span.Part
}

func decodeBody(body []byte, options decode.Options, sink decode.Sink) error {
	d := decoder{sink: sink, options: options, origin: span.NewOrigin(options.ServiceOr(formatName), scope)}
	var it item
	err := decode.Records(body, options, sink, func(_ int, record decode.Record) {
		it.read(record)
		if !it.Data.IsArray() {
			d.item(&it)
			return
		}
		decode.Elements(it.Data, func(value decode.Record) {
			it.read(value)
			d.item(&it)
		})
	})
	if err == nil && d.position > 0 && d.ours == 0 {
		return decode.ErrOtherFormat
	}
	return err
}

func (d *decoder) item(it *item) {
	d.position++
	if !it.isTrace() && !it.isSpan() {
		d.sink.Reject(d.position, `the item's object is neither "trace" nor "trace.span"`)
		return
	}
	d.ours++
	s := &d.span
	s.Reset()
	d.part = span.Part{Mender: formatName, Wait: span.WaitMoment, Trigger: true}
	s.Origin, s.Part = d.origin, &d.part
	if it.isTrace() {
		readTrace(s, it)
	} else if err := d.readSpan(s, it); err != nil {
		d.sink.Reject(d.position, err.Error())
		return
	}
	d.sink.Span(d.position, s)
}

func (d *decoder) readSpan(s *span.Span, it *item) error {
	if !it.SpanData.IsObject() {
		return errors.New("span_data is missing or not an object")
	}
	setTraceID(s, it.TraceID.String())
	s.ID, s.Parent = spanID(it.ID.String()), spanID(it.ParentID.String())
	s.Start, s.End = decode.Time(it.StartedAt), decode.Time(it.EndedAt)
	if budget := describe(s, it.SpanData, d.options.MaxAttributes); budget < 0 {
		return decode.AttributesError(d.options)
	}
	if failure := it.Error; failure.IsObject() || failure.Str != "" {
		markFailed(s, failure)
	}
	return nil
}

func setTraceID(s *span.Span, text string) {
	const prefix = "trace_"
	hasPrefix := len(text) > len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
	if hasPrefix && decode.Hex(s.TraceID[:], text[len(prefix):]) {
		return
	}
	s.TraceID, s.TraceText = decode.TraceID(text), text
}

// spanID hashes the SDK's ids, which have 12 bytes.
func spanID(text string) span.ID {
	if text == "" {
		return span.ID{}
	}
	return decode.HashID(strings.ToLower(text))
}

// errorTypes names the SDK's fixed messages. Any other message may be content.
var errorTypes = [...]struct{ prefix, name string }{
	{"Error running tool", "tool_error"},
	{"Invalid JSON", "invalid_json"},
	{"Max turns exceeded", "max_turns_exceeded"},
	{"Guardrail tripwire triggered", "guardrail_tripwire_triggered"},
	{"Multiple handoffs requested", "multiple_handoffs"},
}

func markFailed(s *span.Span, failure decode.Record) {
	message, errorType := failure.Str+decode.Field(failure, "message").Str, ""
	for _, known := range errorTypes {
		if strings.HasPrefix(message, known.prefix) {
			errorType = known.name
		}
	}
	if cause := decode.Field(decode.Field(failure, "data"), "error").Str; cause != "" {
		message += ": " + cause
	}
	decode.Failure(errorType, message).AddTo(s)
}
