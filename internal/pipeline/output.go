package pipeline

import (
	"math"
	"sync/atomic"

	"tracefixd/otlp"
	"tracefixd/store"
)

// Output is where the spans that are sent go: Queued or Direct.
type Output interface {
	open(journal *store.Journal)
	// commit takes the records of a transaction, and returns the end to sync for it.
	commit(tx committer, records []otlp.Record) (end uint64)
	status() store.QueueStatus
	// outlastsFlush reports whether what stays after a Flush is there for the next start.
	outlastsFlush() bool
}

type committer interface {
	Commit(records []otlp.Record) (end uint64)
}

// QueueName is the name of the otlp destination's cursor.
const QueueName = "otlp"

// Queued makes the pipeline durable. Records go into the journal, in one commit with the changes that made them.
type Queued struct {
	// Queue is set by New.
	Queue *store.Queue
}

func (q *Queued) open(journal *store.Journal)                       { q.Queue = journal.Queue(QueueName) }
func (q *Queued) commit(tx committer, records []otlp.Record) uint64 { return tx.Commit(records) }
func (q *Queued) status() store.QueueStatus                         { return q.Queue.Status() }
func (q *Queued) outlastsFlush() bool                               { return true }

// Direct gives records to a function, and commits nothing. The store is written only when memory is full.
type Direct struct {
	// Emit may be nil.
	Emit    func(otlp.Record)
	emitted atomic.Int64
}

func (d *Direct) open(*store.Journal) {}
func (d *Direct) outlastsFlush() bool { return false }

func (d *Direct) commit(_ committer, records []otlp.Record) uint64 {
	for _, record := range records {
		if d.Emit != nil {
			d.Emit(record)
		}
		d.emitted.Add(int64(record.Count))
	}
	return 0
}

func (d *Direct) status() store.QueueStatus {
	return store.QueueStatus{Delivered: math.MaxInt64, Receipts: otlp.Receipt{Forwarded: int(d.emitted.Load())}}
}
