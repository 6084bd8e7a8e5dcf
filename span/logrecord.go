package span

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
