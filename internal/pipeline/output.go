package pipeline

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/store"
)

// Output is where the records that are sent go: Queued or Direct.
type Output interface {
	// configure is called before the first commit, and at each reload.
	configure(journal *store.Journal, next *stages)
	// commit takes the records of a transaction, and returns the end to sync for it.
	commit(tx committer, records []otlp.Record, current *stages) (end uint64)
	status() outputStatus
}

type committer interface {
	Commit(records []otlp.Record) (end uint64)
}

type outputStatus struct {
	deliveries []metrics.Delivery
	// main is the position of the delivery that the spans' own figures follow.
	main int
	// carried and recovered keep those figures in balance once a reload has removed the main one.
	carried   otlp.Receipt
	recovered int64
	// abandoned counts the items that the other deliveries still had when they were removed.
	abandoned int64
}

// Queued makes the pipeline durable. Records go into the journal, in one commit with the changes that made them.
type Queued struct {
	// OnGap, if set, is as in a store.QueueConfig.
	OnGap func(store.Gap)

	mu         sync.Mutex
	deliveries []delivery
	queues     map[store.QueueID]*store.Queue
	main       store.QueueID
	carried    otlp.Receipt
	recovered  int64
	abandoned  int64
}

// Queue returns a queue of the current configuration, or nil. Stop reading it before a reload removes it.
func (q *Queued) Queue(id store.QueueID) *store.Queue {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.queues[id]
}

func (q *Queued) configure(journal *store.Journal, next *stages) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var ids []store.QueueID
	queues := map[store.QueueID]*store.Queue{}
	for _, d := range next.deliveries {
		queue := q.queues[d.id]
		if queue == nil {
			queue = journal.Queue(d.id)
		}
		queue.Configure(store.QueueConfig{WantsContent: d.wantsContent(), DropsOldest: d.whenFull == DropOldest, OnGap: q.OnGap})
		ids, queues[d.id] = append(ids, d.id), queue
	}
	oldMain := q.main
	if queues[q.main] == nil {
		first := ids[slices.IndexFunc(ids, func(id store.QueueID) bool { return id.Signal == span.Traces })]
		q.carryOver(q.queues[q.main], queues[first])
		q.main = first
	}
	q.deliveries, q.queues = next.deliveries, queues
	for id, backlog := range journal.KeepQueues(ids) {
		if id != oldMain {
			q.abandoned += backlog
		}
		next.log.Warn().Str("destination", id.Destination).Stringer("signal", id.Signal).Int64("backlog", backlog).
			Msg("a destination is no longer configured for a signal, and its backlog is dropped")
	}
}

// carryOver lets the spans' figures go on from where the old main queue, if any, has left them.
func (q *Queued) carryOver(old, next *store.Queue) {
	if old == nil {
		return
	}
	from, to := old.Status(), next.Status()
	q.carried.Add(from.Receipts)
	q.carried.Add(to.Receipts.Negated())
	q.carried.Dropped += int(max(to.Left-from.Left, 0))
	q.recovered += max(from.Left-to.Left, 0)
}

func (q *Queued) commit(tx committer, records []otlp.Record, current *stages) uint64 {
	for i := range records {
		records[i] = current.stored(records[i])
	}
	return tx.Commit(records)
}

func (q *Queued) status() outputStatus {
	q.mu.Lock()
	defer q.mu.Unlock()
	status := outputStatus{carried: q.carried, recovered: q.recovered, abandoned: q.abandoned}
	for i, d := range q.deliveries {
		status.deliveries = append(status.deliveries, metrics.Delivery{
			QueueID: d.id, Content: d.mapper.Content(), QueueStatus: q.queues[d.id].Status(),
		})
		if d.id == q.main {
			status.main = i
		}
	}
	return status
}

// Direct gives the records of one destination to a function, and commits nothing.
// The store is written only when memory is full.
type Direct struct {
	// Emit may be nil. It must copy what it keeps.
	Emit    func(otlp.Record)
	emitted atomic.Int64
}

func (d *Direct) configure(*store.Journal, *stages) {}

func (d *Direct) commit(_ committer, records []otlp.Record, current *stages) uint64 {
	for _, record := range records {
		if d.Emit != nil {
			d.Emit(current.formFor(&current.deliveries[0], record))
		}
		d.emitted.Add(int64(record.Count))
	}
	return 0
}

func (d *Direct) status() outputStatus {
	emitted := d.emitted.Load()
	return outputStatus{deliveries: []metrics.Delivery{{
		QueueID:     store.QueueID{Destination: "stdout"},
		QueueStatus: store.QueueStatus{Entered: emitted, Delivered: math.MaxInt64, Receipts: otlp.Receipt{Forwarded: int(emitted)}},
	}}}
}
