package semconv

import (
	"strings"
	"unicode/utf8"

	"tracefixd/span"
)

const (
	// maxLabel is the longest string that passes on an AI span without being asked for.
	maxLabel = 256
	// maxStrippedKeys bounds Span.Stripped.
	maxStrippedKeys = 32
)

// stripSpan applies the content policy, and removes the attributes that have become fields.
func (r *reading) stripSpan() {
	s, kept := r.span, 0
	r.stripName() // while the span's URL is whole
	for i, rule := range r.rules {
		if a := &s.Attrs[i]; !r.consumed(a, rule) && r.passes(a, rule) {
			if kept != i {
				s.Attrs[kept] = *a
			}
			kept++
		}
	}
	// refine may have added attributes after those that have rules.
	s.Attrs = append(s.Attrs[:kept], s.Attrs[len(r.rules):]...)

	if s.StatusMessage != "" && !r.wanted(KeyStatusMessage) {
		r.noteStripped(KeyStatusMessage, len(s.StatusMessage))
		s.StatusMessage = ""
	}
	for i := range s.Events {
		e := &s.Events[i]
		place := onEvent
		if r.namesAIEvent(e.Name) || r.namesAIEvent(e.Attrs.Str(keyEventName)) {
			place = onAIEvent
		}
		r.stripList(&e.Attrs, place)
		if r.isAI() && longerThan(e.Name, maxLabel) {
			r.noteStripped("event.name", len(e.Name))
			e.Name = "event"
		}
	}
	for i := range s.Links {
		r.stripList(&s.Links[i].Attrs, elsewhere)
	}
}

func (r *reading) ruleFor(key string) *rule { return r.table.entry(key).rules[r.dialect] }

func (r *reading) namesAIEvent(name string) bool {
	return r.ruleFor(name).action == actContent || r.table.names.find(name, idNotAI) != idNotAI
}

// wanted reports whether the user asked for key.
func (r *reading) wanted(key string) bool {
	return r.config.Keep.Match(key) && !r.config.Drop.Match(key)
}

// consumed reports whether the output says elsewhere what a says.
func (r *reading) consumed(a *span.Attr, by *rule) bool {
	switch {
	case by.action == actMove && by.field.isCount():
		return true
	case !r.rewrites():
		return false
	case by.action == actMove:
		return !r.config.Keep.Match(a.Key) || a.Key == fields[by.field].key
	case by.action == actHarmless:
		return a.Kind == span.StringValue && a.Str == ""
	default:
		return by.action == actDiscard && !r.config.Keep.Match(a.Key)
	}
}

// place is where a list of attributes other than the span's own is.
type place uint8

const (
	elsewhere place = iota // a link or an origin
	onEvent
	onAIEvent // named in an AI namespace, so that no key on it is the application's
)

func (r *reading) stripList(attrs *span.Attrs, at place) {
	kept := (*attrs)[:0]
	for i := range *attrs {
		a := &(*attrs)[i]
		rule := r.ruleFor(a.Key)
		if at == onAIEvent && rule.action == actPass {
			rule = &stripRule
		}
		if at != elsewhere && r.ridesOnEvent(a, rule) || r.passes(a, rule) {
			kept = append(kept, *a)
		}
	}
	*attrs = kept
}

// passes reports whether a may be sent, and counts it if not. It may cut or retype a.
func (r *reading) passes(a *span.Attr, by *rule) bool {
	switch {
	case by.action == actOurs:
		return true
	case by.action == actUnfit || r.config.Drop.Match(a.Key):
	case by.action == actURL:
		r.cutURL(a)
		return true
	case r.config.Keep.Match(a.Key):
		return true
	case by.action == actContent:
	case by.action == actURLPart && r.span.Kind != span.KindServer:
	case by.as != asIs && !r.settled() && !r.convert(&a.Value, by.as):
	case a.Kind == span.StringValue && len(a.Str) <= maxLabel/3:
		return true
	case !r.hidesContent(a.Key, &a.Value, r.isAI() || by.action == actHarmless || by.action == actMove || by.action == actDiscard):
		return true
	}
	r.noteStripped(a.Key, sizeOf(&a.Value))
	return false
}

// hidesContent reports whether a value under a key that passes has a content
// key somewhere inside it or, where only labels belong, a string too long for one.
func (r *reading) hidesContent(key string, v *span.Value, labelsOnly bool) bool {
	if v.Str != "" {
		return labelsOnly && longerThan(v.Str, maxLabel)
	}
	for i := range v.Items {
		item, path := &v.Items[i], key
		if v.Kind == span.MapValue {
			path = item.Key
			if len(key) <= maxLabel {
				path = key + "." + item.Key
			}
			if r.ruleFor(item.Key).action == actContent || r.ruleFor(path).action == actContent {
				return true
			}
		}
		if r.hidesContent(path, &item.Value, labelsOnly) {
			return true
		}
	}
	return false
}

// longerThan measures text as it will be once it is valid UTF-8, which can be three times as long.
func longerThan(text string, limit int) bool {
	return len(text) > limit || len(text) > limit/3 && !utf8.ValidString(text) && len(validText(text)) > limit
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// stripName removes a prompt used as an AI span's name, and the URL in that of an outgoing call.
func (r *reading) stripName() {
	s := r.span
	name := s.Name
	switch {
	case r.rewrites() && longerThan(name, maxLabel):
		name = s.Type.String()
	case s.Type == span.TypeHTTP && !r.wanted("url.full"):
		name = r.nameWithoutPath(nameWithoutURL(name))
	}
	if name != s.Name {
		r.noteStripped("span.name", max(1, len(s.Name)-len(name)))
		s.Name = name
	}
}

func sizeOf(v *span.Value) int {
	switch v.Kind {
	case span.BoolValue, span.IntValue, span.DoubleValue:
		return 8
	default:
		size := len(v.Str)
		for i := range v.Items {
			size += len(v.Items[i].Key) + sizeOf(&v.Items[i].Value)
		}
		return size
	}
}

func (r *reading) noteStripped(key string, size int) {
	if size == 0 {
		return
	}
	r.strippedCount++
	r.strippedBytes += size
	if s := r.span; len(s.Stripped) < maxStrippedKeys {
		s.Stripped = append(s.Stripped, key)
	}
}

// writeStripped says how much was stripped, in this pass and any before.
func (r *reading) writeStripped() {
	if r.strippedCount > 0 {
		r.addTo(KeyStrippedCount, r.strippedCount)
		r.addTo(KeyStrippedBytes, r.strippedBytes)
	}
}

func (r *reading) addTo(key string, n int) {
	switch earlier := r.span.Attrs.Get(key); {
	case earlier != nil && earlier.Kind == span.IntValue:
		*earlier = span.Int(earlier.Int() + int64(n))
	case earlier != nil:
		*earlier = span.Int(int64(n))
	case !r.config.Drop.Match(key):
		r.span.Attrs.Add(key, span.Int(int64(n)))
	}
}
