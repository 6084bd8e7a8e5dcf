package splice

import (
	"time"

	"tracefixd/span"
)

// A provider's client may start a trace of its own for a call that a framework's trace has too: see usage.Recent.
// The client's span ends first, so the framework's can be in the sender's next batch.

// clientRoot returns the root of a whole trace if it is a client's span that waits, and otherwise nil.
func (t *Trace) clientRoot() *waitingSpan {
	if !t.hasRoot || !t.IsWhole() {
		return nil
	}
	root := t.waitingAt(t.root)
	if root == nil || !root.Tentative || !root.packed.Tokens().IsExact {
		return nil
	}
	return root
}

// twinDue returns when a client's root has waited long enough for its twin.
func (c *Config) twinDue(root *waitingSpan) time.Duration {
	return root.arrived + span.BatchWait(c.Hold)
}

// awaitsTwin reports whether t is a client's own trace, and no other trace is yet known to have its call.
func (s *Splicer) awaitsTwin(t *Trace) bool {
	root := t.clientRoot()
	return root != nil && !s.hasTwinElsewhere(root)
}

func (s *Splicer) hasTwinElsewhere(w *waitingSpan) bool {
	return w.Parent.IsZero() && s.Recent.HasTwinOf(w.Start, w.End, new(w.packed.Tokens()))
}
