package otlp

import (
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// Health describes how delivery is going.
type Health struct {
	Failures int64
	// FailingSince is zero unless the last attempt failed.
	FailingSince time.Time
	LastError    string
	LastErrorAt  time.Time
	// LastRejection is the backend's reason for the latest partial success that gave one.
	// Like LastError, it has neither secrets nor quotes of the spans.
	LastRejection   string
	LastRejectionAt time.Time
}

// health logs an outage when it starts, changes and ends.
type health struct {
	items string // what the signal is counted in
	log   zerolog.Logger
	// These are sampled, since a backend can cause their lines at will.
	outageLog, rejectionLog zerolog.Logger

	mu sync.Mutex
	// loggedKind is the kind of failure last logged in this outage, if any.
	loggedKind string
	// accepted is when the latest request that the backend took was sent.
	accepted time.Time
	// contradicted is when the backend last took a request that it had called invalid.
	contradicted time.Time
	Health
}

// Health returns how delivery is going.
func (f *Forwarder) Health() Health {
	f.health.mu.Lock()
	defer f.health.mu.Unlock()
	return f.health.Health
}

func (h *health) fail(r reply) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Failures++
	h.LastError, h.LastErrorAt = r.String(), time.Now()
	if h.FailingSince.IsZero() {
		h.FailingSince = h.LastErrorAt
	}
	if r.kind == h.loggedKind {
		return
	}
	message := "cannot deliver to the backend; " + h.items + " stay on disk and are retried"
	if h.loggedKind != "" {
		message = "still cannot deliver to the backend, for another reason"
	}
	if line := h.outageLog.Warn(); line.Enabled() {
		line.Str("error", h.LastError).Msg(message)
		h.loggedKind = r.kind
	}
}

// partialSuccess reports an accepted batch of which spans were dropped, or about which the backend warns.
func (h *health) partialSuccess(rejected int, reason string) {
	message := "the backend accepted a batch but dropped some of its " + h.items
	if rejected == 0 {
		message = "the backend accepted a batch with a warning"
	}
	h.rejectionLog.Warn().Int(strings.ReplaceAll(h.items, " ", "_"), rejected).Str("reason", reason).Msg(message)
	if reason != "" {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.LastRejection, h.LastRejectionAt = reason, time.Now()
	}
}

func (h *health) distrust() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.contradicted = time.Now()
}

// trusted reports whether the backend can be believed when it calls a request invalid.
func (h *health) trusted() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.contradicted) > distrustTime
}

func (h *health) acceptedSince(moment time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.accepted.Before(moment)
}

func (h *health) succeed(sent time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if sent.After(h.accepted) {
		h.accepted = sent
	}
	if h.loggedKind != "" {
		outage := time.Since(h.FailingSince).Round(time.Millisecond)
		h.log.Info().Stringer("outage", outage).Msg("delivering to the backend again")
	}
	h.FailingSince, h.loggedKind = time.Time{}, ""
}
