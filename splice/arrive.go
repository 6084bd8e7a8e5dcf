package splice

import (
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
)

// Add takes a span that has been waiting since arrived. It copies what it keeps of a.Packed.Body.
func (s *Splicer) Add(a *Arrival, arrived time.Time) {
	t := s.open(a.TraceID)
	if !t.touched {
		t.touched = true
		s.touched = append(s.touched, t)
	}
	n, repairs, isNew := t.place(a)
	if !isNew {
		s.settle(s.report(a, Duplicate, 0))
		return
	}
	t.latest = max(t.latest, a.End)
	repairs |= t.attach(n, a.Parent, a.ParentElsewhere && !s.waitForRemote)
	t.hasRemoteParent = t.hasRemoteParent || a.ParentElsewhere && !s.waitForRemote
	t.ledger.notice(a.Tokens)

	nd := t.change(n)
	if a.Verdict.Action == Prune {
		nd.prune = a.Verdict.Rule
	}
	protected := s.protection(t, a)
	// Most removed spans have nothing that another span could come to need, and go at once.
	if a.Verdict.Action.Removes() && protected == span.NotKept && !nd.pinned && nd.parent != none && a.Tokens == nil && !a.HasMessages {
		nd.state = removed
		t.removed++
		outcome := s.report(a, removal(a.Verdict.Action), a.Verdict.Rule)
		outcome.Edit.Repairs = repairs
		s.settle(outcome)
		return
	}
	h := s.spareHeld.take()
	*h = held{Arrival: *a, node: n, arrived: arrived.UnixNano(), protected: protected, repairs: repairs}
	h.Packed = a.Packed.Own()
	s.keepWaiting(t, h)
}

func removal(action Action) Fate {
	if action == Splice {
		return Spliced
	}
	return Pruned
}

// place finds the node for a span. The same id with the same times is a
// duplicate; with other times it is another span, which gets an id of its own.
func (t *tree) place(a *Arrival) (n ref, repairs span.Repairs, isNew bool) {
	var key [24]byte
	binary.LittleEndian.PutUint64(key[8:], a.Start)
	binary.LittleEndian.PutUint64(key[16:], a.End)
	stamp := uint32(xxhash.Sum64(key[8:]))
	for id := a.ID; ; repairs = span.RepairSharedID {
		n = t.find(id)
		if nd := &t.nodes[n]; nd.state == missing {
			nd.stamp = stamp
			t.setAwaited(n, false)
			return n, repairs, true
		} else if nd.stamp == stamp {
			return n, 0, false
		}
		copy(key[:], id[:])
		binary.BigEndian.PutUint64(id[:], xxhash.Sum64(key[:])|1)
	}
}

// attach links n to its parent, unless that would close a loop.
func (t *tree) attach(n ref, parentID span.ID, elsewhere bool) span.Repairs {
	if parentID.IsZero() {
		t.hasTop = true
		if t.root == none || t.nodes[t.root].held.isCut() {
			t.root = n
		}
		return 0
	}
	parent := t.find(parentID)
	if t.highest(parent) == n {
		t.hasTop = true
		if t.root == none {
			t.root = n
		}
		return span.RepairLoop
	}
	t.link(n, parent)
	if elsewhere {
		t.hasTop = true
	} else if t.nodes[parent].state == missing {
		t.setAwaited(parent, true)
	}
	return 0
}

func (h *held) isCut() bool { return h != nil && h.repairs&span.RepairLoop != 0 }

// protection says why a span may have been pinned without the Splicer knowing it any more.
func (s *Splicer) protection(t *trace, a *Arrival) span.Kept {
	switch {
	case a.End-a.Start >= uint64(s.remember/2):
		return span.KeptLongLived
	case t.lossy || s.memory.saturated || a.Start <= s.blindBefore:
		return span.KeptMemory
	}
	return span.NotKept
}

func (s *Splicer) keepWaiting(t *trace, h *held) {
	nd := &t.nodes[h.node]
	nd.state, nd.held = waiting, h
	t.waiting = append(t.waiting, h)
	s.memory.hold(h)
	if t.timer < 0 || h.arrived < t.oldest {
		s.timers.set(t, h.arrived)
	}
}
