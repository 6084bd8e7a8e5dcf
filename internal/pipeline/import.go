package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"tracefixd/otlp"
	"tracefixd/receiver/decode"
	"tracefixd/sampler"
	"tracefixd/sampler/park"
	"tracefixd/span"
	"tracefixd/splice"
	"tracefixd/store"
)

// Importer fills an empty store with what an older one held. Its clock stands still, so no wait runs out.
// Each call returns once it is durable, and fails with store.ErrDiskFull before the disk is full.
type Importer struct {
	p *Pipeline
	// ctx ends the import.
	ctx context.Context
}

// NewImporter returns an Importer, which must be closed before the store.
func NewImporter(ctx context.Context, config Config, formats []*decode.Format, disk *store.Store) (*Importer, error) {
	config.Splice.MaxMemory = min(config.Splice.MaxMemory, 4<<20) // few traces are visited twice
	p, err := New(config, Options{
		Formats: formats, Store: disk, Output: &Queued{}, Now: func() time.Time { return time.Time{} }, Log: zerolog.Nop(),
	})
	return &Importer{p, ctx}, err
}

func (im *Importer) work(job func(context.Context, *worker) error) error {
	err := cmp.Or(im.ctx.Err(), im.p.traces.Log.CheckRoom(0))
	if err != nil {
		return err
	}
	return im.p.work(im.ctx, func(w *worker) error { return job(im.ctx, w) })
}

// Queue adds records to the queue.
func (im *Importer) Queue(records []otlp.Record) error {
	return im.work(func(_ context.Context, w *worker) error {
		w.tracesEnd = w.commit(w.traces, records, 0)
		return nil
	})
}

// ImportedTrace is the state of a sampled trace.
type ImportedTrace struct {
	ID span.TraceID
	// Tree may be nil.
	Tree *splice.Imported
	// Parts are in order of arrival, with the memos among them.
	Parts []span.Packed
}

// Traces stores traces as they are, and decides nothing. Each may be given once.
func (im *Importer) Traces(traces []ImportedTrace) error {
	ids := make([]span.TraceID, len(traces))
	for i := range traces {
		ids[i] = traces[i].ID
	}
	now := im.p.now()
	return im.work(func(ctx context.Context, w *worker) error {
		for done := 0; done < len(ids); {
			tx, err := w.traces.Lock(ctx, ids[done:])
			if err != nil {
				return err
			}
			for _, entry := range tx.Entries {
				imported, b := &traces[done], entry.State.ensure(&entry.State.sampled)
				if imported.Tree != nil {
					b.tree.Import(imported.Tree, now)
				}
				for _, part := range imported.Parts {
					b.parts.Add(span.Borrowed(part), now)
				}
				entry.State.active = now
				entry.Rewrite()
				done++
			}
			w.tracesEnd = tx.Commit(nil)
			tx.Unlock()
		}
		return nil
	})
}

// ImportedParked is a span, a fragment or a memo of an unsampled run.
type ImportedParked struct {
	TraceID span.TraceID
	Packed  span.Packed
	Failed  bool
	// IsRecalled says that the item has left, as have all before it in its run.
	IsRecalled bool
	// Reason and IsPartial are what is known of its run.
	Reason    sampler.Reason
	IsPartial bool
}

// Parked parks items, and counts their tokens toward sampler.keep.tokens_over. They get no labels, and so no metrics.
func (im *Importer) Parked(items []ImportedParked) error {
	var ids []span.TraceID
	runs := map[span.TraceID][]*ImportedParked{}
	for i := range items {
		id := items[i].TraceID
		if runs[id] == nil {
			ids = append(ids, id)
		}
		runs[id] = append(runs[id], &items[i])
	}
	keep, now := &im.p.Sampler().Keep, im.p.now()
	return im.work(func(ctx context.Context, w *worker) error {
		err := w.visitParked(ctx, ids, func(_ int, entry *store.Entry[*parkedRun]) {
			run := entry.State
			for _, it := range runs[entry.ID] {
				run.Add(keep, span.Borrowed(it.Packed), it.Failed, now)
				run.Reason, run.Partial = cmp.Or(it.Reason, run.Reason), run.Partial || it.IsPartial
				if it.IsRecalled {
					run.Remove(1)
				}
			}
		})
		if err != nil {
			return err
		}
		return w.visitTraces(ctx, ids, visit{arrive: func(position int) bool {
			for _, it := range runs[ids[position]] {
				record := span.Borrowed(it.Packed)
				head := itemHead{isPart: record.Part().Mender != "", isSpan: park.IsSpan(record)}
				w.unsampled.add(&item{itemHead: head}, record)
			}
			return true
		}})
	})
}

// FinishParked mends the parts of unsampled runs, which would be metered again if they left later.
// Call it before Traces, since it takes every open trace through its stages.
func (im *Importer) FinishParked() error {
	return im.work(func(ctx context.Context, w *worker) error { return w.visitOpen(ctx, visit{flushParts: metered}) })
}

// Close notes where recovery starts, and closes the files.
func (im *Importer) Close() error {
	return errors.Join(im.p.Checkpoint(context.Background()), im.p.Close())
}
