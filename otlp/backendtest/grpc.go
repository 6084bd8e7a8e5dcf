package backendtest

import (
	"context"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
)

// Each of these is one export over gRPC.
type (
	tracesCall struct {
		ptraceotlp.UnimplementedGRPCServer
		backend *Backend
		request *Request
	}
	logsCall struct {
		plogotlp.UnimplementedGRPCServer
		backend *Backend
		request *Request
	}
	metricsCall struct {
		pmetricotlp.UnimplementedGRPCServer
		backend *Backend
		request *Request
	}
)

func (c *tracesCall) Export(_ context.Context, request ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	c.request.Traces = request.Traces()
	reply, response := c.backend.take(c.request)
	return response, reply.status().Err()
}

func (c *logsCall) Export(_ context.Context, request plogotlp.ExportRequest) (plogotlp.ExportResponse, error) {
	c.request.Logs = request.Logs()
	reply, _ := c.backend.take(c.request)
	response := plogotlp.NewExportResponse()
	response.PartialSuccess().SetRejectedLogRecords(reply.Rejected)
	return response, reply.status().Err()
}

func (c *metricsCall) Export(_ context.Context, request pmetricotlp.ExportRequest) (pmetricotlp.ExportResponse, error) {
	c.request.Metrics = request.Metrics()
	reply, _ := c.backend.take(c.request)
	response := pmetricotlp.NewExportResponse()
	response.PartialSuccess().SetRejectedDataPoints(reply.Rejected)
	return response, reply.status().Err()
}
