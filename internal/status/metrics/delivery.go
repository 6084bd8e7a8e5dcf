package metrics

import (
	"iter"
	"time"

	"tracefixd/otlp"
	"tracefixd/semconv"
	"tracefixd/store"
)

// Why a log record or a data point is not queued.
const (
	IntakeRejected = iota
	IntakeNoDestination
	IntakeSampledOut
	IntakeConverted // it went into spans, and no destination takes logs
)

// IntakeReasonNames names those reasons.
var IntakeReasonNames = [...]string{"rejected", "no_destination", "sampled_out", "converted"}

// Intake counts log records or data points on their way to the queue: Received + Recalled = Queued + all Dropped.
type Intake struct {
	// Recalled were dropped as sampled out, and then kept with their run.
	Received, Recalled, Queued int64
	Dropped                    [len(IntakeReasonNames)]int64
}

func (in *Intake) unaccounted() int64 {
	rest := in.Received + in.Recalled - in.Queued
	for _, count := range in.Dropped {
		rest -= count
	}
	return rest
}

// Delivery is the figures of one signal at one destination.
type Delivery struct {
	store.QueueID
	Endpoint string
	Content  semconv.Content
	store.QueueStatus
	otlp.Health
}

// Age returns how long the oldest item has been queued.
func (d *Delivery) Age() time.Duration {
	if d.Oldest.IsZero() {
		return 0
	}
	return max(time.Since(d.Oldest), 0)
}

// Dropped yields how many items have left the queue undelivered, by reason.
func (d *Delivery) Dropped() iter.Seq2[string, int64] {
	r := &d.Receipts
	counts := [...]int{BackendRejected: r.Rejected, BackendRefused: r.Refused, Damaged: r.Unreadable, GivenUp: r.Dropped}
	return func(yield func(string, int64) bool) {
		for reason := BackendRejected; reason <= GivenUp; reason++ {
			if !yield(ReasonNames[reason], int64(counts[reason])) {
				return
			}
		}
	}
}
