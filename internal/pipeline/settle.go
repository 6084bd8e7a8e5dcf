package pipeline

import (
	"cmp"
	"time"
)

// A sender that exports each span as it ends has several requests under way, and a top may overtake its last
// children. So a trace that comes in small pieces settles: it leaves a moment after it looks whole, with all in its totals.

// smallRequest is fewer items than the batches of a busy SDK have, which sends one after the other.
const smallRequest = 32

// mostSettles bounds the wait of a trace that keeps getting spans, in multiples of Options.Settle.
const mostSettles = 10

// noteRequest must be called before the trace is given its spans of a request. isAlone says that it gets only one.
func (t *trace) noteRequest(isAlone, isSmall bool, now time.Duration) {
	tree := &t.ensure(&t.sampled).tree
	hasLeft := tree.IsWhole() && tree.Waiting() == 0
	isPiece := isAlone || tree.Spans() > 0
	settle := t.pipeline.options.Settle
	switch {
	case tree.Waiting() == 0:
		t.wholeSince = 0
	case tree.IsWhole():
		t.wholeSince = cmp.Or(t.wholeSince, now)
	}
	hasWaitedEnough := t.wholeSince != 0 && now-t.wholeSince >= mostSettles*settle
	t.isSettling = settle > 0 && isSmall && isPiece && !hasLeft && !hasWaitedEnough
}

// settledAt returns when a settling trace may leave. After a restart, senders get the time anew.
func (t *trace) settledAt() time.Duration {
	return max(t.active, t.pipeline.restart) + t.pipeline.options.Settle
}
