package assemble

import (
	"time"

	"tracefixd/span"
	"tracefixd/span/tagged"
)

// The fields of a Run, or of its changes.
const (
	runGroup  = 1
	runSerial = 2
)

// The fields of a group. Its key comes first, and each item follows its serial and arrival.
const (
	groupMender    = 1
	groupID        = 2
	groupIsHandoff = 3
	groupActive    = 4
	groupDropped   = 5
	groupSerial    = 6
	groupArrived   = 7
	groupItem      = 8
	groupTriggered = 9 // by a request that is not yet all in
)

// HasChanges reports whether anything has changed since the last Append.
func (r *Run) HasChanges() bool { return len(r.unsaved) > 0 }

// Append encodes the whole run, or else what has changed since the last call.
func (r *Run) Append(b []byte, snapshot bool, share span.Share) []byte {
	if snapshot {
		for _, g := range r.groups {
			r.noteChange(g)
		}
	}
	start := len(b)
	for _, g := range r.unsaved {
		if len(g.items) > 0 || len(g.dropped) > 0 && !snapshot {
			b = g.append(b, snapshot, share)
		}
		g.dropped, g.isUnsaved = nil, false
	}
	r.unsaved = nil
	if len(b) == start {
		return b
	}
	return tagged.Uint(b, runSerial, r.serial)
}

func (g *group) append(b []byte, snapshot bool, share span.Share) []byte {
	b, start := tagged.Begin(b, runGroup)
	b = tagged.Text(b, groupMender, g.mender)
	b = span.AppendID(b, groupID, g.id)
	b = tagged.Flag(b, groupIsHandoff, g.isHandoff)
	b = tagged.ExplicitUint(b, groupActive, g.active)
	b = tagged.Flag(b, groupTriggered, g.isTriggered)
	if !snapshot {
		for _, serial := range g.dropped {
			b = tagged.Uint(b, groupDropped, serial)
		}
	}
	first := len(g.items)
	for first > 0 && (snapshot || !g.items[first-1].isSaved) {
		first--
	}
	for _, it := range g.items[first:] {
		b = tagged.Uint(b, groupSerial, it.serial)
		b = tagged.ExplicitUint(b, groupArrived, it.arrived)
		b = it.packed.Append(b, groupItem, share)
		it.isSaved = true
	}
	return tagged.End(b, start)
}

// Apply adds what Append wrote. Items that arrived before restart start their wait anew at that time.
func (r *Run) Apply(message string, resolve span.Resolve, restart time.Duration) {
	for fields := tagged.Read(message); fields.Next(); {
		switch fields.Number() {
		case runGroup:
			r.applyGroup(fields.Text(), resolve, restart)
		case runSerial:
			r.serial = fields.Uint()
		}
	}
	for _, g := range r.unsaved {
		g.dropped, g.isUnsaved = nil, false
	}
	r.unsaved = nil
}

func (r *Run) applyGroup(message string, resolve span.Resolve, restart time.Duration) {
	var key groupKey
	var g *group
	var arrived time.Duration
	dropped := map[uint64]bool{}
	for fields := tagged.Read(message); fields.Next(); {
		switch fields.Number() {
		case groupMender:
			key.mender = fields.Text()
		case groupID:
			key.id = span.ReadID(fields)
		case groupIsHandoff:
			key.isHandoff = true
		case groupActive:
			g = r.group(key)
			g.active = max(time.Duration(fields.Uint()), restart)
			g.isTriggered = false
		case groupTriggered:
			r.trigger(g)
		case groupDropped:
			dropped[fields.Uint()] = true
		case groupSerial:
			r.serial = fields.Uint() - 1
		case groupArrived:
			arrived = max(time.Duration(fields.Uint()), restart)
		case groupItem:
			r.insert(g, span.ReadPacked(fields.Text(), resolve), arrived).isSaved = true
		}
	}
	if len(dropped) == 0 {
		return
	}
	for _, it := range g.items {
		if dropped[it.serial] {
			r.drop(g, it)
		}
	}
	r.sweep(g)
}
