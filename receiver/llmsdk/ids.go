package llmsdk

import (
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// The SDK passes only lower-case hex through, and hashes everything else.
func lowerHex(id []byte, text string) bool {
	return decode.Hex(id, text) && !strings.ContainsAny(text, "ABCDEF")
}

func traceID(text string) (id span.TraceID) {
	if lowerHex(id[:], text) {
		return id
	}
	return span.DeriveTraceID(text)
}

// parentID also reports whether the parent is the caller's span from a traceparent.
func parentID(traceText, text string) (id span.ID, elsewhere bool) {
	if text == "" || lowerHex(id[:], text) {
		return id, !id.IsZero()
	}
	return span.DeriveID(traceText, text), false
}

// setIDs gives r the ids that the SDK's OTLP export would.
func (r *record) setIDs(traceText, spanText, parentText string) {
	r.TraceText, r.spanText = traceText, spanText
	r.TraceID, r.ID = traceID(traceText), span.DeriveID(traceText, spanText)
	r.Parent, r.ParentElsewhere = parentID(traceText, parentText)
	r.parentType = typeOfID(parentText)
}

// typeOfID reads the type that a readable span id starts with.
func typeOfID(text string) span.Type {
	prefix, _, _ := strings.Cut(text, ":")
	t, _ := typeNamed(prefix)
	return t
}

func typeNamed(name string) (span.Type, bool) {
	for t := span.TypeOther; t <= span.TypeMessage; t++ {
		if strings.EqualFold(t.String(), name) {
			return t, true
		}
	}
	return span.TypeOther, false
}
