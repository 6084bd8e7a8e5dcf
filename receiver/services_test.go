package receiver

import (
	"errors"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"google.golang.org/grpc/codes"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// rejecting is a format that rejects one record of every body, giving name as the reason.
func rejecting(name string, signal span.Signal, encoding decode.Encoding) *decode.Format {
	reject := func(_ []byte, _ decode.Options, sink decode.Sink) error {
		sink.Reject(1, name)
		return nil
	}
	return &decode.Format{Name: name, Signal: signal, Encoding: encoding, Decode: reject}
}

func TestLogsAndMetricsReachTheirFormats(t *testing.T) {
	f := start(t, nil,
		rejecting("logs", span.Logs, decode.OTLPJSON), rejecting("logs-proto", span.Logs, decode.OTLPProto),
		rejecting("metrics", span.Metrics, decode.OTLPJSON), rejecting("metrics-proto", span.Metrics, decode.OTLPProto))
	logs := []plogotlp.ExportResponse{plogotlp.NewExportResponse(), plogotlp.NewExportResponse(), {}}
	metrics := []pmetricotlp.ExportResponse{pmetricotlp.NewExportResponse(), pmetricotlp.NewExportResponse(), {}}
	var logsErr, metricsErr error
	logs[2], logsErr = plogotlp.NewGRPCClient(f.dial()).Export(t.Context(), plogotlp.NewExportRequest())
	metrics[2], metricsErr = pmetricotlp.NewGRPCClient(f.dial()).Export(t.Context(), pmetricotlp.NewExportRequest())
	err := errors.Join(logsErr, metricsErr,
		logs[0].UnmarshalJSON([]byte(f.post("/v1/logs", nil, asJSON).body)),
		logs[1].UnmarshalProto([]byte(f.post("/v1/logs", nil, asProto).body)),
		metrics[0].UnmarshalJSON([]byte(f.post("/v1/metrics", nil, asJSON).body)),
		metrics[1].UnmarshalProto([]byte(f.post("/v1/metrics", nil, asProto).body)))
	if err != nil {
		t.Fatal(err)
	}
	for i, suffix := range []string{"", "-proto", "-proto"} {
		l, m := logs[i].PartialSuccess(), metrics[i].PartialSuccess()
		counts := []int64{l.RejectedLogRecords(), m.RejectedDataPoints()}
		messages := []string{l.ErrorMessage(), m.ErrorMessage()}
		if !slices.Equal(counts, []int64{1, 1}) || !slices.Equal(messages, []string{"record 1: logs" + suffix, "record 1: metrics" + suffix}) {
			t.Errorf("reply %d: rejected %v with %q", i, counts, messages)
		}
	}
}

func TestASignalWithoutAFormatIsRefused(t *testing.T) {
	f := start(t, nil, &otlpJSON, &otlpProto)
	f.post("/v1/logs", nil, asJSON).want(t, 404, "logs are not supported")
	_, err := pmetricotlp.NewGRPCClient(f.dial()).Export(t.Context(), pmetricotlp.NewExportRequest())
	wantCode(t, err, codes.Unimplemented, "metrics are not supported")
	f.wantRefused("unsupported", "unsupported")
}
