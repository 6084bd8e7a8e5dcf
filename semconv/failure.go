package semconv

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"tracefixd/semconv/content"
	"tracefixd/span"
	"tracefixd/span/view"
)

const (
	exceptionEvent      = "exception"
	keyExceptionType    = "exception.type"
	keyExceptionMessage = "exception.message"
	otherError          = "_OTHER"
)

// fail marks a failure that the producer reported some other way than by status.
func (r *reading) fail() {
	if s := r.span; s.Status != span.StatusError {
		s.Status = span.StatusError
		s.Repairs |= span.RepairHiddenFailure
	}
}

// evidence is what a span says about its failure, the most trustworthy first. Its strings may be content.
type evidence struct {
	classes, texts []string
	// code is the status code of HTTP or RPC, as it is spelled in error.type.
	code        string
	causeOfCode content.Cause
	digits      [20]byte // backs code
	// detail is the error text in the span's attributes, if the user has not dropped it or kept it there.
	detail string
}

// readFailure finds the class and the cause of a failure while its text is still
// there, and puts the text where a user who asked for it looks.
func (r *reading) readFailure() {
	s := r.span
	r.failed = s.Failed()
	if r.failed {
		r.gatherEvidence()
		r.errorClass, r.errorCause = r.bestClass(), r.bestCause()
		r.clearControlFlow()
		r.placeErrorText()
	} else if r.config.Content != ContentNone && r.isAI() {
		r.gatherEvidence()
		r.placeErrorText()
	}
	for i := range s.Events {
		if s.Events[i].Name == exceptionEvent {
			r.typeException(&s.Events[i].Attrs)
		}
	}
}

func (r *reading) gatherEvidence() {
	s, e := r.span, &r.evidence
	*e = evidence{classes: append(e.classes[:0], r.text(errorType)), texts: append(e.texts[:0], s.StatusMessage)}
	if own := s.Attrs.Get(KeyErrorType); own != nil {
		e.classes = append(e.classes, own.Text())
	}
	for i, by := range r.rules {
		a := &s.Attrs[i]
		// A tool that reports its failure by a flag has the error as its result.
		isResult := by.slot == content.ToolResult || by.slot == content.Output && s.Type == span.TypeTool
		if isResult && s.Repairs&span.RepairHiddenFailure != 0 && e.detail == "" {
			r.addEvidence(a, content.ErrorText)
		} else if by.slot == content.NoSlot {
			r.addEvidence(a, r.classOf(a.Key, by))
		}
	}
	status := s.Attrs.Get("status")
	if status != nil && s.Type == span.TypeHTTP { // Micrometer's
		r.addEvidence(&span.Attr{Key: "status", Value: *status}, content.StatusCode)
	}
	detail := e.detail
	for _, event := range slices.Backward(s.Events) {
		if event.Name == span.EventRemovedFailure { // it tells of another span
			continue
		}
		for i := range event.Attrs {
			a := &event.Attrs[i]
			if class := r.classOf(a.Key, r.ruleFor(a.Key)); class != content.StatusCode { // it may be an earlier attempt's
				r.addEvidence(a, class)
			}
		}
	}
	// Other events give the text only where nothing else has one.
	if detail != "" || s.Status != span.StatusError || s.StatusMessage != "" || lastException(s) != nil {
		e.detail = detail
	}
}

func (r *reading) addEvidence(a *span.Attr, class content.Class) {
	e := &r.evidence
	switch {
	case class == content.ErrorClass && !r.config.Drop.Match(a.Key):
		e.classes = append(e.classes, a.Text())
	case class == content.StatusCode && e.causeOfCode == "":
		e.readStatusCode(a)
	case class == content.ErrorText && !isBlank(&a.Value) && !isNumberOrBool(&a.Value) && !content.IsFlag(a.Str):
		text := content.Spelled(a.Value)
		e.texts = append(e.texts, text)
		// Of a message and its stack, the message is the shorter.
		if (e.detail == "" || len(text) < len(e.detail)) && !r.config.Drop.Match(a.Key) && !r.config.Keep.Match(a.Key) {
			e.detail = text
		}
	}
}

// readStatusCode passes over a code that reports no error.
func (e *evidence) readStatusCode(a *span.Attr) {
	code := a.Value
	isRPC := strings.Contains(a.Key, "rpc")
	if code.Kind != span.IntValue && !toInt(&code) {
		// Not otel.status_code, nor the like: they repeat the span's status.
		isOwnCode := isRPC || strings.HasPrefix(a.Key, "db.") || strings.Contains(a.Key, "err")
		if isOwnCode && content.IsClass(a.Str) && !strings.EqualFold(a.Str, "ok") {
			e.code, e.causeOfCode = a.Str, content.CauseIn(a.Str)
		}
		return
	}
	switch n := code.Int(); {
	case isRPC && n > 0 && n < int64(len(content.GRPCCodes)):
		e.code, e.causeOfCode = content.GRPCCodes[n].Name, content.GRPCCodes[n].Cause
	case isRPC && n < 0, 400 <= n && n < 600:
		e.code, e.causeOfCode = view.String(strconv.AppendInt(e.digits[:0], n, 10)), content.CauseOfStatus(int(n))
	}
}

