package content

import (
	"net/url"
	"strings"
)

// URL is a URL taken apart as it is spelled; net/url would allocate, and refuses what clients accept.
type URL struct {
	text     string
	scheme   string // with "://"
	userinfo string // with "@"
	host     string // with the port
}

// SplitURL reports false for a text that does not start with a scheme and "://".
func SplitURL(text string) (u URL, ok bool) {
	end := skip(text, 0, isSchemeByte)
	if end == 0 || !strings.HasPrefix(text[end:], "://") {
		return u, false
	}
	u.text, u.scheme = text, text[:end+len("://")]
	u.userinfo, u.host = splitAuthority(text[len(u.scheme):])
	return u, true
}

func isSchemeByte(c byte) bool { return isWordByte(c) || c == '+' }

func isAuthorityByte(c byte) bool {
	return !isSpace(c) && c != '/' && c != '?' && c != '#' && c != '\\'
}

func splitAuthority(text string) (userinfo, host string) {
	end := skip(text, 0, isAuthorityByte)
	// In user:pass/word@host, what seems to be the port is not a number.
	_, port, hasPort := strings.Cut(text[:end], ":")
	if hasPort && !isDigit(byteAt(port, 0)) && text[0] != '[' && !strings.Contains(port, "@") {
		word := text[:skip(text, end, func(c byte) bool { return !isSpace(c) })]
		end = skip(text, max(end, strings.IndexByte(word, '@')), isAuthorityByte)
	}
	at := strings.LastIndexByte(text[:end], '@') + 1
	return text[:at], text[at:end]
}

// Origin returns the scheme, the host and the port.
func (u URL) Origin() string {
	if u.userinfo == "" {
		return u.text[:len(u.scheme)+len(u.host)]
	}
	return u.scheme + u.host
}

// WithoutUserinfo returns all but the user and the password.
func (u URL) WithoutUserinfo() string {
	if u.userinfo == "" {
		return u.text
	}
	return u.scheme + u.text[len(u.scheme)+len(u.userinfo):]
}

// Hostname returns the host without its port.
func (u URL) Hostname() string {
	host := u.host
	if at := strings.LastIndexByte(host, ':'); at > strings.LastIndexByte(host, ']') {
		host = host[:at]
	}
	return strings.Trim(host, "[]")
}

// CutURLs cuts a text such as "GET https://host/path" after the host, and one such as "GET /path?q=x" before the query.
func CutURLs(text string) string {
	if at := strings.Index(text, "://"); at > 0 {
		start := skipBack(text, at, isSchemeByte)
		if u, ok := SplitURL(text[start:]); ok {
			text = text[:start] + u.Origin()
		}
	}
	return cutQuery(text)
}

// cutQuery leaves the question marks of a route: /users/:id?, /(?P<id>.+) and /users?id={id}.
func cutQuery(text string) string {
	before, query, _ := strings.Cut(text, "?")
	name := query[:skip(query, 0, func(c byte) bool { return isWordByte(c) || isOneOf(c, "%[]$") })]
	isQuery := name != "" && (byteAt(query, len(name)) == '=' || strings.Contains(before, "/"))
	if isQuery && !strings.HasSuffix(before, "(") && !strings.HasPrefix(query[len(name):], "={") {
		return before
	}
	return text
}

// redacted is what OpenTelemetry's conventions put for a value in a query.
const redacted = "REDACTED"

// IncomingURL takes a request's URL, or a part of it from the path on. It keeps the host,
// the path up to any text in it and the names in the query, and masks them.
func (p *Policy) IncomingURL(text string) string {
	if u, ok := SplitURL(text); ok {
		text = u.WithoutUserinfo()
	}
	address, _, _ := strings.Cut(text, "#")
	path, query, hasQuery := strings.Cut(address, "?")
	start := 0
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" && !consistsOf(segment, isPlain) && isEncodedText(segment) {
			return p.MaskLabel(path[:start] + redacted)
		}
		start += len(segment) + len("/")
	}
	e := editor{text: address}
	e.replace(0, len(path), p.MaskLabel(path))
	if hasQuery {
		e.replace(len(path)+len("?"), len(address), p.IncomingQuery(query))
	}
	return e.result()
}

func isEncodedText(segment string) bool {
	if decoded, err := url.PathUnescape(segment); err == nil {
		segment = decoded
	}
	return isProse(segment, false) || isSerialised(segment)
}

// IncomingQuery replaces the values in a query, and any part of it that is not name=value.
func (p *Policy) IncomingQuery(query string) string {
	const longestName = 40
	e := editor{text: query}
	start := 0
	for parameter := range strings.SplitSeq(query, "&") {
		end := start + len(parameter)
		name, value, hasValue := strings.Cut(parameter, "=")
		isName := len(name) <= longestName && !strings.ContainsAny(name, " +") && !strings.Contains(name, "%20") &&
			p.MaskLabel(name) == name
		switch {
		case parameter != "" && (!hasValue || !isName):
			e.replace(start, end, redacted)
		case value != "":
			e.replace(end-len(value), end, redacted)
		}
		start = end + len("&")
	}
	return e.result()
}
