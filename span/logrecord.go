package span

import "tracefixd/span/tagged"

// LogRecord is an OTLP log record. As with a Span, its strings are views into the request.
type LogRecord struct {
	Origin *Origin
	// TraceID and SpanID name the span that was active, and may be zero.
	TraceID TraceID
	SpanID  ID
	Flags   uint32

	Time, ObservedTime uint64 // Unix nanoseconds; either may be 0
	Severity           uint8
	SeverityText       string
	EventName          string
	Body               Value
	Attrs              Attrs
	DroppedAttrs       uint32

	Repairs Repairs
}

// Tidy makes l valid OTLP.
func (l *LogRecord) Tidy() {
	l.Attrs.Tidy()
	tidyText(&l.SeverityText)
	tidyText(&l.EventName)
	body := Attrs{{Value: l.Body}}
	tidyValues(body)
	l.Body = body[0].Value
}

// Append appends the fields of OTLP's LogRecord message.
func (l *LogRecord) Append(b []byte) []byte {
	b = tagged.Fixed64(b, 1, l.Time)
	b = tagged.Uint(b, 2, l.Severity)
	b = tagged.Text(b, 3, l.SeverityText)
	b = l.Body.append(b, 5)
	b = appendAttrs(b, 6, l.Attrs)
	b = tagged.Uint(b, 7, l.DroppedAttrs)
	b = tagged.Fixed32(b, 8, l.Flags)
	if !l.TraceID.IsZero() {
		b = tagged.Text(b, 9, l.TraceID[:])
	}
	if !l.SpanID.IsZero() {
		b = tagged.Text(b, 10, l.SpanID[:])
	}
	b = tagged.Fixed64(b, 11, l.ObservedTime)
	return tagged.Text(b, 12, l.EventName)
}
