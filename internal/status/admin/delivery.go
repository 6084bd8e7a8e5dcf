package admin

import (
	"slices"
	"strconv"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/internal/status/report"
	"tracefixd/span"
)

var deliveryNotes = [account.DeliveryCount]report.Note{
	account.Delivered:         {Label: "delivered"},
	account.Queued:            {Tone: report.Warning, Label: "queued", Detail: "on disk"},
	account.MaybeRejected:     {Tone: report.Warning, Label: "maybe rejected", Detail: "in a batch of which it rejected some, without saying which"},
	account.BackendRejected:   {Tone: report.Failure, Label: "rejected by the backend", Detail: "with the whole batch"},
	account.Refused:           {Tone: report.Failure, Label: "refused", Detail: "and not tried again"},
	account.GivenUp:           {Tone: report.Failure, Label: "given up", Detail: "for room in the store"},
	account.Damaged:           {Tone: report.Failure, Label: "damaged", Detail: "in the store"},
	account.BeforeDestination: {Tone: report.Removed, Label: "not queued", Detail: "from before this destination was added"},
}

// deliveries tells what became of a trace's sent spans at each destination that takes traces.
type deliveries struct {
	trace        *account.Trace
	destinations []metrics.Delivery
}

func deliveriesOf(t *account.Trace, snapshot *metrics.Snapshot) deliveries {
	isOther := func(d metrics.Delivery) bool { return d.Signal != span.Traces }
	return deliveries{t, slices.DeleteFunc(slices.Clone(snapshot.Deliveries), isOther)}
}

// marks has a note for each destination that does not have the span for sure.
func (all deliveries) marks(s *account.Span) (notes []report.Note) {
	for _, d := range all.destinations {
		delivery := all.trace.DeliveryOf(s, d.Destination, d.Delivered)
		note := deliveryNotes[delivery]
		note.Detail = ""
		if len(all.destinations) > 1 {
			note.Detail = report.Escape(d.Destination)
		}
		if delivery != account.Delivered {
			notes = append(notes, note)
		}
	}
	return notes
}

// deliverySummary counts a trace's spans by what became of them at one destination.
type deliverySummary struct {
	Destination string
	Notes       []report.Note
}

func (all deliveries) summaries(sent []report.Row) (summaries []deliverySummary) {
	for _, d := range all.destinations {
		var counts [account.DeliveryCount]int
		for _, row := range sent {
			counts[all.trace.DeliveryOf(row.Span, d.Destination, d.Delivered)]++
		}
		summary := deliverySummary{Destination: d.Destination}
		for delivery, count := range counts {
			note := deliveryNotes[delivery]
			note.Label = strconv.Itoa(count) + " " + note.Label
			if account.Delivery(delivery) == account.Queued && !d.FailingSince.IsZero() {
				note.Detail += ", and exports are failing"
			}
			if count > 0 {
				summary.Notes = append(summary.Notes, note)
			}
		}
		summaries = append(summaries, summary)
	}
	return summaries
}
