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
	// traceID is that of the parts as they came.
	traceID span.TraceID
	// all is in the group's order, and byValue finds one by its *span.Span or *span.Memo.
	all     []*givenItem
	byValue map[any]*givenItem
}

type givenItem struct {
	*item
	// was is a span as it came, whatever the Mender does to it.
	was          *span.Span
	isDue, stays bool
}

// mend runs the group's Mender, and acts on what it returns.
func (a *Assembler) mend(r *Run, g *group, now time.Duration, isDue func(*group, *item) bool) {
	defer r.sweep(g)
	items := unpack(g, isDue)
	mended, ok := a.callMender(g.mender, &items)
	if !ok {
		items = unpack(g, isDue) // it may have changed some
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
		m.TraceID, m.Provisional = items.describe()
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
			a.output.Mended(it.was, s, it.arrived)
		}
	}
	for _, it := range items.all {
		if it.stays || it.isDropped {
			continue
		}
		r.drop(g, it.item)
		if it.isSpan {
			a.output.Merged(it.was)
		}
	}
}

// callMender reports false if there is no such Mender, or it panics. The parts are then sent as they came.
func (a *Assembler) callMender(name string, items *given) (mended span.Mended, ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			a.output.Panicked(cause)
		}
	}()
	mender := a.config.Menders[name]
	if mender == nil {
		return mended, false
	}
	return mender(slices.Clone(items.parts), slices.Clone(items.memos)), true
}

func unpack(g *group, isDue func(*group, *item) bool) given {
	var unpacker span.Unpacker
	items := given{all: make([]*givenItem, len(g.items)), byValue: make(map[any]*givenItem, len(g.items))}
	for i, it := range g.items {
		one := &givenItem{item: it, isDue: isDue(g, it)}
		items.all[i] = one
		if it.isMemo {
			m := new(span.Memo)
			m.Decode(it.packed.Record)
			m.Due, m.After = one.isDue, len(items.parts)
			items.memos, items.byValue[m] = append(items.memos, m), one
			continue
		}
		s := new(span.Span)
		unpacker.Unpack(it.packed, s)
		s.Part.Due = one.isDue
		items.traceID = s.TraceID
		if it.isSpan {
			one.was = &span.Span{TraceID: s.TraceID, ID: s.ID, Start: s.Start, End: s.End}
		}
		items.parts, items.byValue[s] = append(items.parts, s), one
	}
	return items
}

// describe returns what a group's new memos have in common with its other items.
func (g *given) describe() (trace span.TraceID, provisional bool) {
	if len(g.memos) > 0 {
		return g.memos[0].TraceID, g.memos[0].Provisional
	}
	return g.traceID, span.Borrowed(g.all[0].packed).Part().Provisional
}
