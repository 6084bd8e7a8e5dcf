package splice

import (
	"slices"
	"strings"

	"tracefixd/span"
	"tracefixd/span/wire"
)

// A complete tree lists its ids, and then refers to nodes by position. A list of
// changes refers to them by id, so that it still makes sense if an earlier one is lost.

func (s *Splicer) appendTree(b []byte, t *trace, complete bool) []byte {
	l := &t.ledger
	b = wire.AppendFixed64(wire.AppendBools(b, t.hasTop, t.lossy, l.hasCarrier, t.hasRemoteParent), t.latest)
	if complete {
		l.journaled = 0
		b = wire.AppendUint(b, len(t.nodes))
		for n := range t.nodes {
			b = append(b, t.nodes[n].id[:]...)
		}
		for n := range t.nodes {
			b = s.appendNode(b, &t.tree, ref(n), true)
		}
	} else {
		b = wire.AppendUint(b, len(t.changed))
		for _, n := range t.changed {
			b = s.appendNode(t.appendRef(b, n, false), &t.tree, n, false)
		}
	}
	b = wire.AppendUint(b, len(l.entries)-l.journaled)
	for i := l.journaled; i < len(l.entries); i++ {
		e := &l.entries[i]
		b = wire.AppendUint(wire.AppendUint(t.appendRef(b, e.node, complete), t.latest-e.end), e.end-e.start)
		b = e.Append(b)
	}
	t.changed, l.journaled = t.changed[:0], len(l.entries)
	return b
}

func (t *tree) appendRef(b []byte, n ref, complete bool) []byte {
	if complete {
		return wire.AppendUint(b, int(n))
	}
	return append(b, t.nodes[n].id[:]...)
}

func (s *Splicer) appendNode(b []byte, t *tree, n ref, complete bool) []byte {
	nd := &t.nodes[n]
	nd.dirty = false
	hasParent := nd.parent != none
	hasHeir := !hasParent && nd.up != none
	b = wire.AppendBools(b, nd.state&1 != 0, nd.state&2 != 0, nd.pinned, nd.awaited, hasParent, hasHeir, nd.prune != 0, n == t.root)
	if nd.state != missing {
		b = wire.AppendFixed32(b, nd.stamp)
	}
	if hasParent {
		b = t.appendRef(b, nd.parent, complete)
	} else if hasHeir {
		b = t.appendRef(b, nd.up, complete)
	}
	if nd.prune != 0 {
		b = wire.AppendUint(b, nd.prune)
	}
	h := nd.held
	if h == nil {
		return b
	}
	edit := span.Edit{Kept: h.protected, Repairs: h.repairs, Adopted: h.adopted}
	plain := edit.Kept == span.NotKept && edit.Repairs == 0 && edit.Adopted == nil && h.inherited == nil
	b = wire.AppendBools(wire.AppendUint(append(b, byte(h.Verdict.Action)), h.Verdict.Rule), plain)
	if !plain {
		if h.inherited != nil {
			edit.Inherited = *h.inherited
		}
		b = edit.Append(b)
	}
	return s.packs.Append(b, h.Packed)
}

// readTree applies what appendTree wrote.
func (s *Splicer) readTree(t *trace, r *wire.Reader, complete bool, packs *span.PackReader, now int64) {
	var lossy, settled bool
	r.Bools(&t.hasTop, &lossy, &t.ledger.hasCarrier, &t.hasRemoteParent)
	t.lossy, t.latest = t.lossy || lossy, r.Fixed64()
	count := r.Count()
	for complete && len(t.nodes) < count && r.More() {
		t.readRef(r, false)
	}
	for i := 0; i < count && r.More(); i++ {
		n := ref(i)
		if !complete {
			n = t.readRef(r, false)
		}
		if h := t.nodes[n].held; h != nil {
			s.memory.release(h)
			h.node, t.nodes[n].held, settled = none, nil, true
		}
		if t.readNode(r, n, complete) == waiting {
			s.keepWaiting(t, readHeld(r, packs, n, now))
		}
	}
	if settled {
		t.waiting = slices.DeleteFunc(t.waiting, func(h *held) bool { return h.node == none })
		if len(t.waiting) == 0 {
			s.timers.stop(t)
		}
	}
	for range r.Count() {
		e := entry{node: t.readRef(r, complete), end: t.latest - r.Uint()}
		e.start = e.end - r.Uint()
		e.Read(r)
		t.ledger.add(e)
	}
	for _, n := range t.changed {
		t.nodes[n].dirty = false
	}
	t.changed, t.ledger.journaled = t.changed[:0], len(t.ledger.entries)
}

func (t *tree) readRef(r *wire.Reader, complete bool) ref {
	if complete {
		return ref(r.Below(len(t.nodes)))
	}
	var id span.ID
	r.Fill(id[:])
	return t.find(id)
}

func (t *tree) readNode(r *wire.Reader, n ref, complete bool) state {
	var low, high, pinned, awaited, hasParent, hasHeir, prunes, isRoot bool
	r.Bools(&low, &high, &pinned, &awaited, &hasParent, &hasHeir, &prunes, &isRoot)
	read := missing
	if low {
		read |= 1
	}
	if high {
		read |= 2
	}
	if read != missing {
		t.nodes[n].stamp = r.Fixed32()
	}
	if hasParent {
		t.link(n, t.readRef(r, complete))
	} else if hasHeir {
		heir := t.readRef(r, complete)
		t.nodes[n].up = heir
	}
	if prunes {
		t.nodes[n].prune = uint16(r.Uint())
	}
	if isRoot {
		t.root = n
	}
	if read == removed && t.nodes[n].state != removed {
		t.removed++
	}
	t.setAwaited(n, awaited)
	t.nodes[n].state, t.nodes[n].pinned = read, pinned
	return read
}

func readHeld(r *wire.Reader, packs *span.PackReader, n ref, now int64) *held {
	verdict := Verdict{Action(r.Below(int(Prune) + 1)), uint16(r.Uint())}
	var plain bool
	var edit span.Edit
	if r.Bools(&plain); !plain {
		edit.Read(r)
	}
	packed := packs.Read(r).Own()
	var s span.Span
	if s.Decode(packed.Body) != nil {
		r.Fail()
	}
	h := &held{Arrival: Describe(&s), node: n, arrived: now, protected: edit.Kept, repairs: edit.Repairs}
	h.Verdict, h.Packed = verdict, packed
	if edit.Inherited.Reported != 0 {
		h.inherited = &edit.Inherited
	}
	for _, body := range edit.Adopted {
		h.adopted = append(h.adopted, strings.Clone(body))
	}
	return h
}