// bestClass prefers what the producer calls a class, then one in its text, then a status code, then a generic class.
func (r *reading) bestClass() string {
	e := &r.evidence
	generic := ""
	isSpecific := func(class string) bool {
		if !r.isClass(class) {
			return false
		}
		if generic == "" && class != "unknown" && class != otherError {
			generic = class
		}
		return !content.IsGeneric(class)
	}
	if at := slices.IndexFunc(e.classes, isSpecific); at >= 0 {
		return e.classes[at]
	}
	for _, texts := range [...][]string{e.classes, e.texts} {
		for _, text := range texts {
			if class := content.ClassIn(unquoted(text)); isSpecific(class) {
				return class
			}
		}
	}
	if isSpecific(e.code) {
		return e.code
	}
	return generic
}

func (r *reading) isClass(text string) bool {
	return content.IsClass(text) && r.policy.MaskLabel(text) == text
}

// bestCause trusts a status code over a class, and a class over a text, except for causes that only a text tells.
func (r *reading) bestCause() content.Cause {
	if earlier := content.Cause(r.attr(KeyErrorCause)); earlier.IsValid() {
		return earlier
	}
	e := &r.evidence
	best := e.causeOfCode
	for _, texts := range [...][]string{{r.errorClass}, e.classes, e.texts} {
		for _, text := range texts {
			cause := content.CauseIn(text)
			if cause.IsSpecific() && best != content.RateLimit {
				return cause
			}
			best = cmp.Or(best, cause)
		}
	}
	isFiltered := func(reason span.Attr) bool { return reason.Str == "content_filter" }
	if r.has(finishReasons) && slices.ContainsFunc(r.values[finishReasons].Items, isFiltered) {
		return content.ContentFilter
	}
	return best
}

// placeErrorText gives every dialect's error text the same two places: the status message, and an exception event.
func (r *reading) placeErrorText() {
	s, text := r.span, r.evidence.detail
	exception := lastException(s)
	keepsStatus := r.wanted(KeyStatusMessage)
	if keepsStatus && s.Status == span.StatusError && s.StatusMessage == "" {
		s.StatusMessage = text
		if text == "" && exception != nil && !r.config.Drop.Match(keyExceptionMessage) {
			s.StatusMessage = exception.Attrs.Str(keyExceptionMessage)
		}
	}
	if text == "" && !keepsStatus && !r.config.Drop.Match(KeyStatusMessage) {
		text = s.StatusMessage
	}
	asked := r.config.Keep.Match(keyExceptionMessage) || r.config.Content != ContentNone && r.isAI()
	switch {
	case text == "" || !asked || r.config.Drop.Match(keyExceptionMessage) || keepsStatus && text == s.StatusMessage:
	case exception == nil:
		attrs := span.Attrs{{Key: keyExceptionMessage, Value: span.Str(text)}}
		s.Events = append(s.Events, span.Event{Time: s.End, Name: exceptionEvent, Attrs: attrs})
	case exception.Attrs.Get(keyExceptionMessage) == nil:
		exception.Attrs = append(slices.Clip(exception.Attrs), span.Attr{Key: keyExceptionMessage, Value: span.Str(text)})
	}
}

// typeException gives an exception event that lacks one its type, so that it says something once its text is gone.
func (r *reading) typeException(attrs *span.Attrs) {
	if r.isClass(attrs.Str(keyExceptionType)) || r.config.Drop.Match(keyExceptionType) {
		return
	}
	class := ""
	for _, key := range [...]string{keyExceptionType, keyExceptionMessage, "exception.stacktrace"} {
		class = cmp.Or(class, content.ClassIn(attrs.Str(key)))
	}
	if content.IsGeneric(class) || class == "" {
		class = cmp.Or(r.errorClass, class)
	}
	if r.isClass(class) {
		*attrs = slices.Clip(*attrs) // the next event's attributes may follow in the same array
		attrs.Set(keyExceptionType, span.Str(class))
	}
}

// writeFailure gives a failed AI span an error.type in any case, and another span one if it has a class.
func (r *reading) writeFailure() {
	s, class := r.span, r.errorClass
	if !r.failed {
		return
	}
	switch {
	case r.rewrites():
		r.set(errorType, span.Str(cmp.Or(class, otherError)))
	case class != "" && !r.config.Drop.Match(KeyErrorType):
		s.Attrs.Set(KeyErrorType, span.Str(class))
	}
	if r.errorCause != "" {
		s.Attrs.Set(KeyErrorCause, span.Str(string(r.errorCause)))
	}
}

func lastException(s *span.Span) *span.Event {
	for i := range slices.Backward(s.Events) {
		if s.Events[i].Name == exceptionEvent {
			return &s.Events[i]
		}
	}
	return nil
}
