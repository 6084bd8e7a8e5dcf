package codingagents

import (
	"cmp"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// The kinds of memo in a session's group. They are stored on disk.
const (
	memoEnd  = "end"  // the turns that were prompted before its time are over
	memoSent = "sent" // what one release has sent of a turn
)

// endTurns has the turns before the given time end, once what is under way in the other signal has had time to come.
func endTurns(sink decode.Sink, group decode.Group, before uint64) {
	sink.Memo(group.Address(newEnd(before), false))
}

func newEnd(before uint64) *span.Memo {
	return &span.Memo{Kind: memoEnd, Wait: span.WaitBatch, Facts: span.Attrs{{Key: "before", Value: span.Int(int64(before))}}}
}

// session is the state of one call of the Mender.
type session struct {
	decode.MendedSink
	// about is the latest event of kindSession, and link one that names the session's parent. Either may be nil.
	about, link *event
	events      []*event
	sent        []*span.Memo

	// The turns that were prompted before endedBefore are over.
	endedBefore uint64
	// isSilent says that no event has come for splice.hold, and isHurried that spans wait for logs that may be off.
	isSilent, isHurried bool
	// If turns are about to be forgotten, those that stay begin at keptFrom or later.
	keptFrom uint64
	// hasWaited says that a memo is due.
	hasWaited bool
}

// Mend is the Mender of sessions, and of the traces in which events look for theirs.
func Mend(parts []*span.Span, memos []*span.Memo) span.Mended {
	events := make([]*event, len(parts))
	for i, part := range parts {
		events[i] = &event{part: part}
		read(part.Part.Hints, events[i].fields)
	}
	isSighting := func(m *span.Memo) bool { return m.Kind == memoSighting }
	if len(events) > 0 && events[0].session == "" || slices.ContainsFunc(memos, isSighting) {
		return findSessions(events, memos)
	}
	s := &session{}
	s.readMemos(memos)
	s.readEvents(events)
	s.renewLatest()
	if s.link != nil && len(s.sent) == 0 {
		s.passOn()
	} else if len(s.events) > 0 {
		s.release()
	}
	for _, e := range [...]*event{s.about, s.link} {
		if e != nil {
			s.keep(e)
		}
	}
	s.Memos = append(s.sent, s.Memos...)
	return s.Mended
}

// readMemos makes one of the ends that are not due, so that a busy session is not mended for each.
func (s *session) readMemos(memos []*span.Memo) {
	var pending []*span.Memo
	var endsBefore uint64
	for _, m := range memos {
		switch before := uint64(m.Facts.Int("before")); {
		case m.Kind == memoSent:
			s.sent = append(s.sent, m)
		case m.Kind == memoEnd && m.Due:
			s.endedBefore = max(s.endedBefore, before)
		case m.Kind == memoEnd:
			pending, endsBefore = append(pending, m), max(endsBefore, before)
		case m.Wait == span.WaitMoment:
			s.isHurried = s.isHurried || m.Due
		}
		s.hasWaited = s.hasWaited || m.Due
	}
	if len(pending) > 1 {
		pending = []*span.Memo{newEnd(endsBefore)}
	}
	s.Memos = pending
}

func (s *session) readEvents(events []*event) {
	for _, e := range events {
		s.isSilent = e.part.Part.Due // if too much waits, the oldest are due and the latest is not
		switch {
		case e.kind != kindSession:
			s.events = append(s.events, e)
		case e.related == "":
			s.about = e
		case e.related != e.session:
			s.link = e
		}
	}
}

// keep has an event wait on. After a silence that is for as long as the session is remembered.
func (s *session) keep(e *event) {
	if part := e.part.Part; part.Due && part.Wait == span.WaitSilence {
		e.enter(span.WaitRemember)
		s.Span(0, e.part)
	} else {
		s.Waiting = append(s.Waiting, e.part)
	}
}

// passOn gives the events of a subagent's own session to the session that started it, now and as they come.
func (s *session) passOn() {
	const maxHops = 16 // sessions that name each other as parents
	for _, e := range s.events {
		if e.hops == maxHops {
			s.Rejected++
			continue
		}
		e.agent, e.session, e.hops = cmp.Or(e.agent, e.session), s.link.related, e.hops+1
		e.traits &^= lacksAgent
		e.hold(s, 0)
	}
	wait := span.WaitBatch
	if len(s.events) > 0 || !s.hasWaited { // what follows should be there before the parent's turn ends
		wait = span.WaitMoment
	}
	s.Memos = []*span.Memo{decode.NewTimer(wait)}
}
