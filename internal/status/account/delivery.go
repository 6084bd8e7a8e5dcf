package account

import (
	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
	"tracefixd/store"
)

// A span is delivered once its destination's cursor has passed it, unless a loss names it or a gap covers it.
// Those two go into both rings of entries, after the spans that they are about, and so are never forgotten first.

// The fields of a loss, and of a gap.
const (
	lossDestination = iota + 1
	lossSpan
	lossRejected
	lossRefused
	lossForwarded
	gapFrom
	gapTo
	gapCause
)

type lossKey struct {
	destination string
	id          span.ID
}

// NoteLoss takes a request of spans that a destination has refused, or of which it has rejected some.
func (h *History) NoteLoss(destination string, receipt otlp.Receipt, request []byte) {
	const resources, scopes, spans, traceIDField, spanIDField = 1, 2, 2, 1, 2
	var entries []Entry
	for resource := range records(view.String(request), resources) {
		for scope := range records(resource, scopes) {
			for s := range records(scope, spans) {
				var e Entry
				b, start := tagged.Begin(nil, eventLoss)
				for id := range records(s, traceIDField) {
					copy(e.ID[:], id)
				}
				for id := range records(s, spanIDField) {
					b = tagged.Text(b, lossSpan, id)
				}
				b = tagged.Text(b, lossDestination, destination)
				b = tagged.Uint(b, lossRejected, receipt.Rejected)
				b = tagged.Uint(b, lossRefused, receipt.Refused)
				b = tagged.Uint(b, lossForwarded, receipt.Forwarded)
				e.Events = tagged.End(b, start)
				entries = append(entries, e)
			}
		}
	}
	h.writeToBoth(entries...)
}

// NoteGap takes a part of the journal that a queue has passed over. It is about every trace.
func (h *History) NoteGap(gap store.Gap) {
	if gap.Signal != span.Traces {
		return
	}
	b, start := tagged.Begin(nil, eventGap)
	b = tagged.Text(b, lossDestination, gap.Destination)
	b = tagged.Uint(b, gapFrom, gap.From)
	b = tagged.Uint(b, gapTo, gap.To)
	b = tagged.Uint(b, gapCause, gap.Cause)
	h.writeToBoth(Entry{Events: tagged.End(b, start)})
}

// NoteStart takes where the journal ends at a start. What was queued beyond that before is lost:
// a crash came before its sync, or the files were emptied.
func (h *History) NoteStart(journalEnd uint64) {
	h.writeToBoth(Entry{Events: tagged.ExplicitUint(nil, eventJournalEnd, journalEnd)})
}

func (t *Trace) cutOffAt(journalEnd uint64) {
	for _, s := range t.Spans {
		s.isCutOff = s.isCutOff || s.Position > journalEnd
	}
}

func (h *History) writeToBoth(entries ...Entry) {
	for _, ring := range [...]*store.Ring{h.other, h.spans} {
		for i := range entries {
			ring.Append(entries[i].append)
		}
	}
}

func (t *Trace) readLoss(event string) {
	var key lossKey
	var receipt otlp.Receipt
	for r := tagged.Read(event); r.Next(); {
		switch r.Number() {
		case lossDestination:
			key.destination = r.Text()
		case lossSpan:
			copy(key.id[:], r.Text())
		case lossRejected:
			receipt.Rejected = int(r.Uint())
		case lossRefused:
			receipt.Refused = int(r.Uint())
		case lossForwarded:
			receipt.Forwarded = int(r.Uint())
		}
	}
	if t.losses == nil {
		t.losses = map[lossKey]otlp.Receipt{}
	}
	t.losses[key] = receipt
}

func readGap(event string) (gap store.Gap) {
	for r := tagged.Read(event); r.Next(); {
		switch r.Number() {
		case lossDestination:
			gap.Destination = r.Text()
		case gapFrom:
			gap.From = r.Uint()
		case gapTo:
			gap.To = r.Uint()
		case gapCause:
			gap.Cause = store.GapCause(r.Uint())
		}
	}
	return gap
}

// Delivery is what became of a sent span at one destination.
type Delivery uint8

// The deliveries.
const (
	Delivered Delivery = iota
	Queued
	// MaybeRejected is for a span in a batch of which the backend dropped some, without saying which.
	MaybeRejected
	BackendRejected
	Refused
	GivenUp
	Damaged
	BeforeDestination
	DeliveryCount
)

var gapDeliveries = [...]Delivery{store.GapGivenUp: GivenUp, store.GapDamaged: Damaged, store.GapBeforeQueue: BeforeDestination}

// DeliveryOf returns what became of a sent span at a destination whose cursor is given.
// Read that before the trace, since a loss is noted before the cursor passes it.
func (t *Trace) DeliveryOf(s *Span, destination string, cursor uint64) Delivery {
	receipt := t.losses[lossKey{destination, s.SentID}]
	switch {
	case receipt.Refused > 0:
		return Refused
	case receipt.Rejected > 0 && receipt.Forwarded > 0:
		return MaybeRejected
	case receipt.Rejected > 0:
		return BackendRejected
	case s.isCutOff:
		return Damaged
	case s.Position > cursor:
		return Queued
	}
	for _, gap := range t.gaps {
		if gap.Destination == destination && gap.From < s.Position && s.Position <= gap.To {
			return gapDeliveries[gap.Cause]
		}
	}
	return Delivered
}
