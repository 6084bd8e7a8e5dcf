package receiver

import (
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// otlpService has the names under which OTLP serves one signal.
type otlpService struct {
	signal span.Signal
	route  string
	grpc   string
	// rejectedKey names the count in a partial success in JSON.
	rejectedKey string
}

var otlpServices = [...]otlpService{
	{span.Traces, "/v1/traces", "opentelemetry.proto.collector.trace.v1.TraceService", "rejectedSpans"},
	{span.Logs, "/v1/logs", "opentelemetry.proto.collector.logs.v1.LogsService", "rejectedLogRecords"},
	{span.Metrics, "/v1/metrics", "opentelemetry.proto.collector.metrics.v1.MetricsService", "rejectedDataPoints"},
}

// otlpFormat returns the format that reads signal in the given encoding, or refuses the signal.
func (s *Server) otlpFormat(signal span.Signal, encoding decode.Encoding) (*decode.Format, *refusal) {
	for _, format := range s.formats {
		if format.Signal == signal && format.Encoding == encoding {
			return format, nil
		}
	}
	return nil, refuse(unsupportedRoute, "OTLP "+signal.String()+" are not supported")
}
