package content

import (
	"strings"
	"unicode/utf8"

	"tracefixd/span"
	"tracefixd/span/view"
)

// Shorten cuts every string in v to limit bytes, in place. It reports whether
// it changed any, and whether it had to replace invalid UTF-8 to do so.
func Shorten(v *span.Value, limit int) (changed, repaired bool) {
	switch {
	case v.Kind == span.StringValue && longerThan(v.Str, limit):
		valid := validText(v.Str)
		repaired = valid != v.Str
		v.Str = cutText(valid, limit)
		return true, repaired
	case v.Kind == span.BytesValue && len(v.Str) > limit:
		v.Str = v.Str[:limit]
		return true, false
	}
	for i := range v.Items {
		itemChanged, itemRepaired := Shorten(&v.Items[i].Value, limit)
		changed, repaired = changed || itemChanged, repaired || itemRepaired
	}
	return changed, repaired
}

func cutText(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if isJSON(text) {
		return cutJSON(strings.TrimSpace(text), limit)
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// longerThan measures text as it will be once it is valid UTF-8, which can be three times as long.
func longerThan(text string, limit int) bool {
	return len(text) > limit || len(text) > limit/3 && len(validText(text)) > limit
}

// validText replaces invalid UTF-8.
func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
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
