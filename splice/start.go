package splice

import (
	"encoding/binary"
	"time"

	"tracefixd/span"
)

// Some processors send a span at its start, and again at its end.
// The start stays out of the tree, and waits to be replaced.

// LongHold is how long a span waits for something that may come a whole run later.
func (c *Config) LongHold() time.Duration { return 12 * c.Hold }

// putOff returns an arrival that makes a span wait for LongHold.
func (c *Config) putOff(arrived time.Duration) time.Duration { return arrived + c.LongHold() - c.Hold }

func isStart(o *span.Outline) bool {
	return o.Repairs&span.RepairUnended != 0 && o.Role == span.RoleUnknown
}

// addStartOrEnd takes a span's start, or the end of a span whose start waits. It reports false for any other span.
func (s *Splicer) addStartOrEnd(t *Trace, n ref, a *Arrival, o *span.Outline, arrived time.Duration) bool {
	nd := &t.nodes[n]
	other := nd.waiting
	isSameSpan := other != nil && other.Start == o.Start
	switch {
	case a.HasWaited && nd.state == missing && other == nil:
		return false
	case isStart(o) && nd.state == missing && other == nil:
		t.setAwaited(n, true)
		t.change(n).waiting = newWaitingSpan(a, o, n, s.config.putOff(arrived))
		t.addWaiting(nd.waiting)
		t.progress.HasAI = t.progress.HasAI || isAI(o)
	case isStart(o), isSameSpan && o.End == o.Start && !isStart(&other.Outline):
		s.reportDuplicate(a.Span)
	case other != nil && nd.state == missing, isSameSpan && other.End == other.Start && !other.isEntered:
		s.reportDuplicate(other.packed)
		end := newWaitingSpan(a, o, n, arrived)
		end.treeRepairs = other.treeRepairs
		t.replaceWaiting(other, end)
		s.placeStart(t, other)
	default:
		return false
	}
	return true
}

// placeStart puts a span that began as a start into the tree: it has ended, or waits no longer.
func (s *Splicer) placeStart(t *Trace, w *waitingSpan) {
	nd := t.change(w.node)
	nd.stamp, nd.prune = stampOf(w.Start, w.End), w.verdict.pruneRule()
	if nd.state == missing {
		t.setAwaited(w.node, false)
		w.treeRepairs = s.place(t, w.node, &w.Outline, w.verdict)
	} else {
		t.mark(w.node, &w.Outline) // its start had a length of 0, and was taken for a span
	}
	_, details := w.packed.OutlineAndDetails()
	t.progress.takeOff(w.expected)
	w.expected = t.noteArrival(w.node, &w.Outline, &details)
}

// startMarks returns the marks of a span's start, if that has left and the span has gone under it.
func (t *tree) startMarks(n ref, o *span.Outline) marks {
	if parent := t.nodes[n].parent; parent != none && t.nodes[parent].id == o.ID {
		return t.nodes[parent].marks
	}
	return 0
}

// describeMeasure tells how the metrics are to take a span that goes.
func (s *Splicer) describeMeasure(t *Trace, w *waitingSpan, o *Outcome) {
	o.IsUnmeasured = w.isTwin() || w.isRepeat || w.onlyWraps || w.isDemoted && !w.isAnswer()
	isEarly, parent := t.lacksClientInside(w), t.nodes[w.node].parent
	if w.labels != "" && !o.IsUnmeasured && (isEarly || w.End == w.Start) {
		t.addMarks(w.node, isMeteredStart)
	}
	switch idKey := binary.LittleEndian.Uint64(w.ID[:]); {
	case w.isAnswer():
		o.Key = w.answers
	case w.isCutOffRequest, w.wrapsAnswer:
		o.Key, o.IsCutOff = w.toolName(), w.isCutOffRequest
	case s.IsStopping && (isEarly || isStart(&w.Outline)) && !o.IsUnmeasured:
		o.Key, o.IsCutOff = idKey, true
	case t.startMarks(w.node, &w.Outline)&isMeteredStart != 0:
		o.Key = idKey
	case parent != none && t.nodes[parent].marks&(isCall|isMeteredStart) == isCall|isMeteredStart && w.packed.Tokens().IsExact:
		o.Key = binary.LittleEndian.Uint64(w.Parent[:])
	}
}
