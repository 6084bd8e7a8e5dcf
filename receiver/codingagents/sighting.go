package codingagents

import (
	"cmp"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Some spans do not name their session. Such an event waits in a group for the agent's own trace,
// and takes the session that was sighted in that trace during the span, closest to its end.

const memoSighting = "sighting"

// sighting says that a session was active at some time. It serves the events of one kind.
type sighting struct {
	serves  kind
	session string
	time    uint64
	// isTaken is not stored.
	isTaken bool
}

func (s *sighting) facts(f *decode.Facts) {
	decode.Int(f, "serves", &s.serves)
	f.Str("session", &s.session)
	decode.Int(f, "time", &s.time)
}

func traceGroup(trace span.TraceID) decode.Group {
	return decode.Group{Mender: Mender, Key: decode.HashID("", string(trace[:]))}
}

// sight notes the record's session for events of the given kind.
func (r *record) sight(serves kind) {
	if r.session != "" {
		s := sighting{serves: serves, session: r.session, time: r.time}
		r.sink.Memo(traceGroup(r.trace).Address(decode.NewMemo(memoSighting, span.WaitSilence, s.facts), serves != kindRun))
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
			decode.ReadFacts(m.Facts, sightings[len(sightings)-1].facts)
		} else if m.Wait == span.WaitBatch {
			timer = m
		}
	}
	sink.Memos = sink.Memos[max(len(sink.Memos)-maxSightings, 0):]
	slices.SortFunc(sightings, func(a, b *sighting) int { return cmp.Compare(a.time, b.time) })
	sortEvents(events)
	for _, e := range events {
		isDue := e.part.Part.Due
		e.session = sessionOf(e, sightings, isDue || timer != nil && timer.Due)
		switch {
		case e.session != "":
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

// sessionOf returns the session of e, or "". A model call that has waited takes the last one that was sighted before its end.
func sessionOf(e *event, sightings []*sighting, hasWaited bool) string {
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
		return closest.session
	case e.kind == kindModel && hasWaited && end > 0:
		return sightings[end-1].session
	}
	return ""
}
