package codingagents

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// record is a log record, a span or a span's event, while an agent's code reads it.
type record struct {
	*product
	sink     decode.Sink
	position int
	origin   *span.Origin

	name  string
	attrs span.Attrs
	// fields is the JSON that follows the message of a debugging line.
	fields string
	// time is when it was logged, or ended.
	time   uint64
	trace  span.TraceID
	span   span.ID
	isSpan bool
	// session is set by the agent's code.
	session string
}

// text spells an attribute. Agents send numbers and booleans as strings, and the other way round.
func (r *record) text(key string) string {
	if value := r.attrs.Get(key); value != nil {
		return value.Text()
	}
	return ""
}

// findSession takes the session from an attribute, or else from the resource.
func (r *record) findSession(key string) {
	r.session = cmp.Or(r.text(key), r.origin.Resource.Str("session.id"))
}

func (r *record) reportsFailure() bool { return strings.EqualFold(r.text("success"), "false") }

// number reads an attribute that is not negative.
func (r *record) number(key string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(r.text(key)), 64)
	return n, err == nil && n >= 0 && n < math.MaxInt64
}

// content returns an attribute's text, unless the agent has withheld it.
func (r *record) content(key string) string {
	if text := r.text(key); text != "[REDACTED]" && text != "<REDACTED>" {
		return text
	}
	return ""
}

// newEvent returns an event that ends at the record's time, and lasts for its duration_ms.
// subject is the agent, model or tool.
func (r *record) newEvent(of kind, from source, subject string) *event {
	e := &event{kind: of, source: from, start: r.time, end: r.time, part: &span.Span{Origin: r.origin, Attrs: make(span.Attrs, 0, 8)}}
	millis, _ := r.number("duration_ms")
	if millis*1e6 < float64(r.time) {
		e.start -= uint64(millis * 1e6)
	}
	e.part.ID, e.part.Start, e.part.End = hashOf(Mender), e.start, e.end
	operations[of].Describe(e.part, subject)
	return e
}

// spanEvent returns an event whose fragment is s itself. A step takes the place of s, unless that keeps its ids.
func (r *record) spanEvent(of kind, s *span.Span, subject string) *event {
	if !r.keepsIDs {
		r.bareStep(s)
	}
	e := &event{kind: of, source: spanEnd, span: s.ID, start: min(s.Start, r.time), end: r.time, part: s}
	if e.start == 0 {
		e.start = e.end
	}
	e.mark(keepsIDs, r.keepsIDs)
	described := span.Span{}
	operations[of].Describe(&described, subject)
	for _, attr := range described.Attrs {
		s.Attrs.Set(attr.Key, attr.Value)
	}
	s.Type, r.attrs = described.Type, s.Attrs
	return e
}

// hold completes an event, and has it wait. distinct tells it from others of the same call and time.
func (r *record) hold(e *event, distinct ...string) {
	if r.time == 0 || r.session == "" && !r.isSpan && (!r.logsLines || r.trace.IsZero()) {
		r.sink.Reject(r.position, "the event of "+r.product.name+" has no time, or names no session")
		return
	}
	e.product, e.session, e.trace = r.product.name, r.session, r.trace
	e.mark(isLogged, !r.isSpan)
	e.mark(fails, e.part.Status == span.StatusError)
	e.mark(isComplete, e.source == logEnd || e.source == spanEnd)
	e.stamp = decode.HashID(append(distinct, r.name, e.session, e.agent, string(e.id[:]), string(e.span[:]), string(e.key[:]),
		strconv.Itoa(int(e.source)), strconv.FormatUint(e.start, 36), strconv.FormatUint(e.end, 36))...)
	e.hold(r.sink, r.position)
	r.position = 0 // a record counts once
}

// link tells a subagent's session which session started it.
func (r *record) link(parent, child string) {
	if parent != "" && child != "" {
		e := r.newEvent(kindSession, note, "")
		e.related, r.session = parent, child
		r.hold(e)
	}
}

