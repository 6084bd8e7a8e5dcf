package assemble

import (
	"cmp"
	"slices"
	"time"

	"tracefixd/span"
)

// unpacked is a part as its Mender sees it.
type unpacked struct {
	*part
	span span.Span
	note span.Memo
	// was keeps what names the part, whatever the Mender does to it.
	was   span.Span
	due   bool
	stays bool
}

// mend runs the group's Mender, and acts on what it returns.
func (a *Assembler) mend(g *group, now time.Time, isDue func(*part) bool) {
	// A replay can find a rewritten part after younger ones.
	slices.SortFunc(g.parts, func(a, b *part) int { return cmp.Compare(a.serial, b.serial) })
	parts, spans, memos, given := a.unpack(g, isDue)
	mended := span.Mended{Ready: spans}
	if mender := a.config.Menders[g.key.Mender]; mender != nil {
		mended = mender(spans, memos)
	}
	ready := slices.Clip(mended.Ready)
	for _, s := range mended.Waiting {
		if u := given[s]; u.due {
			ready = append(ready, s)
		} else {
			u.stays = true
		}
	}
	for _, m := range mended.Memos {
		if u := given[m]; u != nil {
			u.stays = !u.due
			continue
		}
		m.TraceID, m.Group, m.Mender = g.key.TraceID, g.key.Group, g.key.Mender
		a.serial++
		a.insert(&part{packed: m.Pack(), group: g, arrived: now, wait: m.Wait, memo: true, serial: a.serial})
	}
	for _, s := range ready {
		if u := given[s]; u != nil && u.element != nil {
			if a.drop(u.part); u.isSpan() {
				s.Part = nil
				a.output.Ready(&u.was, s, u.arrived)
			}
		}
	}
	for i := range parts {
		if u := &parts[i]; !u.stays && u.element != nil {
			if a.drop(u.part); u.isSpan() {
				a.output.Merged(&u.was)
			}
		}
	}
	a.sweep(g)
	if len(mended.Made)+mended.Rejected > 0 {
		a.output.Made(g.key.Mender, mended.Made, mended.Rejected)
	}
	for _, m := range mended.Forwarded {
		a.Add(new(DescribeMemo(m)), now)
	}
}

// scratch is reused by the groups that are mended in a row.
type scratch struct {
	unpacker span.Unpacker
	parts    []unpacked
}

// unpack also returns the parts by their *span.Span or *span.Memo.
func (a *Assembler) unpack(g *group, isDue func(*part) bool) (parts []unpacked, spans []*span.Span, memos []*span.Memo, given map[any]*unpacked) {
	a.scratch.parts = slices.Grow(a.scratch.parts[:0], len(g.parts))
	parts, given = a.scratch.parts[:len(g.parts)], make(map[any]*unpacked, len(g.parts))
	for i, p := range g.parts {
		u := &parts[i]
		u.part, u.due, u.stays = p, isDue(p), false
		// Either was encoded here, or read back when replayed.
		if p.memo {
			_ = u.note.Decode(p.packed.Body)
			u.note.Due, u.note.After = u.due, len(spans)
			memos, given[&u.note] = append(memos, &u.note), u
			continue
		}
		_ = a.scratch.unpacker.Unpack(p.packed, &u.span)
		u.was, u.span.Part.Due = u.span, u.due
		spans, given[&u.span] = append(spans, &u.span), u
	}
	return parts, spans, memos, given
}
