package semconv

import (
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"tracefixd/span"
	"tracefixd/span/view"
)

// shortenSpan cuts every string that is left to max_value_size.
func (r *reading) shortenSpan() {
	s := r.span
	if r.config.MaxValueSize == 0 {
		return
	}
	if size := len(s.StatusMessage); r.shortenText(&s.StatusMessage) {
		noteSizes(&s.Attrs, span.Attrs{{Key: KeyStatusMessage, Value: span.Int(int64(size))}})
	}
	r.shortenList(&s.Attrs)
	for i := range s.Events {
		r.shortenList(&s.Events[i].Attrs)
	}
	for i := range s.Links {
		r.shortenList(&s.Links[i].Attrs)
	}
}

func (r *reading) shortenList(attrs *span.Attrs) {
	if r.config.MaxValueSize == 0 {
		return
	}
	var sizes span.Attrs
	for i := range *attrs {
		a := &(*attrs)[i]
		if len(a.Items) == 0 && len(a.Str) <= int(r.config.MaxValueSize)/3 {
			continue
		}
		if size := sizeOf(&a.Value); r.shorten(&a.Value) {
			sizes.Add(a.Key, span.Int(int64(size)))
		}
	}
	if sizes != nil {
		noteSizes(attrs, sizes)
	}
}

// noteSizes records original sizes by key. Those of an earlier pass go last, where they win when keys are made unique.
func noteSizes(attrs *span.Attrs, sizes span.Attrs) {
	if earlier := attrs.Get(KeyOriginalSizes); earlier != nil && earlier.Kind == span.MapValue {
		sizes = append(sizes, earlier.Items...)
	}
	attrs.Set(KeyOriginalSizes, span.Map(sizes))
}

func (r *reading) shorten(v *span.Value) (cut bool) {
	limit := int(r.config.MaxValueSize)
	switch {
	case v.Kind == span.StringValue:
		return r.shortenText(&v.Str)
	case v.Kind == span.BytesValue && len(v.Str) > limit:
		v.Str = v.Str[:limit]
		return true
	}
	for i := range v.Items {
		cut = r.shorten(&v.Items[i].Value) || cut
	}
	return cut
}

func (r *reading) shortenText(text *string) bool {
	limit := int(r.config.MaxValueSize)
	if !longerThan(*text, limit) {
		return false
	}
	if !utf8.ValidString(*text) {
		*text = validText(*text)
		r.span.Repairs |= span.RepairText
	}
	switch {
	case len(*text) <= limit:
	case looksLikeJSON(*text) && jx.Valid(view.Bytes(*text)):
		*text = cutJSON(strings.TrimSpace(*text), limit)
	default:
		for !utf8.RuneStart((*text)[limit]) {
			limit--
		}
		*text = (*text)[:limit]
	}
	return true
}

// looksLikeJSON reports whether text starts as an object, an array or a quoted string.
func looksLikeJSON(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return text != "" && (text[0] == '{' || text[0] == '[' || text[0] == '"')
}

// cutJSON returns the longest start of a valid JSON text that fits limit once
// its open string and brackets are closed.
func cutJSON(json string, limit int) string {
	if len(json) <= limit {
		return json
	}
	var closers []byte // innermost last
	var best struct {
		end, depth int
		quote      string
	}
	inString, inKey, keyNext := false, false, false
	// Every closing bracket is a cut point that fits if the one before it did,
	// so the brackets open at best are still in closers when the loop ends.
	for at := 0; at+len(closers) < limit+1 && at < len(json); {
		c, width := json[at], tokenWidth(json[at:], inString)
		canCut := true
		switch {
		case c == '"':
			inKey = inKey && inString || keyNext
			inString, keyNext, canCut = !inString, false, !inKey
		case inString:
			canCut = !inKey
		case c == '{' || c == '[':
			closers, keyNext = append(closers, c+2), c == '{' // in ASCII each closer is two after its opener
		case c == '}' || c == ']':
			closers, keyNext = closers[:len(closers)-1], false
		case c == ',':
			keyNext, canCut = closers[len(closers)-1] == '}', false
		case c == ':' || c <= ' ':
			canCut = false
		}
		at += width
		quote := ""
		if inString {
			quote = `"`
		}
		if !canCut {
			continue
		}
		if at+len(quote)+len(closers) > limit {
			break
		}
		best.end, best.depth, best.quote = at, len(closers), quote
	}
	cut := append([]byte(json[:best.end]), best.quote...)
	for depth := best.depth; depth > 0; depth-- {
		cut = append(cut, closers[:best.depth][depth-1])
	}
	return view.String(cut)
}

// tokenWidth returns the length of the first piece of json that must not be split.
func tokenWidth(json string, inString bool) int {
	const escape = len(`\u0000`)
	switch {
	case !inString:
		return max(1, strings.IndexAny(json, "\"{}[],: \t\r\n"))
	case json[0] != '\\':
		_, width := utf8.DecodeRuneInString(json)
		return width
	case json[1] != 'u':
		return 2
	case json[2]|0x20 == 'd' && strings.ContainsAny(json[3:4], "89abAB") && strings.HasPrefix(json[escape:], `\u`):
		return 2 * escape // a surrogate pair
	default:
		return escape
	}
}
