package splice

import (
	"slices"
	"time"

	"tracefixd/span"
)

// A whole trace lingers, for as long as a sender may keep a batch, if the other record of one of its calls is yet to come.

// lingers reports whether a whole trace is to stay for now.
// That is judged only before and after a wait, so that it costs no more with each span.
func (s *Splicer) lingers(t *Trace, now time.Duration) bool {
	switch {
	case t.lingeringSince != 0 && now < s.config.lingerDue(t):
		return true
	case t.lingeringSince == 0 && t.isInPieces && t.lacksExecution():
		t.setLingering(now)
	case slices.ContainsFunc(t.waiting, t.lacksClientInside): // a stream may last until the hold is over
		t.setLingering(now)
	default:
		t.setLingering(max(t.lingeringSince, s.awaitsTwinSince(t, now)))
	}
	return t.lingeringSince != 0 && now < s.config.lingerDue(t)
}

func (c *Config) lingerDue(t *Trace) time.Duration { return t.lingeringSince + span.BatchWait(c.Hold) }

// awaitsTwinSince returns the latest arrival of a call that is still to wait for its twin in another trace, or 0.
func (s *Splicer) awaitsTwinSince(t *Trace, now time.Duration) (since time.Duration) {
	earliest := now - span.BatchWait(s.config.Hold)
	for _, w := range t.waiting {
		if w.arrived > max(since, earliest) && s.awaitsOtherTrace(w) {
			since = w.arrived
		}
	}
	return since
}

// setLingering needs a span that waits.
func (t *Trace) setLingering(since time.Duration) {
	if t.lingeringSince != since {
		t.lingeringSince = since
		t.change(t.waiting[0].node) // a trace is encoded only if a node has changed
	}
}
