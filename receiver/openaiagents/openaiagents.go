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

const (
	fieldObject = iota
	fieldID
	fieldTraceID
	fieldParent
	fieldStart
	fieldEnd
	fieldSpanData
	fieldError
	fieldWorkflow
	fieldGroup
	fieldData
)

var fieldNames = [...]string{"object", "id", "trace_id", "parent_id", "started_at", "ended_at", "span_data", "error", "workflow_name", "group_id", "data"}

// item is a trace, a span, or the envelope around them.
type item [len(fieldNames)]decode.Record

func (it *item) read(value decode.Record) { decode.Fields(value, fieldNames[:], it[:]) }

func (it *item) isTrace() bool { return strings.EqualFold(it[fieldObject].Str, "trace") }

func (it *item) isSpan() bool {
	return strings.EqualFold(it[fieldObject].Str, "trace.span") || it[fieldSpanData].IsObject()
}

func recognizes(record decode.Record) bool {
	var it item
	if it.read(record); it[fieldData].IsArray() {
		it.read(it[fieldData].Get("0"))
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
		if it.read(record); !it[fieldData].IsArray() {
			d.item(&it)
			return
		}
		it[fieldData].ForEach(func(_, value decode.Record) bool {
			it.read(value)
			d.item(&it)
			return true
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
	if !it[fieldSpanData].IsObject() {
		return errors.New("span_data is missing or not an object")
	}
	setTraceID(s, it[fieldTraceID].String())
	s.ID, s.Parent = spanID(it[fieldID].String()), spanID(it[fieldParent].String())
	s.Start, s.End = decode.Time(it[fieldStart]), decode.Time(it[fieldEnd])
	if budget := describe(s, it[fieldSpanData], d.options.MaxAttributes); budget < 0 {
		return decode.AttributesError(d.options)
	}
	if failure := it[fieldError]; failure.IsObject() || failure.Str != "" {
		markFailed(s, failure)
	}
	return nil
}

func setTraceID(s *span.Span, text string) {
	const prefix = "trace_"
	if len(text) > len(prefix) && strings.EqualFold(text[:len(prefix)], prefix) && decode.Hex(s.TraceID[:], text[len(prefix):]) {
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
