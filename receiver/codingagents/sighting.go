package codingagents

import (
	"cmp"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Some records do not name their session. Such an event waits in a group for the agent's own trace, and takes the
// session that was sighted in that trace: on the span that its key names, or else during the event, closest to its end.

const memoSighting = "sighting"

// sighting says that a session was active at some time, in some span. It serves the events of one kind.
type sighting struct {
	serves  kind
	session string
	time    uint64
	span    span.ID
	// call is the span's model call, if it may have had several attempts. Its name is the model, and its id the parent.
	call event
	// isTaken is not stored.
	isTaken bool
}

func (s *sighting) fields(c *codec) {
	s.call.fields(c)
	number(c, 32, &s.serves)
	c.text(33, &s.session)
	number(c, 34, &s.time)
	c.id(35, s.span[:])
}

func traceGroup(trace span.TraceID) decode.Group {
	return decode.Group{Mender: Mender, Key: decode.HashID("", string(trace[:]))}
}

// sight notes the record's session for events of the given kind.
func (r *record) sight(serves kind) { r.note(&sighting{serves: serves}) }

// sightCall notes a model call for its attempts.
func (r *record) sightCall(e *event, model string) {
	call := event{kind: kindModel, name: model, id: e.part.Parent, agent: e.agent, turn: e.turn}
	call.mark(fails, e.part.Status == span.StatusError)
	call.mark(isAside, r.isAside(e))
	r.note(&sighting{serves: kindModel, call: call})
}

func (r *record) note(s *sighting) {
	if r.session != "" {
		s.session, s.time, s.span = r.session, r.time, r.span
		memo := &span.Memo{Kind: memoSighting, Wait: span.WaitRemember, Facts: encode(s.fields)}
		r.sink.Memo(traceGroup(r.trace).Address(memo, s.serves != kindRun))
	}
}

// findSessions is the Mender of a trace's group.
func findSessions(events []*event, memos []*span.Memo) span.Mended {
	const maxSightings = 256 // an event comes at about the time of its sighting
	var sink decode.MendedSink
	var sightings []*sighting
	var timer *span.Memo
	for _, m := range memos {
		if m.Kind == memoSighting {
			sightings, sink.Memos = append(sightings, &sighting{}), append(sink.Memos, m)
			read(m.Facts, sightings[len(sightings)-1].fields)
		} else if m.Wait == span.WaitBatch {
			timer = m
		}
	}
	sink.Memos = sink.Memos[max(len(sink.Memos)-maxSightings, 0):]
	slices.SortFunc(sightings, func(a, b *sighting) int { return cmp.Compare(a.time, b.time) })
	sortEvents(events)
	hasWaited := timer != nil && timer.Due && !slices.ContainsFunc(sightings, func(s *sighting) bool { return s.serves == kindModel })
	for _, e := range events {
		isDue := e.part.Part.Due
		found := sightingOf(e, sightings, isDue || hasWaited)
		switch {
		case e.is(isAttempt) && (found != nil || isDue):
			settleAttempt(e, found, &sink)
		case e.is(isGuess) && found != nil && slices.ContainsFunc(sightings, func(s *sighting) bool { return s.session != found.session }):
		case found != nil:
			e.session = found.session
			if e.kind == kindModel { // its key has served
				e.key = span.ID{}
			}
			e.hold(&sink, 0)
		case !isDue:
			sink.Waiting = append(sink.Waiting, e.part)
		case e.source != note: // which would have nothing to add to
			e.session = e.trace.String()
			e.hold(&sink, 0)
		}
	}
	if len(sink.Waiting) > 0 && (timer == nil || timer.Due) {
		sink.Memos = append(sink.Memos, decode.NewTimer(span.WaitBatch))
	} else if len(sink.Waiting) > 0 {
		sink.Memos = append(sink.Memos, timer)
	}
	return sink.Mended
}

// settleAttempt makes a failed HTTP request a model call beside the one that it was for, unless that ended with it.
func settleAttempt(e *event, found *sighting, sink decode.Sink) {
	s := e.part
	if found == nil || found.call.is(fails) && found.time < e.end+slack/4 { // clients wait longer before they try again
		s.TraceID, s.Part = e.trace, nil
		sink.Span(0, s)
		return
	}
	decode.Chat.Describe(s, found.call.name)
	e.fail("", "")
	s.Parent, e.session, e.agent, e.turn = found.call.id, found.session, found.call.agent, found.call.turn
	e.traits |= fails | found.call.traits&isAside
	e.hold(sink, 0)
}

// sightingOf returns the sighting for e, or nil. A model call that has waited takes the last one before its end.
func sightingOf(e *event, sightings []*sighting, hasWaited bool) *sighting {
	if e.is(isGuess) && len(sightings) > 0 {
		return sightings[0]
	}
	if e.kind == kindModel && !e.key.IsZero() {
		for _, s := range sightings {
			if s.span == e.key && e.is(isAttempt) == (s.call.kind == kindModel) {
				return s
			}
		}
		return nil
	}
	skew := slack / 20
	if e.source == note { // it follows what it tells of
		skew = slack
	}
	at := func(time uint64) int {
		position, _ := slices.BinarySearchFunc(sightings, time, func(s *sighting, t uint64) int { return cmp.Compare(s.time, t) })
		return position
	}
	first, end := at(e.start-min(e.start, skew)), at(e.end+min(skew, ^e.end))
	if e.kind == kindModel && e.source != note { // the span that has the tokens ends just before its sighting
		first = at(e.end)
	}
	var closest *sighting
	for _, s := range sightings[first:end] {
		isFree := e.kind != kindSession || !s.isTaken && s.session != e.related // tools side by side start a session each
		if s.serves == e.kind && isFree && (closest == nil || distance(s.time, e.end) < distance(closest.time, e.end)) {
			closest = s
		}
	}
	switch {
	case closest != nil:
		closest.isTaken = true
	case e.kind == kindModel && hasWaited && end > 0:
		return sightings[end-1]
	}
	return closest
}
