package otlpin

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"tracefixd/span/view"
)

// unescape returns the text of a JSON string that jx has checked. Unlike jx's own
// readers it neither copies plain strings nor allocates for escaped ones.
func (b *builder) unescape(quoted []byte) string {
	at := bytes.IndexByte(quoted, '\\')
	if at < 0 {
		return view.String(quoted)
	}
	text := b.room(len(quoted))[:0]
	for ; at >= 0; at = bytes.IndexByte(quoted, '\\') {
		text = append(text, quoted[:at]...)
		if c := quoted[at+1]; c != 'u' {
			text, quoted = append(text, escapes[c]), quoted[at+2:]
		} else {
			text, quoted = appendCodePoint(text, quoted[at:])
		}
	}
	return view.String(append(text, quoted...))
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendCodePoint reads \uXXXX, or a pair of them. Half a pair becomes a byte that is not
// UTF-8, so that span.TidyText replaces it, and marks the span, only if the text is kept.
func appendCodePoint(text, quoted []byte) (longer, rest []byte) {
	const size, notUTF8 = len(`\u0000`), 0xFF
	first, rest := codeUnit(quoted), quoted[size:]
	if !utf16.IsSurrogate(first) {
		return utf8.AppendRune(text, first), rest
	}
	if bytes.HasPrefix(rest, []byte(`\u`)) {
		if whole := utf16.DecodeRune(first, codeUnit(rest)); whole != utf8.RuneError {
			return utf8.AppendRune(text, whole), rest[size:]
		}
	}
	return append(text, notUTF8), rest
}

func codeUnit(escape []byte) rune {
	unit, _ := strconv.ParseUint(view.String(escape[2:6]), 16, 16) // jx has checked the digits
	return rune(unit)
}

// WrapNonFinite turns the bare NaN and Infinity that Python writes, which are not JSON, into OTLP values.
// They are given the wrong type on purpose: reading turns them into doubles and marks the repair.
func WrapNonFinite(text []byte) []byte {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	var wrapped []byte
	copied, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"' || c == '\n':
			quoted = !quoted && c == '"'
		case !quoted && (c == 'N' || c == 'I' || c == '-'):
			if word := nonFinite(text[i:]); word != "" {
				wrapped = append(wrapped, text[copied:i]...)
				wrapped = append(wrapped, `{"intValue":"`+word+`"}`...)
				copied = i + len(word)
				i = copied - 1
			}
		}
	}
	if wrapped == nil {
		return text
	}
	return append(wrapped, text[copied:]...)
}

func nonFinite(text []byte) string {
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if bytes.HasPrefix(text, view.Bytes(word)) {
			return word
		}
	}
	return ""
}
