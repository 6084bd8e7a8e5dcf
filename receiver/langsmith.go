package receiver

import (
	"fmt"
	"net/http"
	"strings"

	"tracefixd/receiver/langsmith"
	"tracefixd/span"
)

// langSmithRoute serves what the LangSmith SDKs append to their endpoint, and refuses any other route.
func (x *exchange) langSmithRoute(route string) *refusal {
	route = strings.TrimPrefix(route, "/api/v1") // how a self-hosted endpoint ends
	isPost := x.r.Method == http.MethodPost
	switch {
	case route == "/info":
		return x.langSmithInfo()
	// Older SDKs take a base URL for the whole one.
	case route == "/otel/v1/traces", route == "/otel", route == "/" && isPost:
		return x.otlp(&otlpServices[span.Traces])
	case route == "/runs", route == "/runs/batch", route == "/runs/multipart":
		return x.events(http.MethodPost, request{format: &langsmith.Format})
	case strings.HasPrefix(route, "/runs/") && strings.Count(route, "/") == 2:
		return x.events(http.MethodPatch, request{format: &langsmith.Format, updated: route[len("/runs/"):]})
	}
	const routes = "post OTLP to /v1/traces, /v1/logs or /v1/metrics, and other formats to " + eventsRoute + "{format}"
	return refuse(unsupportedRoute, "no such route: "+routes)
}

// langSmithInfo answers an SDK that asks what the server can do. Python's warns unless it may compress,
// and needs every batch setting once one is given. All but the size in bytes are its defaults.
func (x *exchange) langSmithInfo() *refusal {
	const info = `{"instance_flags":{"zstd_compression_enabled":true},"batch_ingest_config":{` +
		`"use_multipart_endpoint":true,"size_limit":100,"size_limit_bytes":%d,` +
		`"scale_up_qsize_trigger":200,"scale_up_nthreads_limit":32,"scale_down_nempty_trigger":4}}`
	if refused := x.allow(http.MethodGet); refused != nil {
		return refused
	}
	// A batch closes only once it is past the size, which leaves out the parts' headers.
	x.reply(http.StatusOK, jsonType, fmt.Appendf(nil, info, x.server.budget.maxRequest/4))
	return nil
}
