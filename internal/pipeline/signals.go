package pipeline

import (
	"fmt"

	"go.opentelemetry.io/collector/pdata/pmetric"

	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/span/view"
)

// Logs and metrics need no trace. They take the content policy, and go straight to the queue.

func noDestination(signal span.Signal) string {
	return fmt.Sprintf("no destination takes %s; the daemon forwards them if otlp.signals or a destination lists them", signal)
}

// Log takes one log record through its stages.
func (r *Request) Log(position int, record *span.LogRecord, isUsed bool) {
	counts, mapper := &r.intake[span.Logs], r.forms[span.Logs].widest
	counts.Received++
	switch {
	case mapper == nil && isUsed:
		counts.Dropped[metrics.IntakeConverted]++
		return
	case mapper == nil:
		counts.Dropped[metrics.IntakeNoDestination]++
		r.Outcome.Reject(position, noDestination(span.Logs))
		return
	}
	it := r.newItem(record.TraceID, record.Origin)
	it.route = logged
	isAIEvent := mapper.MapLog(record, &r.mapping)
	switch {
	case !isAIEvent || record.TraceID.IsZero() || r.sampler.Samples(&span.Span{TraceID: record.TraceID}):
		counts.Queued++
	case r.sampler.Keep.Any():
		counts.Dropped[metrics.IntakeSampledOut]++
		it.route = parked
	default:
		counts.Dropped[metrics.IntakeSampledOut]++
		return
	}
	r.record = record.Append(r.record[:0])
	it.record = view.String(r.record)
	if it.route == parked {
		memo := span.Memo{Kind: parkedLog, Facts: span.Attrs{{Value: span.Bytes(it.record)}}}
		it.record = memo.Pack().Record
	}
	r.origins.latest().bytes += len(it.record)
	r.addItem(&it)
}

// parkedLog is the kind of a memo that holds an AI event of an unsampled run.
const parkedLog = "tracefix.log"

// addRecalledLog takes a memo of a kept run if it holds a log record, and reports whether it did.
func (r *Request) addRecalledLog(packed span.Packed) bool {
	var memo span.Memo
	memo.Decode(packed.Record)
	if memo.Kind != parkedLog {
		return false
	}
	it := r.newItem(span.TraceID{}, &span.Origin{})
	it.route, it.record = logged, memo.Facts[0].Str
	r.origins.latest().cleaned = packed.Origin
	r.addItem(&it)
	r.intake[span.Logs].Recalled++
	r.intake[span.Logs].Queued++
	return true
}

// queueLogs commits the log records in w.batch.
func (w *worker) queueLogs(r *Request) {
	for i := range w.batch.items {
		if it := &w.batch.items[i]; it.route == logged {
			w.logs.AddItem(r.origins.packed(it.origin), func(b []byte) []byte { return append(b, it.record...) })
		}
	}
	if records := w.logs.Take(); len(records) > 0 {
		w.tracesEnd = w.commit(w.traces, records, r.policyOf(span.Logs))
	}
}

// Metrics takes the metrics of a request through their stages.
func (r *Request) Metrics(all pmetric.Metrics) {
	counts, mapper := &r.intake[span.Metrics], r.forms[span.Metrics].widest
	count := all.DataPointCount()
	counts.Received += int64(count)
	if mapper == nil && count > 0 {
		counts.Dropped[metrics.IntakeNoDestination] += int64(count)
		r.Outcome.RejectAll(count, noDestination(span.Metrics))
	}
	if mapper == nil || count == 0 {
		return
	}
	counts.Queued += int64(count)
	r.Outcome.Accepted += count
	r.metrics = otlp.Record{Signal: span.Metrics, Request: r.encodeMetrics(all, mapper, &r.mapping), Count: count}
	r.recordBytes += len(r.metrics.Request)
}

// queueMetrics commits the request's metrics, if it has any.
func (w *worker) queueMetrics(r *Request) {
	if r.metrics.Count > 0 {
		w.tracesEnd = w.commit(w.traces, []otlp.Record{r.metrics}, r.policyOf(span.Metrics))
	}
}
