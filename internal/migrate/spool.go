package migrate

import (
	"errors"
	"iter"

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

func readCheckpoint(content string) checkpoint {
	r := newReader(content)
	// The head and the tail are each a position, and the spans and bytes that were ever queued before it.
	floor, _ := r.Uint(), r.Uint() // the second is the time
	head, delivered, _ := r.Uint(), r.Uint(), r.Uint()
	_, queued := r.Uint(), r.Uint()
	return checkpoint{floor: floor, head: head, spans: int64(queued - delivered)}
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

// spool is what the spool's log amounts to, but for the queued spans.
type spool struct {
	segments []segment
	last     checkpoint
	trees    *forest
	parts    partsBySerial
}

func (m *migration) readSpool() (*spool, error) {
	segments, err := m.segments(spoolDir)
	if err != nil {
		return nil, err
	}
	last, err := m.lastCheckpoint(segments)
	if err != nil {
		return nil, err
	}
	s := &spool{segments, last, newForest(&m.origins), partsBySerial{}}
	return s, m.eachRecord(segments, last.floor, func(_ uint64, record string) (err error) {
		for kind, content := range sections(record) {
			switch kind {
			case treesSection:
				err = errors.Join(err, s.trees.replay(content))
			case partsSection:
				err = errors.Join(err, s.parts.replay(content, &m.origins))
			}
		}
		return err
	})
}
