package semconv

import (
	"cmp"
	"strings"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// stripName replaces a span's name that is text, and cuts the URL or the literals in one that is not.
func (r *reading) stripName() {
	s := r.span
	name, ok := r.admitSpanName(s.Name)
	switch {
	case !ok:
		name = r.substituteName()
		r.nameIsSubstitute = true
	case s.Type == span.TypeHTTP && !r.wanted("url.full") && !r.wanted(keySpanName):
		name = r.nameWithoutPath(name)
		r.noteStripped(keySpanName, len(s.Name)-len(name))
	}
	s.Name = name
}

func (r *reading) admitSpanName(name string) (string, bool) {
	if r.wanted(keySpanName) {
		return r.admitName(keySpanName, name)
	}
	verb, subject, _ := strings.Cut(name, " ")
	if subject != "" && r.isSubject(subject) && (operations[verb] != nil || verb == r.text(mcpMethod)) {
		return name, true // the conventions' form, whose parts have been judged
	}
	// Some clients name a span after its whole statement, or the start of it.
	if r.database != "" && (strings.HasPrefix(r.statement, name) || content.StartsAsSQL(name)) {
		masked, ok := r.policy.Statement(name, r.database)
		if ok && (r.statement != name && masked == name || len(masked) <= maxStatementName) {
			r.noteStripped(keySpanName, len(name)-len(masked))
			return masked, true
		}
	}
	if r.isAI() && r.repeatsContent(name) {
		r.noteStripped(keySpanName, len(name))
		r.tally.Add(keySpanName)
		return "", false
	}
	return r.admitName(keySpanName, name)
}

// repeatsContent reports whether a name of several words is the span's input, or is a step's text with a kind after it.
func (r *reading) repeatsContent(name string) bool {
	if !strings.Contains(name, " ") {
		return false
	}
	stem := name[:max(strings.LastIndexByte(name, '.'), 0)]
	for i, by := range r.rules {
		a := &r.span.Attrs[i]
		isStem := r.operation == stepOperation && a.Str == stem && strings.Contains(stem, " ")
		if a.Str == name && by.slot == content.Input || isStem && r.classOf(a.Key, by) == content.Text {
			return true
		}
	}
	return false
}

// maxStatementName is the longest statement that stays a span's name.
const maxStatementName = 256

func (r *reading) isSubject(text string) bool {
	for _, f := range [...]field{requestModel, responseModel, agentName, toolName, promptName} {
		if r.text(f) == text {
			return true
		}
	}
	return false
}

// admitName judges a name, which key stands for in Keep.
func (r *reading) admitName(key, name string) (string, bool) {
	if r.wanted(key) {
		return r.policy.MaskText(name, content.Name), true
	}
	admitted, ok := r.policy.AdmitName(name)
	if !ok {
		r.noteStripped(key, len(name))
		r.tally.Add(key)
	} else if admitted != name {
		r.noteStripped(key, len(name)-len(admitted))
	}
	return admitted, ok
}

// namingKeys say what a span does, the best first.
var namingKeys = []string{
	"db.query.summary", "db.operation.name", "db.operation", "rpc.method", "messaging.destination.name",
	"code.function.name", "code.function",
}

// substituteName returns the most telling label that the span has. An AI span may yet get its conventional name.
func (r *reading) substituteName() string {
	s := r.span
	var buffer [16]string
	candidates := buffer[:0]
	if !r.config.Drop.Match("http.route") {
		method := cmp.Or(r.attr("http.request.method"), r.attr("http.method"))
		candidates = append(candidates, strings.TrimSpace(method+" "+r.attr("http.route")))
	}
	for _, key := range namingKeys {
		if !r.config.Drop.Match(key) {
			candidates = append(candidates, r.attr(key))
		}
	}
	if r.operation != nil {
		candidates = append(candidates, r.operation.name)
	}
	for _, candidate := range append(candidates, r.text(spanKind), r.database, s.Origin.Scope) {
		if name, ok := r.policy.AdmitName(candidate); ok && name != "" {
			return name
		}
	}
	return s.Type.String()
}

// nameWithoutPath cuts a name such as "GET /orders/17" after the path's first segment, which rules
// can still match, if it spells the call's own path. A template, as in "GET /orders/{id}", stays.
func (r *reading) nameWithoutPath(name string) string {
	if at := strings.IndexByte(name, '?'); at > 0 {
		name = name[:at]
	}
	start := strings.IndexByte(name, '/')
	if start < 0 || strings.Contains(name, "://") {
		return name
	}
	path := name[start:]
	first, _, _ := strings.Cut(path[1:], "/")
	for i, by := range r.rules {
		isURL := by.action == actURL || by.action == actURLPath
		if isURL && r.attr("url.template") != path && strings.Contains(r.policy.MaskLabel(r.span.Attrs[i].Str), path) {
			return name[:start+1+len(first)]
		}
	}
	return name
}
