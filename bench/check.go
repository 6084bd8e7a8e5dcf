package main

import (
	"errors"
	"fmt"
	"math"

	"tracefixd/bench/workload"
)

// checkDelivery finds what either program must get right for its cost to mean anything.
func (l load) checkDelivery(f workload.Findings) error {
	if l.idle() {
		return nil
	}
	return errors.Join(
		l.checkShare(f),
		demand(f.Missing == 0, "%d spans are missing from runs that arrived", f.Missing),
		demand(f.Unwanted == 0, "%d spans arrived that the rule removes, or that were never sent", f.Unwanted),
		demand(f.Tokens == f.ExpectedTokens, "input tokens sum to %d, not %d", f.Tokens, f.ExpectedTokens),
		demand(f.Content == (l.content != ""), "content arrived: %t, under the policy %q", f.Content, l.content),
		demand(!l.keepErrors || f.MissingFailedRuns == 0, "%d failed runs were not kept", f.MissingFailedRuns),
	)
}

// checkPromises adds what only tracefixd promises.
func (l load) checkPromises(f workload.Findings) error {
	return errors.Join(
		l.checkDelivery(f),
		demand(f.Orphans == 0, "%d spans have the wrong parent", f.Orphans),
		demand(f.Duplicates == 0, "%d spans arrived twice", f.Duplicates),
	)
}

func (l load) checkShare(f workload.Findings) error {
	if !l.sampled() {
		return demand(f.Runs == f.AllRuns, "%d of %d runs arrived", f.Runs, f.AllRuns)
	}
	want := float64(f.AllRuns*l.percent) / 100
	slack := 5 * math.Sqrt(want) // standard deviations
	most := want + slack
	if l.keepErrors {
		most += 0.02 * float64(f.AllRuns) // a little under 2% of runs fail
	}
	return demand(float64(f.Runs) >= want-slack && float64(f.Runs) <= most,
		"%d of %d runs arrived, not about %d%%", f.Runs, f.AllRuns, l.percent)
}

func demand(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
