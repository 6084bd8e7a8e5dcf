package saved

import (
	"bytes"
	"regexp"
)

// firstMember matches the second line of an indented object behind a prefix, such as "app-1  | " or a time.
var firstMember = regexp.MustCompile(`^([^{"]*[^{"\s])( ?\t+|  +)"[\w.]+":`)

// longestPrefix bounds what each line is compared with.
const longestPrefix = 512

// unprefix takes from the lines of indented objects what a log viewer has put before each.
// A line with another prefix is another program's, and is moved behind the object.
func unprefix(text []byte) []byte {
	var plain, previous, prefix, others []byte
	indent, copied, at := 0, 0, 0
	for line := range bytes.Lines(text) {
		if prefix == nil && bytes.HasSuffix(previous, []byte("{")) {
			if match := firstMember.FindSubmatch(line[:min(len(line), longestPrefix)]); match != nil {
				prefix, indent = match[1], len(match[2])
				plain = append(plain, text[copied:at]...)
			}
		}
		previous = bytes.TrimRight(line, " \t\r\n")
		at += len(line)
		if prefix == nil {
			continue
		}
		copied = at
		rest, isOurs := cutPrefix(line, prefix)
		if !isOurs {
			others = append(others, line...)
			continue
		}
		plain = append(plain, rest...)
		if bytes.IndexByte(rest[:min(indent, len(rest))], '}') >= 0 {
			plain = append(plain, others...)
			prefix, others = nil, others[:0]
		}
	}
	if plain == nil {
		return text
	}
	return append(append(plain, others...), text[copied:]...)
}

// cutPrefix lets any number stand for any other, since times change from line to line, also in their length.
func cutPrefix(line, prefix []byte) (rest []byte, found bool) {
	const digits = "0123456789"
	for len(prefix) > 0 {
		afterLine, afterPrefix := bytes.TrimLeft(line, digits), bytes.TrimLeft(prefix, digits)
		switch {
		case len(afterLine) < len(line) && len(afterPrefix) < len(prefix):
			line, prefix = afterLine, afterPrefix
		case len(line) > 0 && line[0] == prefix[0]:
			line, prefix = line[1:], prefix[1:]
		default:
			return nil, false
		}
	}
	return line, true
}
