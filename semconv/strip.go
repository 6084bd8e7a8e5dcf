package semconv

import (
	"cmp"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

const (
	// maxStrippedKeys bounds Span.Stripped.
	maxStrippedKeys = 32
	// hiddenKey stands in Span.Stripped for a key that is content itself.
	hiddenKey = "(hidden key)"
)

// place is where an attribute is.
type place uint8

const (
	elsewhere place = iota // on the span, a link or an origin
	onEvent
	onTextEvent    // whose name would name content as a key, such as user.prompt
	onMessageEvent // that a dialect lists as a message, such as gen_ai.choice
)

// stripSpan applies the content policy, and removes the attributes that have become fields.
func (r *reading) stripSpan() {
	s, kept := r.span, 0
	r.stripName() // while the span's URL and statement are whole
	for i, by := range r.rules {
		a := &s.Attrs[i]
		if r.consumed(a, by) || r.isMeasured && !isMeasure(a, by) || !r.passes(a, by, elsewhere) {
			continue
		}
		if kept != i {
			s.Attrs[kept] = *a
		}
		kept++
	}
	// refine may have added attributes after those that have rules.
	s.Attrs = append(s.Attrs[:kept], s.Attrs[len(r.rules):]...)

	if r.isMeasured {
		s.StatusMessage, s.TraceState, s.Events, s.Links = "", "", s.Events[:0], s.Links[:0]
	}
	if r.wanted(KeyStatusMessage) {
		s.StatusMessage = r.policy.MaskText(s.StatusMessage, content.Text)
	} else {
		r.noteStripped(KeyStatusMessage, len(s.StatusMessage))
		s.StatusMessage = ""
	}
	for i := range s.Events {
		r.stripEvent(&s.Events[i])
	}
	if s.TraceState != "" {
		s.TraceState = r.policy.TraceState(s.TraceState)
	}
	for i := range s.Links {
		link := &s.Links[i]
		link.TraceState = r.policy.TraceState(link.TraceState)
		r.stripList(&link.Attrs, elsewhere)
	}
}

// isMeasure reports whether the usage metrics or the history may want an attribute.
func isMeasure(a *span.Attr, by *rule) bool {
	return by.action == actMove || by.action == actCopy || a.Key == keySessionID
}

func (r *reading) stripEvent(e *span.Event) {
	name, ok := r.admitName(keyEventName, e.Name)
	r.stripList(&e.Attrs, r.placeOf(e))
	if !ok {
		name = cmp.Or(e.Attrs.Str(keyEventName), "event")
	}
	e.Name = name
}

func (r *reading) placeOf(e *span.Event) place {
	at := onEvent
	for _, name := range [...]string{e.Name, e.Attrs.Str(keyEventName)} {
		switch {
		case name == "" || len(e.Attrs) == 0:
		case r.ruleFor(name).slot != content.NoSlot:
			return onMessageEvent
		case r.policy.Key(name).Class >= content.Result:
			at = onTextEvent
		}
	}
	return at
}

// judges returns the class that an unlisted key has in this place.
func (at place) judges(class content.Class) content.Class {
	switch {
	case at == onMessageEvent && !class.Describes(), at == onTextEvent && class == content.Bare:
		return max(class, content.Text)
	case at == onTextEvent && (class == content.Label || class == content.Reading):
		return content.OneWord
	default:
		return class
	}
}

func (r *reading) stripList(attrs *span.Attrs, at place) {
	kept := (*attrs)[:0]
	for i := range *attrs {
		a := &(*attrs)[i]
		if r.passes(a, r.ruleFor(a.Key), at) {
			kept = append(kept, *a)
		}
	}
	*attrs = kept
}

func (r *reading) ruleFor(key string) *rule { return r.table.entry(key).rules[r.dialect] }

// classOf returns the rule's class for a listed key, and otherwise what the key's own words say.
func (r *reading) classOf(key string, by *rule) content.Class {
	if by.class != content.Unclassified {
		return by.class
	}
	return r.policy.Key(key).Class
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

// passes reports whether a may be sent, and counts it if not. It may cut, mask or retype a.
func (r *reading) passes(a *span.Attr, by *rule, at place) bool {
	// The many keys of a flattened conversation need no closer look.
	isConversation := by.slot != content.NoSlot && at == elsewhere && !r.config.Keep.Match(a.Key)
	isDropped := by.action != actOurs && r.config.Drop.Match(a.Key)
	if !isConversation && !isDropped && r.admit(a, by, at) {
		return true
	}
	if by.class == content.Unclassified && len(r.span.Stripped) < maxStrippedKeys && r.isSensitive(a.Key) {
		r.noteStripped(hiddenKey, sizeOf(&a.Value))
	} else {
		r.noteStripped(a.Key, sizeOf(&a.Value))
	}
	return false
}

func (r *reading) isSensitive(key string) bool { return r.policy.Key(key).Class == content.Sensitive }

func (r *reading) admit(a *span.Attr, by *rule, at place) bool {
	class := r.classOf(a.Key, by)
	switch {
	case class == content.Sensitive || by.action == actUnfit:
		return false
	case by.action == actOurs:
		return r.admitOurs(a)
	case r.config.Keep.Match(a.Key) || at != elsewhere && r.ridesOnEvent(a, by, class):
		if u, ok := content.SplitURL(a.Str); ok && by.action == actURL {
			a.Str = u.WithoutUserinfo()
		}
		r.policy.Mask(&a.Value, class)
		return true
	case by.action == actContent:
		return by.isPrefix && by.slot == content.NoSlot && r.isPlainNumber(a.Value, class)
	case by.action == actURL || by.action == actURLPath || by.action == actURLQuery:
		return r.admitURL(a, by.action)
	case by.action == actStatement:
		return r.admitStatement(a)
	case by.as != asIs && !r.isSecondPass() && !r.convert(&a.Value, by.as):
		return false
	case isNumberOrBool(&a.Value): // its own key decides, wherever it is
	case by == &passRule:
		class = at.judges(class)
	}
	return r.admitByShape(a, class)
}

func isNumberOrBool(v *span.Value) bool {
	return v.Kind == span.IntValue || v.Kind == span.DoubleValue || v.Kind == span.BoolValue
}

// isPlainNumber reports whether v is a number or a boolean that passes without being masked.
func (r *reading) isPlainNumber(v span.Value, class content.Class) bool {
	return isNumberOrBool(&v) && r.policy.Admit(&v, class) && v.Kind != span.StringValue
}

// admitByShape also lists the key for the user, if keeping it would give more.
func (r *reading) admitByShape(a *span.Attr, class content.Class) bool {
	before := a.Str
	admitted := r.policy.Admit(&a.Value, class)
	isCut := admitted && a.Str != before && content.CutURLs(before) != before
	if isCut {
		r.noteStripped(a.Key, len(before)-len(a.Str))
	}
	if isCut || !admitted && class < content.Credential && class != content.ErrorText {
		r.tally.Add(r.policy.Key(a.Key).Glob)
	}
	return admitted
}

// admitOurs does not trust a key for its prefix: an earlier tracefixd may have had another policy.
func (r *reading) admitOurs(a *span.Attr) bool {
	switch {
	case a.Key == KeyErrorCause:
		return content.Cause(a.Str).IsValid()
	case a.Key == KeyOriginalName && a.Kind == span.StringValue:
		name, ok := r.admitSpanName(a.Str)
		a.Str = name
		return ok
	default:
		return r.policy.Admit(&a.Value, content.Label)
	}
}

// admitURL cuts an outgoing call's URL after the host. An incoming one keeps its path, and the names in its query.
func (r *reading) admitURL(a *span.Attr, part action) bool {
	incoming := r.span.Kind == span.KindServer
	if part != actURL && (!incoming || a.Kind != span.StringValue) {
		return false
	}
	switch u, isWhole := content.SplitURL(a.Str); {
	case part == actURLQuery:
		r.replace(a, r.policy.IncomingQuery(a.Str))
	case incoming && a.Kind == span.StringValue:
		r.replace(a, r.policy.IncomingURL(a.Str))
	case isWhole:
		r.replace(a, r.policy.MaskLabel(u.Origin()))
	default:
		r.replace(a, "") // the key stays, since it tells the span's type
	}
	return true
}

func (r *reading) admitStatement(a *span.Attr) bool {
	masked, ok := r.policy.Statement(a.Str, r.database)
	if !ok || a.Kind != span.StringValue {
		r.tally.Add(r.policy.Key(a.Key).Glob)
		return false
	}
	r.replace(a, masked)
	return true
}

// replace gives a the part of its value that may be sent.
func (r *reading) replace(a *span.Attr, text string) {
	if text != a.Str || a.Kind != span.StringValue {
		r.noteStripped(a.Key, max(sizeOf(&a.Value)-len(text), 1))
		a.Value = span.Str(text)
	}
}

func sizeOf(v *span.Value) int {
	if isNumberOrBool(v) {
		return 8
	}
	size := len(v.Str)
	for i := range v.Items {
		size += len(v.Items[i].Key) + sizeOf(&v.Items[i].Value)
	}
	return size
}

func (r *reading) noteStripped(key string, size int) {
	if size <= 0 {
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
