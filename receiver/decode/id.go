package decode

import (
	"encoding/hex"
	"strings"

	"tracefixd/span"
	"tracefixd/span/view"
)

// Hex fills id from text if that is exactly its hex digits, in either case.
func Hex(id []byte, text string) bool {
	if len(text) != hex.EncodedLen(len(id)) {
		return false
	}
	_, err := hex.Decode(id, view.Bytes(text))
	return err == nil
}

// TraceID reads a trace id written as hex or as a UUID, and derives one from any other text.
// Empty text gives the zero id.
func TraceID(text string) (id span.TraceID) {
	const uuidLength = 36
	if text == "" || Hex(id[:], text) || len(text) == uuidLength && Hex(id[:], strings.ReplaceAll(text, "-", "")) {
		return id
	}
	return span.DeriveTraceID(text)
}

// SpanID reads a span id written as hex, and derives one within its trace from any other text.
// Empty text gives the zero id.
func SpanID(traceText, text string) (id span.ID) {
	if text == "" || Hex(id[:], text) {
		return id
	}
	return span.DeriveID(traceText, text)
}

// Traceparent reads a W3C traceparent header.
func Traceparent(header string) (trace span.TraceID, parent span.ID, ok bool) {
	const fields = 4
	var version, flags [1]byte
	parts := strings.SplitN(strings.TrimSpace(header), "-", fields+1)
	if len(parts) < fields {
		return trace, parent, false
	}
	isHex := Hex(version[:], parts[0]) && Hex(trace[:], parts[1]) && Hex(parent[:], parts[2]) && Hex(flags[:], parts[3])
	// Only a later version may have more fields.
	fitsVersion := version[0] != 0xFF && (version[0] > 0 || len(parts) == fields)
	return trace, parent, isHex && fitsVersion && !trace.IsZero() && !parent.IsZero()
}
