package pipeline

import (
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/decode"
)

// guard runs a stage on the trace at hand. If a bug makes it panic, what waits in the trace is sent as it came.
// If even that fails, the trace is given up. Either way the transaction commits, so no other trace loses anything.
func (w *worker) guard(stage func()) {
	if w.Survives(stage) {
		return
	}
	if w.Survives(w.sampled.bypass) && w.Survives(w.unsampled.bypass) {
		return
	}
	if lost := w.trace.sampled; lost != nil {
		w.delta.drop(metrics.Assembling, metrics.Damaged, int64(lost.parts.Waiting()))
		w.delta.drop(metrics.Holding, metrics.Damaged, int64(lost.tree.Waiting()))
	}
	*w.trace = trace{pipeline: w.Pipeline}
	w.entry.Rewrite()
}

// Survives reports false, and logs the bug, if f panics.
func (w *worker) Survives(f func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			decode.LogPanic(w.noisyLog.Error(), cause).Stringer("trace", w.id).
				Msg("a run met a bug in tracefixd, and its spans are sent without being mended")
		}
	}()
	f()
	return true
}
