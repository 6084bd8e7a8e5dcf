package assemble

import (
	"slices"
	"time"

	"tracefixd/span"
)

// given is a group's items as its Mender sees them.
type given struct {
	parts []*span.Span
	memos []*span.Memo
	// traceID is that of the items as they came.
	traceID span.TraceID
	// all is in the group's order, and byValue finds one by its *span.Span or *span.Memo.
	all     []givenItem
	byValue map[any]*givenItem
}

type givenItem struct {
	*item
	isDue, stays bool
}

// mend runs the group's Mender, and acts on what it returns. Without one, or if it panics, the parts go as they came.
func (a *Assembler) mend(r *Run, g *group, now time.Duration, isDue func(*group, *item) bool) {
	defer r.sweep(g)
	items, mender := a.unpack(g, isDue), a.config.Menders[g.mender]
	var mended span.Mended
	if mender == nil || !a.output.Survives(func() { mended = mender(items.parts, items.memos) }) {
		items = a.unpack(g, isDue) // it may have changed some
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

func (a *Assembler) unpack(g *group, isDue func(*group, *item) bool) given {
	var unpacker span.Unpacker
	defer clear(a.attrs[:])
	items := given{all: make([]givenItem, len(g.items)), byValue: make(map[any]*givenItem, len(g.items))}
	for i, it := range g.items {
		one := &items.all[i]
		one.item, one.isDue = it, isDue(g, it)
		if it.isMemo {
			m := new(span.Memo)
			m.Decode(it.packed.Record)
			m.Due, m.After = one.isDue, len(items.parts)
			items.traceID, items.memos, items.byValue[m] = m.TraceID, append(items.memos, m), one
			continue
		}
		s := &span.Span{Attrs: a.attrs[:0]}
		unpacker.Unpack(it.packed, s)
		s.Attrs = slices.Clone(s.Attrs)
		s.Part.Due = one.isDue
		items.traceID, items.parts, items.byValue[s] = s.TraceID, append(items.parts, s), one
	}
	return items
}
