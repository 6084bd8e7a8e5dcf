package migrate

import (
	"errors"

	"tracefixd/internal/pipeline"
	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/span/view"
)

// copyQueue writes the spans that are not delivered. It also reads the others, for what the trees have forgotten.
func (m *migration) copyQueue(from *spool) error {
	q := queue{target: m.target}
	err := m.eachRecord(from.segments, 0, func(position uint64, record string) error {
		for kind, content := range sections(record) {
			if kind != queueSection {
				continue
			}
			list := spanList{origins: &m.origins}
			for r := newReader(content); r.More(); {
				stored, encodedEdit := list.next(r), newReader(r.String())
				edit := encodedEdit.edit()
				if err := errors.Join(r.err(), encodedEdit.err(), decodeSpan(stored.body, &q.span)); err != nil {
					return err
				}
				from.trees.noteSent(&q.span, &edit)
				if position < from.last.head {
					continue
				}
				m.queued++
				if err := q.add(stored.origin, &edit); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	m.lost = max(from.last.spans-m.queued, 0)
	return q.flush()
}

// queue gives spans their final form, and writes them in batches.
type queue struct {
	target  *pipeline.Importer
	builder otlp.Builder
	size    int
	// span is the one to add, and record its encoding.
	span   span.Span
	record []byte
}

func (q *queue) add(o *origin, edit *span.Edit) error {
	if edit.Kept == keptMemory {
		q.span.Attrs.Set(span.KeyKept, span.Str("memory"))
		edit.Kept = span.NotKept
	}
	q.record = q.span.Append(q.record[:0])
	q.builder.Add(span.Borrowed{Origin: o.packed, Record: view.String(q.record)}, edit)
	q.size += len(q.record)
	if q.size < max(batchSize, o.packed.Size()) { // each batch repeats the resource
		return nil
	}
	return q.flush()
}

func (q *queue) flush() error {
	q.size = 0
	return q.target.Queue(q.builder.Take())
}
