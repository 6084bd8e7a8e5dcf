package migrate

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rs/zerolog"

	"tracefixd/internal/pipeline"
	"tracefixd/receiver"
	"tracefixd/span"
	"tracefixd/store"
)

// batchSize is about how many bytes go into one commit of the new store, and nodeSize how many a node takes.
const batchSize, nodeSize = 1 << 20, 32

// migration is one attempt to migrate a folder.
type migration struct {
	dir     string
	log     zerolog.Logger
	target  *pipeline.Importer
	origins origins

	// damaged lists the folders of the segments in which something could not be read.
	damaged []string
	// These count spans. lost is those that were queued in damaged records.
	queued, waiting, parked, lost int64
	traces                        int
}

func (m *migration) noteDamage(segmentDir string) {
	if !slices.Contains(m.damaged, segmentDir) {
		m.damaged = append(m.damaged, segmentDir)
	}
}

// build writes all that the old logs hold to a new store, and syncs it.
func (m *migration) build(ctx context.Context, config store.Config, stages pipeline.Config) (err error) {
	staging, err := store.Open(config, zerolog.Nop()) // what fails there is returned
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, staging.Close()) }()
	m.target, err = pipeline.NewImporter(ctx, stages, receiver.Formats(), staging)
	if err != nil {
		return err
	}
	return errors.Join(m.copyAll(), m.target.Close())
}

// copyAll writes the queue first, so that no trace keeps a segment of delivered spans on disk.
func (m *migration) copyAll() error {
	old, err := m.readSpool()
	if err != nil {
		return err
	}
	if err := m.saveKeepStartedBy(old.trees); err != nil {
		return err
	}
	if err := m.copyQueue(old); err != nil {
		return err
	}
	if err := m.copyParked(); err != nil {
		return err
	}
	return m.copyTraces(old.trees, old.parts.byTrace())
}

func (m *migration) copyTraces(trees *forest, parts map[span.TraceID][]storedSpan) error {
	ids := slices.DeleteFunc(trees.ids(), func(id span.TraceID) bool { return parts[id] != nil })
	ids = slices.AppendSeq(ids, maps.Keys(parts))
	m.traces = len(ids)
	var batch []pipeline.ImportedTrace
	size := 0
	for i, id := range ids {
		trace := pipeline.ImportedTrace{ID: id}
		if t := trees.take(id); t != nil {
			trace.Tree = t.imported()
			size += len(t.nodes) * nodeSize
			for _, w := range trace.Tree.Waiting {
				size += len(w.Span.Record)
			}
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
