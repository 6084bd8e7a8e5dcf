package span

import (
	"iter"
	"math/bits"
)

// Repairs is the set of things that had to be mended in a span.
type Repairs uint32

// The repairs. The bits are stored on disk, so new ones go last.
const (
	RepairID            Repairs = 1 << iota // an id was respelled, padded or derived
	RepairTime                              // a time had another unit or spelling, or was missing
	RepairEndTime                           // the end came before the start
	RepairEnum                              // kind or status was misspelled or out of range
	RepairKeys                              // attribute keys were repeated or empty, or field names outdated
	RepairValue                             // a value had another shape or type
	RepairText                              // text was not valid UTF-8
	RepairName                              // the span or an event had no name
	RepairLink                              // a link without usable ids was dropped
	RepairParent                            // the producer's parent was wrong or missing
	RepairStitched                          // the span was moved into its run's trace
	RepairSharedID                          // another span had the same id
	RepairLoop                              // the parent link closed a loop
	RepairHiddenFailure                     // a failure was reported under status OK
	RepairUnended                           // there was no end time
	RepairControlFlow                       // an exception that only steers the run was reported as a failure
)

// RepairNames names the repairs by bit position.
var RepairNames = [...]string{
	"id", "time", "end_time", "enum", "keys", "value", "utf8", "name", "link",
	"parent", "stitched", "shared_id", "loop", "hidden_failure", "unended", "control_flow",
}

// Positions yields the index in RepairNames of each repair in r.
func (r Repairs) Positions() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint32(r) & (1<<len(RepairNames) - 1); rest != 0; rest &= rest - 1 {
			if !yield(bits.TrailingZeros32(rest)) {
				return
			}
		}
	}
}

// Names lists the repairs in r.
func (r Repairs) Names() (names []string) {
	for at := range r.Positions() {
		names = append(names, RepairNames[at])
	}
	return names
}
