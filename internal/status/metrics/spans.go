package metrics

import (
	"strings"
	"time"

	"tracefixd/semconv"
	"tracefixd/span"
)

// Expect takes a mapped span as it comes, also one that is yet to be mended.
func (u *Usage) Expect(s *span.Span, service string) {
	if s.Type != span.TypeLLM || s.Part != nil && !s.Tokens.Has(span.Input) {
		return
	}
	outline := span.Outline{Start: s.Start, End: s.End, IsLLM: true, Failed: s.Status == span.StatusError}
	r := newRecord(new(labelsOf(s, service)), s.TraceID, &outline, &s.Tokens)
	r.Scope = semconv.ScopeOf(s)
	if s.Part != nil && s.Start == s.End {
		r.Start = 0 // another part has it
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.twins.arrive(&r)
}

// heldSpan is a client's, which names no agent. It waits for a framework's span that may.
type heldSpan struct {
	record
	labels  string
	counted span.Usage
	since   time.Duration
}

// ObserveSpan is Observe, less what another tracer's span has of the call.
func (u *Usage) ObserveSpan(labels, agent string, packed span.Borrowed, counted span.Usage, isUnmeasured bool) {
	outline, details := packed.OutlineAndDetails()
	decoded := readLabels(labels)
	r := newRecord(&decoded, details.TraceID(), &outline, new(details.Tokens()))
	r.IsMeasured = !isUnmeasured && decoded[labelOperation] != ""
	u.mu.Lock()
	defer u.mu.Unlock()
	if r.IsClients && agent == "" && u.twins.partners.hasPartner(r.Service) && len(u.held) < fewCalls {
		u.held = append(u.held, heldSpan{r, strings.Clone(labels), counted, u.now})
		return
	}
	u.observeRecord(labels, agent, &r, &counted)
}

func (u *Usage) observeRecord(labels, agent string, r *record, counted *span.Usage) {
	rest, isMeasured := u.twins.settle(r, *counted)
	u.observe(labels, agent, &rest, time.Duration(r.End-r.Start), !isMeasured)
}

// Age counts the spans that have waited for a batch. One whose twin has come waits for that, up to a hold more. Call it often.
func (u *Usage) Age(now, hold time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.now = now
	u.observeHeld(func(s *heldSpan) bool {
		waited, batch := now-s.since, span.BatchWait(hold)
		return waited < batch || waited <= batch+hold && u.twins.awaitsFramework(&s.record)
	})
}

func (u *Usage) observeHeld(stays func(*heldSpan) bool) {
	staying := u.held[:0]
	for i := range u.held {
		s := &u.held[i]
		if stays(s) {
			staying = append(staying, *s)
		} else {
			u.observeRecord(s.labels, "", &s.record, &s.counted)
		}
	}
	u.held = staying
}
