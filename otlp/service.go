package otlp

import (
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/span"
	"tracefixd/span/tagged"
)

// service is what differs between OTLP's signals.
type service struct {
	method string // of gRPC
	// rejectedKeys name the count of a partial success in JSON.
	rejectedKeys [2]string
	// refusedFile ends the name of an item that is set aside.
	refusedFile string
	// lists has, for each depth of a request, the fields that lead to its items.
	lists [][]tagged.Number
	// probe makes a request that nothing is wrong with. An empty one would prove nothing:
	// the Collector's receiver accepts it unseen.
	probe func() Record
}

var services = [span.SignalCount]service{
	span.Traces: {
		"/opentelemetry.proto.collector.trace.v1.TraceService/Export", [...]string{"rejectedSpans", "rejected_spans"},
		"refused.otlp.pb", [][]tagged.Number{{1}, {2}, {2}}, tracesProbe,
	},
	span.Logs: {
		"/opentelemetry.proto.collector.logs.v1.LogsService/Export", [...]string{"rejectedLogRecords", "rejected_log_records"},
		"refused.otlp-logs.pb", [][]tagged.Number{{1}, {2}, {2}}, logsProbe,
	},
	span.Metrics: {
		"/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", [...]string{"rejectedDataPoints", "rejected_data_points"},
		"refused.otlp-metrics.pb", [][]tagged.Number{{1}, {2}, {2}, {5, 7, 9, 10, 11}, {1}}, metricsProbe,
	},
}

const probeName = "tracefixd probe"

func describeProbe(resource pcommon.Resource) (now pcommon.Timestamp) {
	resource.Attributes().PutStr("service.name", "tracefixd")
	return pcommon.NewTimestampFromTime(time.Now())
}

// tracesProbe has several traces, which a backend may shard.
func tracesProbe() Record {
	const count = 2
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	now := describeProbe(resource.Resource())
	spans := resource.ScopeSpans().AppendEmpty().Spans()
	for range count {
		s := spans.AppendEmpty()
		s.SetName(probeName)
		s.SetTraceID(pcommon.TraceID(uuid.New()))
		s.SetSpanID(pcommon.SpanID{7: 1})
		s.SetStartTimestamp(now)
		s.SetEndTimestamp(now)
	}
	request, _ := (&ptrace.ProtoMarshaler{}).MarshalTraces(traces) // it cannot fail
	return Record{Signal: span.Traces, Request: request, Count: count}
}

func logsProbe() Record {
	logs := plog.NewLogs()
	resource := logs.ResourceLogs().AppendEmpty()
	record := resource.ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	record.SetTimestamp(describeProbe(resource.Resource()))
	record.Body().SetStr(probeName)
	request, _ := (&plog.ProtoMarshaler{}).MarshalLogs(logs)
	return Record{Signal: span.Logs, Request: request, Count: 1}
}

func metricsProbe() Record {
	metrics := pmetric.NewMetrics()
	resource := metrics.ResourceMetrics().AppendEmpty()
	metric := resource.ScopeMetrics().AppendEmpty().Metrics().AppendEmpty()
	metric.SetName("tracefixd.probe")
	point := metric.SetEmptyGauge().DataPoints().AppendEmpty()
	point.SetTimestamp(describeProbe(resource.Resource()))
	point.SetIntValue(1)
	request, _ := (&pmetric.ProtoMarshaler{}).MarshalMetrics(metrics)
	return Record{Signal: span.Metrics, Request: request, Count: 1}
}
