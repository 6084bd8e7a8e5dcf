package semconv

import (
	"strings"

	"tracefixd/span"
)

// urlParts is a URL taken apart as it is spelled; net/url would allocate, and refuses what clients accept.
type urlParts struct {
	scheme   string // with "://"
	userinfo string // with "@"
	host     string // with the port
	rest     string
}

func splitURL(url string) (u urlParts, ok bool) {
	at := partEnd(url, ':')
	if at == 0 || !strings.HasPrefix(url[at:], "://") {
		return u, false
	}
	u.scheme, u.host = url[:at+3], url[at+3:]
	end := partEnd(u.host, '\\')
	u.host, u.rest = u.host[:end], u.host[end:]
	user := strings.LastIndexByte(u.host, '@') + 1
	u.userinfo, u.host = u.host[:user], u.host[user:]
	return u, true
}

// partEnd returns the length of text up to also, a space, or the start of a path, query or fragment.
func partEnd(text string, also byte) int {
	for i := range len(text) {
		if c := text[i]; c == also || c == ' ' || c == '/' || c == '?' || c == '#' {
			return i
		}
	}
	return len(text)
}

// cutURL removes credentials from any URL, and all that follows the host from
// an outgoing one. One without a host is left empty.
func (r *reading) cutURL(a *span.Attr) {
	whole := r.span.Kind == span.KindServer || r.config.Keep.Match(a.Key)
	u, ok := splitURL(a.Str)
	if a.Kind != span.StringValue || !ok && !whole {
		r.noteStripped(a.Key, sizeOf(&a.Value))
		a.Value = span.Str("")
		return
	}
	cut := a.Str
	if !whole {
		cut = cut[:len(cut)-len(u.rest)]
	}
	if u.userinfo != "" {
		cut = u.scheme + cut[len(u.scheme)+len(u.userinfo):]
	}
	r.noteStripped(a.Key, len(a.Str)-len(cut))
	a.Str = cut
}

// nameWithoutURL cuts a span name such as "fetch GET https://host/path" after the host, and any name before a query.
func nameWithoutURL(name string) string {
	if at := strings.Index(name, "://"); at > 0 {
		start := strings.LastIndexByte(name[:at], ' ') + 1
		if u, ok := splitURL(name[start:]); ok {
			return name[:start] + u.scheme + u.host
		}
	}
	if at := strings.IndexByte(name, '?'); at > 0 {
		return name[:at]
	}
	return name
}

// nameWithoutPath cuts a name such as "GET /orders/17" after the path's first segment, which rules
// can still match, if it spells the call's own path. A template, as in "GET /orders/{id}", stays.
func (r *reading) nameWithoutPath(name string) string {
	start := strings.IndexByte(name, '/')
	if start < 0 {
		return name
	}
	path := name[start:]
	first, _, _ := strings.Cut(path[1:], "/")
	for i, rule := range r.rules {
		a := &r.span.Attrs[i]
		if (rule.action == actURL || rule.action == actURLPart) && strings.Contains(a.Str, path) && r.attr("url.template") != path {
			return name[:start+1+len(first)]
		}
	}
	return name
}

// hostname returns the host without its port.
func (u urlParts) hostname() string {
	host := u.host
	if at := strings.LastIndexByte(host, ':'); at > strings.LastIndexByte(host, ']') {
		host = host[:at]
	}
	return strings.Trim(host, "[]")
}
