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

type frame struct {
	fields
	data struct{ ToolCallID, Args, Result, Error decode.Record }
}

type fields struct {
	Kind, Phase, RequestID, Seq, TS, Target, Op, Data, TraceID, SpanID, DurationMs, ParentSpanID decode.Record
}

func (f *frame) read(record decode.Record) {
	decode.Fields(record, &f.fields)
	decode.Fields(f.Data, &f.data)
}

func is(field decode.Record, value string) bool { return strings.EqualFold(field.Str, value) }

func (f *frame) isResult() bool { return is(f.Kind, "tool.result") }

func (f *frame) isTool() bool { return is(f.Kind, "tool.call") || f.isResult() }

// isFrame is also true of the kinds that are not documented.
func (f *frame) isFrame() bool {
	return f.isTool() || f.Kind.Exists() && f.RequestID.Exists() && f.TS.Exists()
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
	record   string
}

func decodeFrames(body []byte, options decode.Options, sink decode.Sink) error {
	d := decoder{sink: sink, origin: span.NewOrigin(options.ServiceOr(name), name), groups: map[callKey]span.ID{}}
	if err := decode.Records(body, options, sink, d.record); err != nil {
		return err
	}
	var f frame
	for _, result := range d.unnamed {
		f.read(gjson.Parse(result.record))
		d.emit(result.position, &f)
	}
	if d.sawOther && !d.sawFrame {
		return decode.ErrOtherFormat
	}
	return nil
}

func (d *decoder) record(position int, record decode.Record) {
	var f frame
	f.read(record)
	if !f.isFrame() {
		d.sawOther = true
		d.sink.Reject(position, "not an activity frame")
		return
	}
	d.sawFrame = true
	switch {
	case !f.isTool():
		d.sink.Reject(position, "kind is neither tool.call nor tool.result")
	case f.isResult() && f.Phase.Exists() && !is(f.Phase, "complete") && !is(f.Phase, "error"):
		d.sink.Reject(position, "a result's phase is neither complete nor error")
	case f.isResult() && !f.data.ToolCallID.Exists():
		d.unnamed = append(d.unnamed, pending{position, record.Raw})
	default:
		d.emit(position, &f)
	}
}

func (d *decoder) emit(position int, f *frame) {
	s := &d.span
	s.Reset()
	d.part = span.Part{Mender: name, Wait: span.WaitRemember, Trigger: true, Hints: d.hints[:0]}
	s.Origin, s.Part = d.origin, &d.part
	s.Start = decode.Time(f.TS)
	s.End = s.Start
	if s.Start == 0 {
		d.sink.Reject(position, "ts is missing or not a time")
		return
	}
	if !d.identify(f) {
		d.sink.Reject(position, "there is neither a traceId nor a requestId")
		return
	}
	tool := f.Op.String()
	if target := f.Target.String(); target != "" {
		tool = strings.TrimSuffix(target+"/"+tool, "/")
	}
	decode.ExecuteTool.Describe(s, tool)
	s.Attrs.AddStr("gen_ai.tool.call.id", f.data.ToolCallID.String())
	s.Attrs.AddStr("activity.request_id", f.RequestID.String())
	s.Attrs.AddStr("activity.target", f.Target.String())
	s.Attrs.AddStr("activity.op", f.Op.String())
	if f.isResult() {
		describeResult(s, f)
	} else {
		decode.Arguments.Of(f.data.Args.String()).AddTo(s)
	}
	d.sink.Span(position, s)
}

// identify gives both frames of a call the call frame's span id, and one group.
func (d *decoder) identify(f *frame) bool {
	s, request, toolCall := &d.span, f.RequestID.String(), f.data.ToolCallID.String()
	s.TraceText = f.TraceID.String()
	s.TraceID = decode.TraceID(s.TraceText)
	if s.TraceID.IsZero() {
		s.TraceText, s.TraceID = request, decode.TraceID(request)
		s.Repairs |= span.RepairID
	}
	callSpan := f.SpanID.String()
	if f.isResult() {
		callSpan = f.ParentSpanID.String()
	}
	s.ID = decode.SpanID(s.TraceText, callSpan)
	if s.ID.IsZero() {
		s.ID = decode.HashID(request, toolCall, f.SpanID.String(), f.Seq.String(), f.TS.String())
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
	if value := f.DurationMs; value.Type == gjson.Number || value.Float() > 0 {
		if nanos := math.Round(value.Float() * float64(time.Millisecond)); nanos >= 0 && nanos < float64(s.End) {
			length = int64(nanos)
			s.Start -= uint64(length)
		}
	}
	s.Part.Hints.Add(hintLength, span.Int(length))
	if is(f.Phase, "error") {
		message := cmp.Or(f.data.Error.String(), f.data.Result.String())
		decode.Failure("tool_error", message).AddTo(s)
	} else {
		decode.Result.Of(f.data.Result.String()).AddTo(s)
	}
}
