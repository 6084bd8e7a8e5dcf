// Package metrics holds the daemon's figures, and presents them to Prometheus.
package metrics

import (
	"time"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// Reason is why a span that was received is not forwarded.
type Reason uint8

// The reasons.
const (
	Spliced Reason = iota
	Pruned
	SampledOut
	Duplicate
	Merged          // into another span: a message, or the second frame of a call
	Rejected        // it could not be repaired, and its sender was told
	BackendRejected // the backend dropped it in a partial success
	BackendRefused  // the backend refused it as invalid or too large, and it is set aside
	Damaged         // its record in the store is damaged
	GivenUp         // by when_full, or with its destination
)

// ReasonNames names the reasons.
var ReasonNames = [...]string{"spliced", "pruned", "sampled_out", "duplicate", "merged", "rejected", "backend_rejected", "backend_refused", "damaged", "given_up"}

// Place is where a span waits.
type Place uint8

// The places, in the order of a span's way.
const (
	Parked     Place = iota // unsampled, in case sampler.keep wants its run
	Assembling              // for other records of its producer
	Holding                 // for the rest of its trace
	Queued                  // for the backend
)

// PlaceNames names the places.
var PlaceNames = [...]string{"parked", "assembling", "holding", "queued"}

// Source is where spans came from.
type Source struct{ Format, Dialect string }

// Rule is what one splice rule has done.
type Rule struct {
	// Text describes the rule. It is empty for a position that a reload left without one.
	Text string
	// Hits counts the spans and message events that it was the first to match, since it was loaded.
	Hits int64
	// Spliced and Pruned count the spans removed by whichever rule had this position.
	Spliced, Pruned int64
}

// OpenRuns describes the runs that have not ended.
type OpenRuns struct {
	Count int64
	// Oldest is the time since the first span of any of them came.
	Oldest time.Duration
	MaxUSD float64
	// MaxRepeats is the most calls of one tool with the same arguments.
	MaxRepeats int64
}

// Snapshot is the daemon's figures at one instant. They balance:
// received + Recovered = Forwarded + all Waiting + all Dropped. From the queue on, those follow the Main delivery.
type Snapshot struct {
	Received map[Source]int64
	// Recovered counts the spans found in the store at start.
	Recovered int64
	Forwarded int64
	Waiting   [len(PlaceNames)]int64
	Dropped   [len(ReasonNames)]int64
	// Abandoned counts the items that deliveries other than Main still had when they were removed.
	Abandoned int64

	Rules []Rule
	// Rejections splits Dropped[Rejected] by kind.
	Rejections map[string]int64
	// RepairedSpans counts spans with any repair; Repairs counts each kind, by span.RepairNames.
	RepairedSpans int64
	Repairs       [len(span.RepairNames)]int64
	// Kept counts spans sent against a rule, by span.Kept.
	Kept     [len(span.KeptNames)]int64
	Recalled int64
	// StrippedKeys lists the keys that lost values for their shape since the configuration was loaded.
	StrippedKeys []content.StrippedKey
	// Refusals counts requests turned away whole, by reason.
	Refusals map[string]int64

	Traces, SpliceBytes, Evictions int64
	OpenRuns                       OpenRuns

	StoreBytes, StoreMaxBytes int64
	StoreDamage               int64

	// Intake is for logs and metrics.
	Intake [span.SignalCount]Intake

	Deliveries []Delivery
	// Main repeats one of Deliveries: the first to take traces, until a reload removes it.
	Main Delivery
}

// TotalReceived adds up Received.
func (s *Snapshot) TotalReceived() (total int64) {
	for _, count := range s.Received {
		total += count
	}
	return total
}

// Unaccounted is 0 when the figures balance.
func (s *Snapshot) Unaccounted() int64 {
	rest := s.TotalReceived() + s.Recovered - s.Forwarded
	for _, count := range append(s.Waiting[:], s.Dropped[:]...) {
		rest -= count
	}
	for i := range s.Intake {
		rest += s.Intake[i].unaccounted()
	}
	for _, d := range s.Deliveries {
		rest += d.Entered - d.Items - int64(d.Receipts.Total())
	}
	return rest
}
