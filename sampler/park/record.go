package park

import (
	"errors"

	"tracefixd/sampler"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/span/wire"
	"tracefixd/store"
)

// A record is one or more commits, each a count and that many items.
// An item is a span, or a note of how far its run has been recalled.
type item struct {
	trace  span.TraceID
	isNote bool

	packed span.Packed
	memo   bool
	// previous is the distance back to the record with the run's span before this one, or 0 for none or this record.
	previous uint32

	kept kept
}

func (it *item) append(b []byte, packs *span.PackWriter) []byte {
	b = wire.AppendBools(append(b, it.trace[:]...), it.isNote, it.memo, it.kept.partial)
	if it.isNote {
		return wire.AppendUint(append(b, byte(it.kept.reason)), it.kept.recalled)
	}
	return packs.Append(wire.AppendUint(b, it.previous), it.packed)
}

// read calls each for the items of a record. It reports whether the record is lost.
func (l *Lot) read(position uint64, each func(*item)) (lost bool, err error) {
	record, err := l.log.Read(position)
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrTrimmed) {
		return true, nil
	}
	r := wire.NewReader(view.String(record))
	var it item
	for r.More() {
		var packs span.PackReader
		for range r.Count() {
			r.Fill(it.trace[:])
			if r.Bools(&it.isNote, &it.memo, &it.kept.partial); it.isNote {
				it.kept.reason, it.kept.recalled = sampler.Reason(r.Below(int(sampler.Costly)+1)), r.Uint()
			} else {
				it.previous, it.packed = uint32(r.Uint()), packs.Read(&r)
			}
			each(&it)
		}
	}
	return false, errors.Join(err, r.Err())
}

// Recover rebuilds the index. It gives each parked span to found, valid only
// during the call, and calls next after each record.
func (l *Lot) Recover(found func(*span.Span), next func()) error {
	defer l.log.Rest()
	end, _ := l.log.Synced()
	first := l.log.First()
	notes := map[span.TraceID]kept{}
	// A first pass finds out what has been recalled already.
	for position := first; position < end; position++ {
		if _, err := l.read(position, func(it *item) {
			if it.isNote && !it.trace.IsZero() {
				notes[it.trace] = it.kept
			}
		}); err != nil {
			return err
		}
	}
	for id, note := range notes {
		l.kept[id] = &note
	}
	var s span.Span
	for l.position = first; l.position < end; l.position++ {
		var unpacker span.Unpacker
		if _, err := l.read(l.position, func(it *item) {
			if !it.isNote && it.packed.IsMemo() {
				if l.position >= notes[it.trace].recalled {
					l.note(&Span{TraceID: it.trace, Memo: true})
				}
				l.link(it.trace, l.position)
				return
			}
			if it.isNote || unpacker.Unpack(it.packed, &s) != nil {
				return
			}
			if l.position >= notes[it.trace].recalled {
				l.note(&Span{TraceID: s.TraceID, Start: s.Start, End: s.End, Failed: s.Status == span.StatusError, Memo: it.memo})
				found(&s)
			}
			l.link(it.trace, l.position)
		}); err != nil {
			return err
		}
		next()
	}
	return nil
}
