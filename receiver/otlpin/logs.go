package otlpin

import (
	"strconv"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span/view"
)

// A log record has its ids, flags and attributes in common with a span, and they are read into builder.span.

// otherLogRecord is why a log record that nothing takes is rejected.
const otherLogRecord = "the log record is not an event of a known coding agent"

const maxSeverity = 24

var logRecordFields = []string{
	"timeUnixNano", "observedTimeUnixNano", "attributes", "body", "severityNumber", "severityText", "traceId", "spanId",
	"flags", "eventName", "droppedAttributesCount",
}

func (r *jsonReader) logRecordField(name string) {
	switch name {
	case "timeUnixNano":
		r.log.Time = r.time()
	case "observedTimeUnixNano":
		r.log.ObservedTime = r.time()
	case "body":
		r.anyValue(&r.log.Body)
	case "severityNumber":
		r.log.Severity = r.enumerated(severityWords)
	case "severityText":
		r.log.SeverityText = r.str()
	case "eventName":
		r.log.EventName = r.str()
	default:
		r.spanField(name)
	}
}

// severityWords has the last word of each severity's name, by number.
var severityWords = func() []string {
	words := []string{"unspecified"}
	for level := range strings.FieldsSeq("trace debug info warn error fatal") {
		words = append(words, level)
		for step := 2; step <= 4; step++ {
			words = append(words, level+strconv.Itoa(step))
		}
	}
	return words
}()

// logRecordFields reads a LogRecord of opentelemetry/proto/logs/v1/logs.proto.
func (r *protoReader) logRecordFields(data string) {
	s := &r.span
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			r.log.Time = number(m)
		case 2:
			r.log.Severity = r.enum(number(m), maxSeverity)
		case 3:
			r.log.SeverityText = m.Text()
		case 5:
			r.anyValue(m.Text(), &r.log.Body)
		case 6:
			r.keyValue(m.Text(), &s.Attrs)
		case 7:
			s.DroppedAttrs = uint32(number(m))
		case 8:
			s.Flags = uint32(number(m))
		case 9:
			r.ids.trace = idFromBytes(s.TraceID[:], view.Bytes(m.Text()))
		case 10:
			r.ids.span = idFromBytes(s.ID[:], view.Bytes(m.Text()))
		case 11:
			r.log.ObservedTime = number(m)
		case 12:
			r.log.EventName = m.Text()
		}
	}
}

// deliverLog completes b.log and hands it on. Every log record comes through here.
func (b *builder) deliverLog() {
	s, record := &b.span, &b.log
	record.Repairs = b.repairs | b.ids.resolve(&s.TraceID, &s.ID, &s.Parent)
	record.Repairs |= rescale(&record.Time) | rescale(&record.ObservedTime)
	record.Origin, record.TraceID, record.SpanID = s.Origin, s.TraceID, s.ID
	record.Attrs, record.DroppedAttrs, record.Flags = s.Attrs, s.DroppedAttrs, s.Flags
	isTaken := b.diversion.TakeLog != nil && b.diversion.TakeLog(b.position, record, b.sink)
	if logs, takesLogs := b.sink.(decode.LogSink); takesLogs {
		logs.Log(b.position, record, isTaken)
	} else if !isTaken {
		b.sink.Reject(b.position, otherLogRecord)
	}
}
