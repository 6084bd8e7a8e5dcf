package migrate

import (
	"tracefixd/internal/pipeline"
	"tracefixd/sampler"
	"tracefixd/span"
)

// parkedItem is a parked span or memo, or else a note of how far its run has been recalled.
type parkedItem struct {
	trace  span.TraceID
	isNote bool
	note   note
	storedSpan
	// previous is the distance back to the record with the run's item before this one, or 0 for none or this record.
	previous uint64
}

type note struct {
	reason sampler.Reason
	// The run's items in records before recalled have been recalled.
	recalled  uint64
	isPartial bool
}

// eachParked visits the items of a record, which is one or more commits, each a count and that many items.
func (m *migration) eachParked(record string, visit func(*parkedItem) error) error {
	r := newReader(record)
	for r.More() {
		list := spanList{origins: &m.origins}
		for range r.count() {
			it := parkedItem{trace: r.traceID()}
			r.Bools(&it.isNote, new(bool), &it.note.isPartial)
			if it.isNote {
				it.note.reason, it.note.recalled = sampler.Reason(r.below(reasons)), r.Uint()
			} else {
				it.previous, it.storedSpan = r.Uint(), list.next(r)
			}
			if err := r.err(); err != nil {
				return err
			}
			if err := visit(&it); err != nil {
				return err
			}
		}
	}
	return r.err()
}

// stretches lists the positions of the records that can be read, each stretch from its first up to its end.
type stretches [][2]uint64

func (s *stretches) add(position uint64) {
	if last := len(*s) - 1; last >= 0 && (*s)[last][1] == position {
		(*s)[last][1]++
	} else {
		*s = append(*s, [2]uint64{position, position + 1})
	}
}

func (s *stretches) has(position uint64) bool {
	for _, stretch := range *s {
		if stretch[0] <= position && position < stretch[1] {
			return true
		}
	}
	return false
}

// copyParked reads the log twice, since a note follows the spans that it is about.
func (m *migration) copyParked() error {
	segments, err := m.segments(parkedDir)
	if err != nil {
		return err
	}
	notes := map[span.TraceID]note{}
	var intact stretches
	err = m.eachRecord(segments, 0, func(position uint64, record string) error {
		intact.add(position)
		return m.eachParked(record, func(it *parkedItem) error {
			if it.isNote {
				notes[it.trace] = it.note
			}
			return nil
		})
	})
	if err != nil {
		return err
	}

	var batch []pipeline.ImportedParked
	var s span.Span
	size := 0
	err = m.eachRecord(segments, 0, func(position uint64, record string) error {
		// Batches end with records, so that no trace is judged whole in the middle of a request.
		if size >= batchSize {
			if err := m.target.Parked(batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
		size += len(record)
		return m.eachParked(record, func(it *parkedItem) error {
			if it.isNote {
				return nil
			}
			if err := decodeSpan(it.body, &s); err != nil {
				return err
			}
			note, previous := notes[it.trace], position-it.previous
			parked := pipeline.ImportedParked{
				TraceID: it.trace, Packed: pack(&s, it.origin), Failed: s.Status == span.StatusError,
				Reason: note.reason, IsRecalled: position < note.recalled,
				IsPartial: note.isPartial || previous >= note.recalled && !intact.has(previous),
			}
			if !parked.IsRecalled && (s.Part == nil || !s.Part.Fragment) {
				m.parked++
			}
			batch = append(batch, parked)
			return nil
		})
	})
	if err == nil {
		err = m.target.Parked(batch)
	}
	if err != nil {
		return err
	}
	return m.target.FinishParked()
}
