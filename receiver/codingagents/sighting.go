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
	memo    *span.Memo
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
		r.sink.Memo(traceGroup(r.trace).Address(decode.NewMemo(memoSighting, span.WaitSilence, s.facts), false))
	}
}

// findSessions is the Mender of a trace's group.
func findSessions(events []*event, memos []*span.Memo) span.Mended {
	var sink decode.MendedSink
	var sightings []*sighting
	for _, m := range memos {
		if m.Kind == memoSighting {
			s := &sighting{memo: m}
			decode.ReadFacts(m.Facts, s.facts)
			sightings = append(sightings, s)
		}
	}
	slices.SortFunc(sightings, func(a, b *sighting) int { return cmp.Compare(a.time, b.time) })
	sortEvents(events)
	for _, e := range events {
		e.session = takeSession(e, sightings)
		switch {
		case e.session == "" && !e.part.Part.Due:
			sink.Waiting = append(sink.Waiting, e.part)
		case e.session == "" && e.source == note: // it has nothing to add to
		case e.session == "":
			e.session = e.trace.String()
			fallthrough
		default:
			e.hold(&sink, 0)
		}
	}
	for _, s := range sightings {
		if s.memo != nil {
			sink.Memos = append(sink.Memos, s.memo)
		}
	}
	if len(sink.Waiting) > 0 {
		sink.Memos = append(sink.Memos, decode.NewTimer(span.WaitBatch))
	}
	return sink.Mended
}

// takeSession returns the session of e, or "", and lets go of its sightings during e. They stay valid for a repeat of e.
func takeSession(e *event, sightings []*sighting) (session string) {
	skew := slack / 20
	if e.source == note { // it follows what it tells of
		skew = slack
	}
	at := func(time uint64) int {
		position, _ := slices.BinarySearchFunc(sightings, time, func(s *sighting, t uint64) int { return cmp.Compare(s.time, t) })
		return position
	}
	during := sightings[at(e.start-min(e.start, skew)):at(e.end+min(skew, ^e.end))]
	var closest *sighting
	for _, s := range during {
		isUnused := s.memo != nil || e.kind != kindSession // tools that run side by side start a session each
		if s.serves == e.kind && isUnused && (closest == nil || distance(s.time, e.end) < distance(closest.time, e.end)) {
			closest = s
		}
	}
	if closest == nil {
		return ""
	}
	for _, s := range during {
		if s.serves == e.kind && s.session == closest.session {
			s.memo = nil
		}
	}
	return closest.session
}
