package otlpin

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/view"
)

// spanIDs holds the ids of a span or link that were not proper, as text. They are resolved
// last, because a readable span id is derived within a trace id that may come after it.
type spanIDs struct {
	trace, span, parent string
	// readableTrace is set by resolve if the trace id had to be derived.
	readableTrace string
}

// idFromText fills id from its proper hex form. Any other text is returned.
func idFromText(id []byte, text string) (improper string) {
	if decode.Hex(id, text) {
		return ""
	}
	clear(id)
	return text
}

// idFromBytes fills id from its proper binary form. Anything else is returned as text.
func idFromBytes(id, field []byte) (improper string) {
	if len(field) == len(id) {
		copy(id, field)
		return ""
	}
	clear(id)
	const shortTraceID = 8 // Zipkin's and Jaeger's, which may be printable by chance
	if len(field) != shortTraceID && isPrintable(field) {
		return view.String(field)
	}
	// A stock protobuf JSON parser reads hex as base64, which can be undone. Zeros would read as "AAAA".
	text := base64.StdEncoding.EncodeToString(field)
	if len(text) == hex.EncodedLen(len(id)) && isHex(text) && strings.Trim(text, "A") != "" {
		return text
	}
	return hex.EncodeToString(field)
}

// resolve fills the ids that were not proper.
func (ids *spanIDs) resolve(trace *span.TraceID, id, parent *span.ID) span.Repairs {
	if ids.trace == "" && ids.span == "" && ids.parent == "" {
		return 0
	}
	if !respell(trace[:], ids.trace) {
		*trace, ids.readableTrace = span.DeriveTraceID(ids.trace), ids.trace
	}
	ids.resolveSpan(id, ids.span, trace)
	ids.resolveSpan(parent, ids.parent, trace)
	return span.RepairID
}

func (ids *spanIDs) resolveSpan(id *span.ID, text string, trace *span.TraceID) {
	switch {
	case respell(id[:], text):
	case ids.readableTrace != "":
		*id = span.DeriveID(ids.readableTrace, text)
	default:
		*id = span.DeriveID(trace.String(), text)
	}
}

// SpelledTraceID reads a trace id in any spelling that a span may have. It reports false for a readable id, which is hashed.
func SpelledTraceID(text string) (id span.TraceID, ok bool) {
	ok = respell(id[:], text)
	return id, ok
}

// respell fills id from text that spells its bytes, and leaves it alone for text that means "none".
// It reports false for any other text.
func respell(id []byte, text string) bool {
	text = strings.TrimSpace(text)
	switch text {
	case "", "null", "None", "nil", "undefined":
		return true
	}
	const uuidLength = 36
	digits := strings.TrimPrefix(strings.TrimPrefix(text, "0x"), "0X")
	if uuid := strings.Trim(strings.TrimPrefix(text, "urn:uuid:"), "{}"); len(uuid) == uuidLength {
		digits = strings.ReplaceAll(uuid, "-", "")
	}
	if strings.Trim(digits, "0") == "" { // of any length
		return true
	}
	if missing := hex.EncodedLen(len(id)) - len(digits); missing >= 0 && isHex(digits) {
		return decode.Hex(id, strings.Repeat("0", missing)+digits)
	}
	var room [64]byte
	if len(text) > len(room) {
		return false
	}
	decoded, ok := fromBase64(room[:], text)
	if ok && len(decoded) == len(id) {
		copy(id, decoded)
		return true
	}
	return ok && isHex(view.String(decoded)) && decode.Hex(id, view.String(decoded))
}

func isPrintable(field []byte) bool {
	return !slices.ContainsFunc(field, func(c byte) bool { return c < ' ' || c > '~' })
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdefABCDEF") == "" }

var (
	standardBase64 = base64.RawStdEncoding.Strict()
	urlBase64      = base64.RawURLEncoding.Strict()
)

// fromBase64 decodes either alphabet, padded or not, into room, which must be as long as text.
func fromBase64(room []byte, text string) ([]byte, bool) {
	encoding := standardBase64
	if strings.ContainsAny(text, "-_") {
		encoding = urlBase64
	}
	size, err := encoding.Decode(room, view.Bytes(strings.TrimRight(text, "=")))
	return room[:size], err == nil
}
