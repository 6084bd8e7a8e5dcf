package usage

import (
	"time"

	"tracefixd/span"
)

// Whether a caller's calls have twins shows only once one has come. So its first calls wait for one on trial.

// trials has the callers that have had their trial, or have it now.
type trials struct {
	tried map[caller]bool
	// open has the time when each trial was first aged, or 0.
	open map[caller]time.Duration
}

// Try makes the first calls of a span's caller wait for a client's span. Call it before Note.
func (r *Recent) Try(s *span.Span, service string) {
	c := callerOf(s, service)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.trials.addTried(c) {
		r.trials.open[c] = 0
		r.hasTrial.Store(true)
	}
}

// MayHaveClient reports whether a client's own trace has come, or is awaited on trial. r may be nil.
func (r *Recent) MayHaveClient() bool { return r.HasClient() || r != nil && r.hasTrial.Load() }

// addTried reports whether the caller is new.
func (t *trials) addTried(c caller) bool {
	const most = 4096
	if t.tried[c] {
		return false
	}
	if t.tried == nil || len(t.tried) >= most {
		t.tried, t.open = map[caller]bool{}, map[caller]time.Duration{}
	}
	t.tried[c] = true
	return true
}

// end spares a caller its trial, or the rest of it.
func (t *trials) end(c caller) {
	t.addTried(c)
	delete(t.open, c)
}

func (t *trials) isOpen(c caller) bool {
	_, isOpen := t.open[c]
	return isOpen
}

func (t *trials) age(now, length time.Duration) {
	for c, since := range t.open {
		switch {
		case since == 0:
			t.open[c] = now
		case now-since >= length:
			delete(t.open, c)
		}
	}
}
