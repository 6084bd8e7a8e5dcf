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
	// was keeps what names the part, whatever the Mender does to it.
	was   span.Span
	due   bool
	stays bool
}

// mend runs the group's Mender, and acts on what it returns.
func (a *Assembler) mend(g *group, now time.Time, isDue func(*part) bool) {
	// A replay can find a rewritten part after younger ones.
	slices.SortFunc(g.parts, func(a, b *part) int { return cmp.Compare(a.serial, b.serial) })
	parts, spans, bySpan := a.unpack(g, isDue)
	ready, waiting := spans, []*span.Span(nil)
	if mender := a.config.Menders[g.key.Mender]; mender != nil {
		ready, waiting = mender(spans)
	}
	for _, s := range waiting {
		switch u := bySpan[s]; {
		case u == nil:
			a.serial++
			a.insert(&part{packed: a.scratch.packer.Pack(s).Own(), group: g, arrived: now, wait: s.Part.Wait, memo: true, serial: a.serial})
		case u.due:
			ready = append(ready[:len(ready):len(ready)], s)
		default:
			u.stays = true
		}
	}
	for _, s := range ready {
		if u := bySpan[s]; u != nil && u.element != nil {
			if a.drop(u.part); !u.memo {
				s.Part = nil
				a.output.Ready(&u.was, s, u.arrived)
			}
		}
	}
	for i := range parts {
		if u := &parts[i]; !u.stays && u.element != nil {
			if a.drop(u.part); !u.memo {
				a.output.Merged(&u.was)
			}
		}
	}
	a.sweep(g)
}

// scratch is reused by the groups that are mended in a row.
type scratch struct {
	unpacker span.Unpacker
	packer   span.Packer
	parts    []unpacked
}

func (a *Assembler) unpack(g *group, isDue func(*part) bool) (parts []unpacked, spans []*span.Span, bySpan map[*span.Span]*unpacked) {
	a.scratch.parts = slices.Grow(a.scratch.parts[:0], len(g.parts))
	parts, spans, bySpan = a.scratch.parts[:len(g.parts)], make([]*span.Span, len(g.parts)), make(map[*span.Span]*unpacked, len(g.parts))
	for i, p := range g.parts {
		u := &parts[i]
		_ = a.scratch.unpacker.Unpack(p.packed, &u.span) // it was encoded here, or read back when replayed
		u.part, u.due, u.stays = p, isDue(p), false
		u.was, u.span.Part.Due = u.span, u.due
		spans[i], bySpan[&u.span] = &u.span, u
	}
	return parts, spans, bySpan
}
