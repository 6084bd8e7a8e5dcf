// Package frames turns activity frames into spans: a tool.call frame and its
// tool.result frame become one execute_tool span.
//
// It rests on a description of the format, not on real output.
package frames

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const name = "activity-frames"

// Format reads activity frames.
var Format = decode.Format{Name: name, Decode: decodeFrames, Recognizes: recognizes, Mend: join}

const (
	fieldKind = iota
	fieldPhase
	fieldRequestID
	fieldSeq
	fieldTime
	fieldTarget
	fieldOp
	fieldData
	fieldTraceID
	fieldSpanID
	fieldDuration
	fieldParentSpanID
)

var fieldNames = [...]string{
	"kind", "phase", "requestId", "seq", "ts", "target", "op", "data", "traceId", "spanId", "durationMs", "parentSpanId",
}

const (
	dataToolCallID = iota
	dataArgs
	dataResult
	dataError
)

var dataNames = [...]string{"toolCallId", "args", "result", "error"}

type frame struct {
	fields [len(fieldNames)]decode.Record
	data   [len(dataNames)]decode.Record
}

func (f *frame) read(record decode.Record) {
	decode.Fields(record, fieldNames[:], f.fields[:])
	decode.Fields(f.fields[fieldData], dataNames[:], f.data[:])
}

func (f *frame) text(field int) string { return f.fields[field].String() }

func (f *frame) is(field int, value string) bool {
	return strings.EqualFold(f.fields[field].Str, value)
}

func (f *frame) isResult() bool { return f.is(fieldKind, "tool.result") }

func (f *frame) isTool() bool { return f.is(fieldKind, "tool.call") || f.isResult() }

// isFrame is also true of the kinds that are not documented.
func (f *frame) isFrame() bool {
	return f.isTool() || f.fields[fieldKind].Exists() && f.fields[fieldRequestID].Exists() && f.fields[fieldTime].Exists()
}

func recognizes(record decode.Record) bool {
	var f frame
	f.read(record)
	return f.isFrame()
}

type decoder struct {
	sink   decode.Sink
	origin *span.Origin
	// sawFrame and sawOther say what kinds of record the body has.
	sawFrame, sawOther bool
	// groups has the group of each call in the body, for the results in unnamed, which lack a toolCallId.
	groups  map[callKey]span.ID
	unnamed []pending

	span  span.Span
	part  span.Part
	hints [2]span.Attr
}

type callKey struct {
	trace span.TraceID
	id    span.ID
}

type pending struct {
	position int
	record   decode.Record
}

func decodeFrames(body []byte, options decode.Options, sink decode.Sink) error {
	d := decoder{sink: sink, origin: span.NewOrigin(options.ServiceOr(name), name), groups: map[callKey]span.ID{}}
	if err := decode.Records(body, options, sink, d.record); err != nil {
		return err
	}
	var f frame
	for _, result := range d.unnamed {
		f.read(result.record)
		d.emit(result.position, &f)
	}
	if d.sawOther && !d.sawFrame {
		return decode.ErrOtherFormat
	}
	return nil
}

func (d *decoder) record(position int, record decode.Record) {
	var f frame
	if f.read(record); !f.isFrame() {
		d.sawOther = true
		d.sink.Reject(position, "not an activity frame")
		return
	}
	d.sawFrame = true
	switch {
	case !f.isTool():
		d.sink.Reject(position, "kind is neither tool.call nor tool.result")
	case f.isResult() && f.fields[fieldPhase].Exists() && !f.is(fieldPhase, "complete") && !f.is(fieldPhase, "error"):
		d.sink.Reject(position, "a result's phase is neither complete nor error")
	case f.isResult() && !f.data[dataToolCallID].Exists():
		d.unnamed = append(d.unnamed, pending{position, record})
	default:
		d.emit(position, &f)
	}
}

func (d *decoder) emit(position int, f *frame) {
	s := &d.span
	s.Reset()
	d.part = span.Part{Mender: name, Wait: span.WaitRemember, Trigger: true, Hints: d.hints[:0]}
	s.Origin, s.Part = d.origin, &d.part
	s.Start = decode.Time(f.fields[fieldTime])
	s.End = s.Start
	if s.Start == 0 {
		d.sink.Reject(position, "ts is missing or not a time")
		return
	}
	if !d.identify(f) {
		d.sink.Reject(position, "there is neither a traceId nor a requestId")
		return
	}
	tool := f.text(fieldOp)
	if target := f.text(fieldTarget); target != "" {
		tool = strings.TrimSuffix(target+"/"+tool, "/")
	}
	decode.ExecuteTool.Describe(s, tool)
	s.Attrs.AddStr("gen_ai.tool.call.id", f.data[dataToolCallID].String())
	s.Attrs.AddStr("activity.request_id", f.text(fieldRequestID))
	s.Attrs.AddStr("activity.target", f.text(fieldTarget))
	s.Attrs.AddStr("activity.op", f.text(fieldOp))
	if f.isResult() {
		describeResult(s, f)
	} else {
		s.Attrs.AddStr("gen_ai.tool.call.arguments", f.data[dataArgs].String())
	}
	d.sink.Span(position, s)
}

// identify gives both frames of a call the call frame's span id, and one group.
func (d *decoder) identify(f *frame) bool {
	s, request, toolCall := &d.span, f.text(fieldRequestID), f.data[dataToolCallID].String()
	s.TraceText = f.text(fieldTraceID)
	if s.TraceID = decode.TraceID(s.TraceText); s.TraceID.IsZero() {
		s.TraceText, s.TraceID = request, decode.TraceID(request)
		s.Repairs |= span.RepairID
	}
	callSpan := f.text(fieldSpanID)
	if f.isResult() {
		callSpan = f.text(fieldParentSpanID)
	}
	if s.ID = decode.SpanID(s.TraceText, callSpan); s.ID.IsZero() {
		s.ID = decode.HashID(request, toolCall, f.text(fieldSpanID), f.text(fieldSeq), f.text(fieldTime))
		s.Part.Hints.Add(hintAnonymous, span.Bool(true))
	}
	key := callKey{s.TraceID, s.ID}
	if toolCall == "" {
		s.Part.Group = cmp.Or(d.groups[key], s.ID)
	} else {
		s.Part.Group = decode.HashID(request, toolCall)
		d.groups[key] = s.Part.Group
	}
	return !s.TraceID.IsZero()
}

// describeResult makes s the span that the result is on its own: it ends at ts and lasts durationMs.
func describeResult(s *span.Span, f *frame) {
	s.Part.Wait = span.WaitHold
	length := noLength
	if value := f.fields[fieldDuration]; value.Type == gjson.Number || value.Float() > 0 {
		if nanos := math.Round(value.Float() * float64(time.Millisecond)); nanos >= 0 && nanos < float64(s.End) {
			length = int64(nanos)
			s.Start -= uint64(length)
		}
	}
	s.Part.Hints.Add(hintLength, span.Int(length))
	if f.is(fieldPhase, "error") {
		message := cmp.Or(f.data[dataError].String(), f.data[dataResult].String())
		decode.Failure("tool_error", message).AddTo(s)
	} else {
		s.Attrs.AddStr("gen_ai.tool.call.result", f.data[dataResult].String())
	}
}
