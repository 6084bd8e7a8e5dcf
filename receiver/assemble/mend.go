package assemble

import (
	"slices"
	"time"

	"tracefixd/span"
)

// given is a group's items as its Mender sees them. Its memory serves the next group too.
type given struct {
	parts []*span.Span
	memos []*span.Memo
	// traceID is that of the items as they came.
	traceID span.TraceID
	// all is in the group's order, and byValue finds one by its *span.Span or *span.Memo.
	all     []givenItem
	byValue map[any]*givenItem

	unpacker span.Unpacker
	// spans are what parts have pointed to, with the room for their attributes.
	spans []*span.Span
	uses  int
}

type givenItem struct {
	*item
	isDue, stays bool
}

// mend runs the group's Mender, and acts on what it returns. Without one, or if it panics, the parts go as they came.
func (a *Assembler) mend(r *Run, g *group, now time.Duration, isDue func(*group, *item) bool) {
	defer r.sweep(g)
	items, mender := &a.given, a.config.Menders[g.mender]
	defer items.release()
	items.unpack(g, isDue)
	var mended span.Mended
	if mender == nil || !a.output.Survives(func() { mended = mender(items.parts, items.memos) }) {
		*items = given{} // it may have changed anything
		items.unpack(g, isDue)
		mended = span.Mended{Ready: items.parts}
	}

	ready := slices.Clip(mended.Ready)
	for _, s := range mended.Waiting {
		if it := items.byValue[s]; it != nil && !it.isDue {
			it.stays = true
		} else {
			ready = append(ready, s)
		}
	}
	for _, m := range mended.Memos {
		if it := items.byValue[m]; it != nil {
			it.stays = !it.isDue
			continue
		}
		m.TraceID, m.Provisional = items.traceID, span.Borrowed(g.items[0].packed).Part().Provisional
		m.Mender, m.Group = g.mender, g.id
		r.insert(g, m.Pack(), now)
	}
	r.addHandoff(g.mender, &mended, now)
	if mended.Rejected > 0 {
		a.output.Rejected(g.mender, mended.Rejected)
	}

	for _, s := range ready {
		if it := items.byValue[s]; it != nil && it.isSpan && !it.isDropped {
			r.drop(g, it.item)
			s.Part = nil
			a.output.Mended(a.asItCame(it.item, items.traceID), s, it.arrived)
		}
	}
	for _, it := range items.all {
		if it.stays || it.isDropped {
			continue
		}
		r.drop(g, it.item)
		if it.isSpan {
			a.output.Merged(a.asItCame(it.item, items.traceID))
		}
	}
}

// asItCame returns the ids and times that a part had before its Mender saw it. They are valid until the next call.
func (a *Assembler) asItCame(it *item, trace span.TraceID) *span.Span {
	outline := span.Borrowed(it.packed).Outline()
	a.was.TraceID, a.was.ID, a.was.Start, a.was.End = trace, outline.ID, outline.Start, outline.End
	return &a.was
}

func (v *given) unpack(g *group, isDue func(*group, *item) bool) {
	if v.byValue == nil {
		v.byValue = make(map[any]*givenItem, len(g.items))
	}
	v.all = slices.Grow(v.all, len(g.items))[:len(g.items)]
	for i, it := range g.items {
		one := &v.all[i]
		*one = givenItem{item: it, isDue: isDue(g, it)}
		if it.isMemo {
			m := new(span.Memo)
			m.Decode(it.packed.Record)
			m.Due, m.After = one.isDue, len(v.parts)
			v.traceID, v.memos, v.byValue[m] = m.TraceID, append(v.memos, m), one
			continue
		}
		if len(v.parts) == len(v.spans) {
			v.spans = append(v.spans, new(span.Span))
		}
		s := v.spans[len(v.parts)]
		v.unpacker.Unpack(it.packed, s)
		s.Part.Due = one.isDue
		v.traceID, v.parts, v.byValue[s] = s.TraceID, append(v.parts, s), one
	}
}

// release empties v. It gives up its memory after a large group, and now and then, since that refers to old records.
func (v *given) release() {
	const mostItems, mostBytes, mostUses = 64, 64 << 10, 256
	size := 0
	for _, it := range v.all {
		size += len(it.packed.Record) + it.packed.Origin.Size()
	}
	v.uses++
	if len(v.all) > mostItems || size > mostBytes || v.uses > mostUses {
		*v = given{}
	}
	clear(v.byValue)
	v.parts, v.memos, v.all = v.parts[:0], v.memos[:0], v.all[:0]
}
