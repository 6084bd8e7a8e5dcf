package decode

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tracefixd/span/view"
)

// Record is one JSON value, parsed only as far as it is read. Its strings are views into the body.
type Record = gjson.Result

// Text returns body as UTF-8 without a byte order mark.
func Text(body []byte) []byte {
	if len(body) == 0 || body[0] < 0xEF { // every mark starts higher; the transform would copy the body
		return body
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), body) // it replaces what it cannot decode
	return text
}

// ErrEmpty is returned for a body with no JSON value in it.
var ErrEmpty = errors.New("the body is empty")

// Records calls each for every record in body, which is one JSON value, an
// array of them, or several of either in a row. Positions count from 1.
//
// Where the body has a value a line, a line that is not JSON is rejected alone.
// Any other malformed JSON is an error.
func Records(body []byte, options Options, sink Rejecter, each func(position int, record Record)) error {
	text := Text(body)
	position, broken := 0, 0
	unread := 0 // how much of the end the decoder is not shown
	var firstError error
	var decoder jx.Decoder
	for rest := trimSpace(text); len(rest) > 0; rest = trimSpace(rest) {
		// After a broken line no value spans lines, or each unclosed one would be read through all that follow it.
		if broken > 0 && unread >= len(rest) {
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			unread = len(rest) - len(line)
		}
		decoder.ResetBytes(rest[:len(rest)-unread])
		raw, err := decoder.Raw()
		if err != nil {
			raw, _, _ = bytes.Cut(rest, []byte("\n"))
		}
		if TooDeep(raw, options.MaxDepth) {
			return DepthError(options)
		}
		if err != nil {
			if firstError == nil {
				line := 1 + bytes.Count(text[:len(text)-len(rest)], []byte("\n"))
				firstError = fmt.Errorf("the value that starts on line %d is not valid JSON", line)
			}
			line, after, _ := bytes.Cut(rest, []byte("\n"))
			if !looksLikeRecord(line, after) {
				if TooDeep(rest, options.MaxDepth) {
					return DepthError(options)
				}
				return firstError
			}
			position++
			broken++
			sink.Reject(position, "the line is not valid JSON")
			rest, unread = after, len(after)
			continue
		}
		rest = rest[len(raw):]
		value := gjson.Parse(view.String(raw))
		if !value.IsArray() {
			position++
			each(position, value)
			continue
		}
		Elements(value, func(record Record) {
			position++
			each(position, record)
		})
	}
	switch {
	case len(trimSpace(text)) == 0:
		return ErrEmpty
	case broken > 0 && broken == position:
		return firstError
	}
	return nil
}

// DepthError refuses a body that nests too deeply.
func DepthError(options Options) error {
	return &LimitError{Setting: "receiver.max_depth", Limit: strconv.Itoa(options.MaxDepth)}
}

// AttributesError refuses a span with too many attributes.
func AttributesError(options Options) error {
	return &LimitError{Setting: "receiver.max_attributes", Limit: strconv.Itoa(options.MaxAttributes)}
}

// trimSpace also passes over a byte order mark, which joining files leaves between values.
func trimSpace(text []byte) []byte {
	const space = " \t\r\n"
	return bytes.TrimLeft(bytes.TrimPrefix(bytes.TrimLeft(text, space), []byte("\uFEFF")), space)
}

// looksLikeRecord tells a broken line among one-line records from the first line of a broken pretty-printed value.
func looksLikeRecord(line, after []byte) bool {
	line, after = bytes.TrimSpace(line), bytes.TrimLeft(after, "\r\n")
	if len(line) <= 1 || line[0] == '[' && bytes.HasPrefix(trimSpace(line[1:]), []byte("{")) {
		return false
	}
	return len(trimSpace(after)) == 0 || !strings.ContainsRune(" \t\"}]", rune(after[0]))
}

// TooDeep reports whether the JSON in raw, which need not be valid, nests deeper than limit.
func TooDeep(raw []byte, limit int) bool {
	if bytes.Count(raw, []byte("{"))+bytes.Count(raw, []byte("[")) <= limit {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(raw) && depth <= limit; i++ {
		switch c := raw[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > limit
}

// Count reads a whole number that is not negative, written as a number or as text.
func Count(value Record) (int64, bool) {
	if !value.Exists() {
		return 0, false
	}
	number := value.Num
	if value.Type != gjson.Number {
		var err error
		if number, err = strconv.ParseFloat(strings.TrimSpace(value.Str), 64); err != nil {
			return 0, false
		}
	}
	const exact = 1 << 53
	return int64(number), number >= 0 && number <= exact && number == float64(int64(number))
}
