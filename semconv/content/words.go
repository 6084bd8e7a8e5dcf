package content

import (
	"strings"

	"tracefixd/span/view"
)

type wordSet map[string]bool

func setOf(words string) wordSet {
	set := make(wordSet)
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// appendWords appends the ASCII words and numbers of text in lower case, each
// after a space: "toolCall_args.0" and "HTTPError" give " tool call args 0" and " http error".
func appendWords(words []byte, text string) []byte {
	var previous byte
	for i := range len(text) {
		c := text[i]
		if isAlphanumeric(c) {
			startsCapitalised := isUpper(c) && (isLower(previous) || i+1 < len(text) && isLower(text[i+1]))
			if startsCapitalised || !isAlphanumeric(previous) || isDigit(c) != isDigit(previous) {
				words = append(words, ' ')
			}
			words = append(words, c|lowerCaseBit)
		}
		previous = c
	}
	return words
}

// cutLastWord splits the result of appendWords before its last word.
func cutLastWord(words string) (before, last string) {
	at := strings.LastIndexByte(words, ' ')
	return words[:max(at, 0)], words[at+1:]
}

// lowerCaseBit is set in ASCII's lower-case letters, and in its digits.
const lowerCaseBit = 0x20

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLower(c byte) bool  { return c-'a' < 26 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isLetter(c byte) bool { return isLower(c | lowerCaseBit) }
func isQuote(c byte) bool  { return c == '"' || c == '\'' }
func isSpace(c byte) bool  { return c <= ' ' }

// Each of these sets of bytes holds the one before it. Plain bytes neither separate words nor give structure.
func isAlphanumeric(c byte) bool { return byteRanks[c] >= 4 }
func isIdentifier(c byte) bool   { return byteRanks[c] >= 3 }
func isWordByte(c byte) bool     { return byteRanks[c] >= 2 }
func isPlain(c byte) bool        { return byteRanks[c] >= 1 }

var byteRanks = func() (ranks [256]uint8) {
	const alphanumeric = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for i, set := range []string{`/:=@$~*\#`, "-.", "_", alphanumeric} {
		for _, c := range set {
			ranks[c] = uint8(i + 1)
		}
	}
	return ranks
}()

func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// byteAt returns 0 outside text.
func byteAt(text string, at int) byte {
	if at < 0 || at >= len(text) {
		return 0
	}
	return text[at]
}

// skip returns the first position from at whose byte does not match.
func skip(text string, at int, matches func(byte) bool) int {
	for at < len(text) && matches(text[at]) {
		at++
	}
	return at
}

// skipBack returns the start of the run of matching bytes that ends before at.
func skipBack(text string, at int, matches func(byte) bool) int {
	for at > 0 && matches(text[at-1]) {
		at--
	}
	return at
}

// consistsOf reports whether text has bytes, and all of them match.
func consistsOf(text string, matches func(byte) bool) bool {
	return text != "" && skip(text, 0, matches) == len(text)
}

// endOf returns the position after the next closer from at, or the end of a text that has none.
func endOf(text string, at int, closer string) int {
	if found := strings.Index(text[at:], closer); found >= 0 {
		return at + found + len(closer)
	}
	return len(text)
}

func first(text string, bytes int) string { return text[:min(len(text), bytes)] }

// editor replaces parts of a text, from left to right. It allocates only if the text changes.
type editor struct {
	text   string
	out    []byte
	copied int
}

func (e *editor) replace(start, end int, with string) {
	if e.text[start:end] == with {
		return
	}
	e.out = append(e.out, e.text[e.copied:start]...)
	e.out = append(e.out, with...)
	e.copied = end
}

func (e *editor) result() string {
	if len(e.out) == 0 {
		return e.text[e.copied:]
	}
	return string(append(e.out, e.text[e.copied:]...))
}

// toLower returns text in ASCII's lower case, as a view of buffer.
func toLower(buffer []byte, text string) string {
	for _, c := range []byte(text) {
		if isUpper(c) {
			c |= lowerCaseBit
		}
		buffer = append(buffer, c)
	}
	return view.String(buffer)
}
