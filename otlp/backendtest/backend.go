// Package backendtest is an OTLP backend for tests, which answers as it is told to.
package backendtest

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // lets the server inflate
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Request is an export as it arrived.
type Request struct {
	HTTP *http.Request
	Conn net.Conn
	// Of the three signals, two are empty.
	Traces  ptrace.Traces
	Logs    plog.Logs
	Metrics pmetric.Metrics
	Spans   []Span
}

// Reply is the answer to a Request. Its zero value accepts it.
type Reply struct {
	// Status is an HTTP status other than 200. Over gRPC it becomes the code that means the same.
	Status     int
	Message    string
	RetryAfter time.Duration
	// Rejected makes the reply a partial success.
	Rejected int64
	// Raw, if set, answers in place of the backend.
	Raw http.HandlerFunc
}

var grpcCodes = map[int]codes.Code{
	http.StatusBadRequest:            codes.InvalidArgument,
	http.StatusUnauthorized:          codes.Unauthenticated,
	http.StatusForbidden:             codes.PermissionDenied,
	http.StatusNotFound:              codes.Unimplemented,
	http.StatusRequestEntityTooLarge: codes.ResourceExhausted,
	http.StatusTooManyRequests:       codes.ResourceExhausted,
	http.StatusInternalServerError:   codes.Internal,
	http.StatusServiceUnavailable:    codes.Unavailable,
}

// Backend takes OTLP over gRPC and HTTP on one loopback port.
type Backend struct {
	URL    string
	server *httptest.Server
	down   atomic.Bool

	mu       sync.Mutex
	answer   func(*Request) Reply
	requests int
	spans    []Span
}

type connKey struct{}

// Start returns a backend that accepts everything, until the test ends. secure may be nil.
func Start(t testing.TB, secure *tls.Config) *Backend {
	b := &Backend{answer: func(*Request) Reply { return Reply{} }}
	b.server = httptest.NewUnstartedServer(http.HandlerFunc(b.serve))
	server := b.server.Config
	server.ErrorLog, server.Protocols = log.New(io.Discard, "", 0), &http.Protocols{}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, _ http.ConnState) {
		if b.down.Load() {
			_ = conn.Close()
		}
	}
	b.server.TLS, b.server.EnableHTTP2 = secure, true
	if secure != nil {
		b.server.StartTLS()
	} else {
		b.server.Start()
	}
	b.URL = b.server.URL
	t.Cleanup(func() {
		b.SetDown(true)
		b.server.Close()
	})
	return b
}

// SetDown has the backend hang up on everyone, or stop doing so. It keeps its port.
func (b *Backend) SetDown(down bool) {
	b.down.Store(down)
	if down {
		b.server.CloseClientConnections()
	}
}

// Answer has answer decide later requests. It is called concurrently.
func (b *Backend) Answer(answer func(*Request) Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answer = answer
}

// Always gives later requests the same reply.
func (b *Backend) Always(reply Reply) { b.Answer(func(*Request) Reply { return reply }) }

// Requests counts the exports that arrived, whatever their answer.
func (b *Backend) Requests() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests
}

// Spans returns the spans of the requests that were accepted, repeats included.
func (b *Backend) Spans() []Span {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spans[:len(b.spans):len(b.spans)]
}

func newRequest(r *http.Request) *Request {
	conn := r.Context().Value(connKey{}).(net.Conn)
	return &Request{HTTP: r, Conn: conn, Traces: ptrace.NewTraces(), Logs: plog.NewLogs(), Metrics: pmetric.NewMetrics()}
}

// take returns a response for traces, whose protobuf is that of any signal.
func (b *Backend) take(request *Request) (Reply, ptraceotlp.ExportResponse) {
	request.Spans = describe(request.Traces)
	response := ptraceotlp.NewExportResponse()
	b.mu.Lock()
	answer := b.answer
	b.requests++
	b.mu.Unlock()
	if len(request.Spans)+request.Logs.LogRecordCount()+request.Metrics.DataPointCount() == 0 {
		return Reply{}, response // as the Collector's receiver does
	}
	reply := answer(request)
	if reply.Status == 0 && reply.Raw == nil {
		response.PartialSuccess().SetRejectedSpans(reply.Rejected)
		response.PartialSuccess().SetErrorMessage(reply.Message)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.spans = append(b.spans, request.Spans...)
	}
	return reply, response
}

func (b *Backend) serve(w http.ResponseWriter, r *http.Request) {
	request := newRequest(r)
	if strings.HasPrefix(r.URL.Path, "/opentelemetry.proto.collector.") {
		server := grpc.NewServer() // with gRPC's usual limit of 4 MiB
		ptraceotlp.RegisterGRPCServer(server, &tracesCall{backend: b, request: request})
		plogotlp.RegisterGRPCServer(server, &logsCall{backend: b, request: request})
		pmetricotlp.RegisterGRPCServer(server, &metricsCall{backend: b, request: request})
		server.ServeHTTP(w, r)
		return
	}
	if err := request.readBody(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply, response := b.take(request)
	if reply.Raw != nil {
		reply.Raw(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/x-protobuf")
	body, _ := response.MarshalProto()
	if reply.Status != 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(reply.RetryAfter.Seconds())))
		w.WriteHeader(reply.Status)
		body, _ = proto.Marshal(reply.status().Proto())
	}
	_, _ = w.Write(body)
}

func (r *Request) readBody() (err error) {
	body := r.HTTP.Body
	if r.HTTP.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
	}
	if err != nil {
		return err
	}
	content, err := io.ReadAll(body)
	switch {
	case err != nil:
	case strings.HasSuffix(r.HTTP.URL.Path, "/v1/logs"):
		r.Logs, err = (&plog.ProtoUnmarshaler{}).UnmarshalLogs(content)
	case strings.HasSuffix(r.HTTP.URL.Path, "/v1/metrics"):
		r.Metrics, err = (&pmetric.ProtoUnmarshaler{}).UnmarshalMetrics(content)
	default:
		r.Traces, err = (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(content)
	}
	return err
}

func (r Reply) status() *status.Status {
	s := status.New(grpcCodes[r.Status], r.Message)
	if r.RetryAfter > 0 {
		s, _ = s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(r.RetryAfter)})
	}
	return s
}
