package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
	"tracefixd/span/view"
)

// Piece is a JSON object or array, or else text between those.
type Piece struct {
	Value decode.Record
	other []byte
	// isCut says that the text ends inside a value.
	isCut bool
}

// Text returns body as Scan needs it.
func Text(body []byte) []byte { return otlpin.WrapNonFinite(unprefix(decode.Text(body))) }

// maxBroken bounds the time that text takes which only resembles JSON.
const maxBroken = 1 << 16

// Scan finds the JSON in any text. It gives up at a broken value that is nested too deeply, or is one too many.
func Scan(text []byte) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		var decoder jx.Decoder
		for broken := 0; len(text) > 0; {
			piece := Piece{other: text[:nextOpening(text)]}
			if len(piece.other) == 0 {
				decoder.ResetBytes(text)
				raw, err := decoder.Raw()
				if err == nil {
					piece.Value = gjson.Parse(view.String(raw))
				} else {
					broken++
					piece.other = brokenValue(text)
					if broken > maxBroken || decode.TooDeep(piece.other, maxDepth) {
						piece.other = text
					}
					piece.isCut = len(piece.other) == len(text) && bytes.ContainsRune(text, '"')
				}
			}
			text = text[piece.Len():]
			if !yield(piece) {
				return
			}
		}
	}
}

// nextOpening returns where the next object with a member, or array of objects, arrays or strings starts.
func nextOpening(text []byte) int {
	for at, c := range text {
		if c != '{' && c != '[' {
			continue
		}
		next := bytes.TrimLeft(text[at+1:], " \t\r\n")
		if len(next) == 0 || next[0] == '"' || c == '[' && (next[0] == '{' || next[0] == '[') {
			return at
		}
	}
	return len(text)
}

// brokenValue returns the start of text that is JSON, but not the last value that begins a line, which may be whole.
func brokenValue(text []byte) []byte {
	err := json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)) // jx does not say where it stopped
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		text = text[:max(syntax.Offset-1, 1)]
	}
	if line := bytes.LastIndex(text, []byte("\n{")); line > 0 {
		return text[:line]
	}
	return text
}

// spanKey tells the remains of a span from a program's other output.
var spanKey = regexp.MustCompile(`(?i)"((span|trace|parent)_?id|start_?time(_?unix_?nano)?|local_?endpoint)"\s*:|"links": (\[\]|null)`)

// requestPart tells the start or the end of an OTLP request.
var requestPart = regexp.MustCompile(`"resource_?(?i:spans|logs)"|\]\}\]\}\]\}`)

// IsBrokenRequest reports whether the piece is text that may be left of an OTLP request.
func (p Piece) IsBrokenRequest() bool {
	return p.isCut || spanKey.Match(p.other) || requestPart.Match(p.other)
}

// Len is the number of bytes of the text that the piece takes.
func (p Piece) Len() int { return len(p.Value.Raw) + len(p.other) }

// walkText walks the values in text. Broken text between two spans is one rejection.
func (w *walker) walkText(text []byte) {
	rejectedAt, line := -1, 1
	for piece := range Scan(text) {
		w.walk(piece.Value, enclosing{})
		line += strings.Count(piece.Value.Raw, "\n") + bytes.Count(piece.other, []byte("\n"))
		if rejectedAt != w.found && (piece.isCut && w.found > 0 || spanKey.Match(piece.other)) {
			rejectedAt = w.found
			w.reject(fmt.Sprintf("the JSON of a span is broken, cut short or mixed with other text, by line %d", line))
		}
	}
}
