package migrate

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"tracefixd/internal/pipeline"
	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/span/view"
)

// A record of the spool is one or more commits. A commit is a series of
// sections, each kind(1) length(4) content, and ends with its checkpoint.
const (
	treesSection      = 0
	partsSection      = 1
	queueSection      = 'o'
	checkpointSection = 'c'
	sectionHeader     = 5
)

func sections(record string) iter.Seq2[byte, string] {
	return func(yield func(kind byte, content string) bool) {
		for rest := record; len(rest) >= sectionHeader; {
			end := min(sectionHeader+int(order.Uint32(view.Bytes(rest[1:]))), len(rest))
			if !yield(rest[0], rest[sectionHeader:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// checkpoint says which records are still needed.
type checkpoint struct {
	// floor is the oldest position that trees and parts need, and head the oldest that is not delivered.
	floor, head uint64
	// spans counts those that are queued from head on.
	spans int64
}

func readCheckpoint(content string) (c checkpoint) {
	r := newReader(content)
	c.floor, _ = r.Uint(), r.Uint()
	head, delivered, _ := r.Uint(), r.Uint(), r.Uint()
	_, queued := r.Uint(), r.Uint()
	c.head, c.spans = head, int64(queued-delivered)
	return c
}

func (m *migration) lastCheckpoint(segments []segment) (last checkpoint, err error) {
	found := false
	for i := len(segments) - 1; i >= 0 && !found && err == nil; i-- {
		err = m.eachRecord(segments[i:i+1], 0, func(_ uint64, record string) error {
			for kind, content := range sections(record) {
				if kind == checkpointSection {
					last, found = readCheckpoint(content), true
				}
			}
			return nil
		})
	}
	return last, err
}

// copySpool writes the queue before the traces, so that no trace keeps a segment of delivered spans on disk.
func (m *migration) copySpool() error {
	segments, err := m.segments(spoolDir)
	if err != nil {
		return err
	}
	last, err := m.lastCheckpoint(segments)
	if err != nil {
		return err
	}
	trees, parts := newForest(&m.origins), partsBySerial{}
	err = m.eachRecord(segments, last.floor, func(_ uint64, record string) (err error) {
		for kind, content := range sections(record) {
			switch kind {
			case treesSection:
				err = errors.Join(err, trees.replay(content))
			case partsSection:
				err = errors.Join(err, parts.replay(content, &m.origins))
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := m.copyQueue(segments, last, trees); err != nil {
		return err
	}
	return m.copyTraces(trees, parts.byTrace())
}

// copyQueue writes the spans that are not delivered. Those that are still tell a tree what it had forgotten.
func (m *migration) copyQueue(segments []segment, last checkpoint, trees *forest) error {
	q := queue{target: m.target}
	err := m.eachRecord(segments, 0, func(position uint64, record string) error {
		for kind, content := range sections(record) {
			list := spanList{origins: &m.origins}
			for r := newReader(content); kind == queueSection && r.More(); {
				stored, encodedEdit := list.next(r), newReader(r.String())
				edit := encodedEdit.edit()
				if err := errors.Join(r.err(), encodedEdit.err(), decodeSpan(stored.body, &q.span)); err != nil {
					return err
				}
				trees.noteSent(&q.span, &edit)
				if position < last.head {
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
	m.lost = max(last.spans-m.queued, 0)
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

func (m *migration) copyTraces(trees *forest, parts map[span.TraceID][]storedSpan) error {
	ids := slices.Collect(maps.Keys(parts))
	for id := range trees.ids() {
		if parts[id] == nil {
			ids = append(ids, id)
		}
	}
	m.traces = len(ids)
	var batch []pipeline.ImportedTrace
	size := 0
	for i, id := range ids {
		trace := pipeline.ImportedTrace{ID: id}
		if t := trees.take(id); t != nil {
			trace.Tree, trace.Shared = t.encode()
			size += len(trace.Tree)
			m.waiting += int64(len(t.waiting))
		}
		for _, stored := range parts[id] {
			part, s := convert(stored)
			trace.Parts = append(trace.Parts, part)
			size += len(part.Record)
			if !s.Part.Fragment {
				m.waiting++
			}
		}
		delete(parts, id)
		batch = append(batch, trace)
		if size < batchSize && i < len(ids)-1 {
			continue
		}
		if err := m.target.Traces(batch); err != nil {
			return err
		}
		batch, size = nil, 0
	}
	return nil
}