// holdOwn is hold for a span that keeps its ids. Without a session it has nothing to wait for.
// The last of its trace waits only a moment, unless the session has logs.
func (r *record) holdOwn(e *event) {
	if r.session == "" {
		r.sink.Span(r.position, e.part)
		return
	}
	e.mark(isAside, r.isAside(e))
	r.hold(e)
	if e.is(endsTurn | isAside) {
		r.sink.Memo(e.group().Address(decode.NewTimer(span.WaitMoment), false))
	}
}

// isAside reports whether the agent's own span is of a model call outside any turn, whose parent may be another program's.
func (r *record) isAside(e *event) bool {
	isInTurn := slices.Contains([]string{"interaction", "tool", "subagent"}, r.text("llm_request.context"))
	return e.kind == kindModel && (!isInTurn || e.part.Parent.IsZero())
}

// endTurn says that the turn in progress is over.
func (r *record) endTurn() {
	if r.session != "" {
		endTurns(r.sink, (&event{product: r.product.name, session: r.session}).group(), r.time)
	}
}

// prompt returns the event that opens a turn.
func (r *record) prompt(from source) *event {
	e := r.newEvent(kindRun, from, "")
	decode.Input.Of(r.content("prompt")).AddTo(e.part)
	r.copyText(e, "user.id", "user.id")
	r.copyText(e, "user.email", "user.email") // the content policy decides
	return e
}

// usage gives a model call the counts of input, output, cache reads, cache writes and reasoning under these keys.
func (r *record) usage(e *event, keys ...string) *span.Usage {
	for c, key := range keys {
		if n, ok := r.number(key); ok && key != "" {
			e.part.Tokens.Set(span.Counter(c), int64(n))
			e.part.Tokens.Role = span.RoleCall
		}
	}
	return &e.part.Tokens.Usage
}

func (r *record) copyText(e *event, to, from string) { e.part.Attrs.AddStr(to, r.text(from)) }

func (r *record) copyInt(e *event, to, from string) {
	if n, ok := r.number(from); ok {
		e.part.Attrs.Add(to, span.Int(int64(n)))
	}
}

func (r *record) copyTimeToFirstChunk(e *event) {
	if millis, ok := r.number("ttft_ms"); ok {
		e.part.Attrs.Add("gen_ai.response.time_to_first_chunk", span.Double(millis/1000))
	}
}

// toolCall returns an event of the tool call that the attributes under these keys name.
func (r *record) toolCall(from source, nameKey, idKey string) *event {
	e := r.newEvent(kindTool, from, r.text(nameKey))
	e.id, e.key = hashOf(r.text(idKey)), hashOf(r.text(nameKey))
	r.copyText(e, keyCallID, idKey)
	return e
}

// approve keeps the decision on a tool call. One that was refused has failed, and may have no other event.
func (e *event) approve(decision, by string) {
	decision = strings.ToLower(decision)
	e.part.Attrs.AddStr(keyApproval, decision)
	e.part.Attrs.AddStr(keyApprovalSource, strings.ToLower(by))
	if strings.HasPrefix(decision, "denied") || slices.Contains([]string{"reject", "abort", "timed_out", "cancelled"}, decision) {
		e.traits |= isComplete
		e.fail("rejected", "")
	}
}

// fail marks the call as failed, unless it is already.
func (e *event) fail(errorType, message string) {
	if e.part.Status != span.StatusError {
		e.part.Attrs.Delete("error.type")
		decode.Failure(errorType, message).AddTo(e.part)
	}
}

// exit takes the exit code of a command, which agents report as a success whatever it is.
func (e *event) exit(code int64) {
	e.part.Attrs.Set("process.exit.code", span.Int(code))
	if code != 0 && e.part.Status != span.StatusError {
		e.part.Repairs |= span.RepairHiddenFailure
		e.fail("nonzero_exit", "")
	}
}
