package semconv

import (
	"cmp"
	"strings"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// keyLogBody stands for a log record's body in what is reported as stripped.
const keyLogBody = "body"

// MapLog applies the content policy to a log record, in place, and reports whether it is an AI event.
// The body of an AI event is content. That of an application's own line stays, masked.
func (m *Mapper) MapLog(l *span.LogRecord, scratch *Scratch) (isAIEvent bool) {
	l.Tidy()
	event := span.Event{Name: cmp.Or(l.EventName, l.Attrs.Str(keyEventName)), Attrs: l.Attrs}
	r := m.readAsSpan(event.Name, l.Attrs, l.Origin, scratch)
	isLine := event.Name == "" && l.Body.Kind == span.StringValue
	isAIEvent = r.isAI() && !isLine || strings.HasPrefix(event.Name, "gen_ai.")
	isAsked := m.config.Content != ContentNone && isAIEvent
	if isAIEvent {
		r.dialect, r.span.Kind = max(r.dialect, idGenAI), span.KindClient
	}

	at, kept := r.placeOf(&event), l.Attrs[:0]
	for _, a := range l.Attrs {
		by := r.ruleFor(a.Key)
		if isAsked && by.slot != content.NoSlot && !m.config.Drop.Match(a.Key) {
			m.policy.Mask(&a.Value, content.Text)
		} else if !r.passes(&a, by, at) {
			continue
		}
		kept = append(kept, a)
	}
	r.span.Attrs = kept

	isName := l.Body.Str == event.Name || strings.HasSuffix(l.Body.Str, "."+event.Name) && content.IsClass(l.Body.Str)
	if isAIEvent && !isAsked && (l.Body.Kind != span.StringValue || !isName) {
		r.noteStripped(keyLogBody, sizeOf(&l.Body))
		l.Body = span.Value{}
	}
	m.policy.Mask(&l.Body, content.Text)
	if isAIEvent {
		r.shorten(&l.Body)
	}
	l.SeverityText = m.policy.MaskLabel(l.SeverityText)
	if name, ok := r.admitName(keyEventName, l.EventName); ok {
		l.EventName = name
	} else {
		l.EventName = "event"
	}
	r.writeStripped()
	r.shortenList(&r.span.Attrs)
	l.Attrs = r.span.Attrs
	l.Tidy() // masking may have made two keys equal
	return isAIEvent
}

// readAsSpan finds the dialect of attributes that are on no span. Their URLs are taken for the application's own.
func (m *Mapper) readAsSpan(name string, attrs span.Attrs, origin *span.Origin, scratch *Scratch) *reading {
	s := &scratch.standIn
	*s = span.Span{Name: name, Attrs: attrs, Origin: origin, Kind: span.KindServer, Stripped: s.Stripped[:0]}
	r := &scratch.reading
	r.Mapper, r.progress, r.found, r.items = m, progress{span: s}, 0, r.items[:0]
	r.recognise()
	r.collect()
	return r
}
