package assemble

import (
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Handoff is the spans and memos that a Mender has made for other traces.
//
// They stay in their Run, and so are stored with the change that made them, until the caller has given
// them to those traces and calls Finish. After a crash they are given again, as a sender would.
type Handoff struct {
	Mender string
	Items  []span.Packed
	last   uint64 // the serial of the last item
}

func (r *Run) addHandoff(mender string, mended *span.Mended, now time.Duration) {
	if len(mended.Made)+len(mended.Packed)+len(mended.Forwarded) == 0 {
		return
	}
	g := r.group(groupKey{mender: mender, isHandoff: true})
	var made decode.MendedSink
	for _, s := range mended.Made {
		made.Span(0, s)
	}
	for _, s := range append(made.Packed, mended.Packed...) {
		r.insert(g, s, now)
	}
	for _, m := range mended.Forwarded {
		r.insert(g, m.Pack(), now)
	}
}

// HasHandoff reports whether any Handoff is unfinished.
func (r *Run) HasHandoff() bool { return r.handoffs > 0 }

// Handoff returns an unfinished one, of which there must be one.
func (r *Run) Handoff() (h Handoff) {
	for _, g := range r.groups {
		if !g.isHandoff {
			continue
		}
		h.Mender = g.mender
		for _, it := range g.items {
			h.Items, h.last = append(h.Items, it.packed), it.serial
		}
		break
	}
	return h
}

// Finish lets go of a handoff's items.
func (r *Run) Finish(h *Handoff) {
	g := r.group(groupKey{mender: h.Mender, isHandoff: true})
	for _, it := range g.items {
		if it.serial <= h.last {
			r.drop(g, it)
		}
	}
	r.sweep(g)
}
