package receiver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a running server whose Ingester decodes and records.
type fixture struct {
	*Server
	t      testing.TB
	client *http.Client
	scheme string

	mu sync.Mutex
	// ingest, if set, replaces decoding.
	ingest   func(body []byte) error
	services []string
	reasons  []string
	logged   bytes.Buffer
}

// start serves the given formats, or without any the real ones.
func start(t testing.TB, change func(*Config), formats ...*decode.Format) *fixture {
	t.Helper()
	config := DefaultConfig()
	config.GRPC, config.HTTP = "127.0.0.1:0", "127.0.0.1:0"
	if change != nil {
		change(&config)
	}
	f := &fixture{t: t, scheme: "http://", client: &http.Client{Transport: &http.Transport{}}}
	var err error
	f.Server, err = Listen(config, f, zerolog.New(f), func(r Refusal) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.reasons = append(f.reasons, r.Reason)
	})
	if err != nil {
		t.Fatal(err)
	}
	if formats != nil {
		f.formats = formats
	}
	served := make(chan error)
	go func() { served <- f.Serve() }()
	t.Cleanup(func() {
		f.client.CloseIdleConnections()
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		defer cancel()
		if err := errors.Join(f.Shutdown(ctx), <-served); err != nil {
			t.Error(err)
		}
		if held := f.held(); held != 0 {
			t.Errorf("%d bytes of the budget were never given back", held)
		}
	})
	return f
}

func (f *fixture) held() int64 {
	f.budget.mu.Lock()
	defer f.budget.mu.Unlock()
	return f.budget.total
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.logged.Write(line)
}

func (f *fixture) setIngest(ingest func(body []byte) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ingest = ingest
}

func (f *fixture) Decode(format *decode.Format, body []byte, options decode.Options) (func(context.Context) (decode.Outcome, error), error) {
	outcome, err := f.ingestNow(format, body, options)
	return func(context.Context) (decode.Outcome, error) { return outcome, nil }, err
}

func (f *fixture) ingestNow(format *decode.Format, body []byte, options decode.Options) (decode.Outcome, error) {
	f.mu.Lock()
	ingest := f.ingest
	f.mu.Unlock()
	if ingest != nil {
		return decode.Outcome{Accepted: 1}, ingest(body)
	}
	var got tally
	if err := format.Decode(body, options, &got); err != nil {
		return decode.Outcome{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.services = append(f.services, got.services...)
	return got.Outcome, nil
}

type tally struct {
	decode.Outcome
	services []string
}

func (*tally) Filter(*span.Span) {}
func (*tally) Memo(*span.Memo)   {}

func (t *tally) Span(position int, s *span.Span) {
	if err := s.Tidy(); err != nil {
		t.Reject(position, err.Error())
		return
	}
	t.Accepted++
	t.services = append(t.services, strings.Clone(s.Origin.Service()))
}

// take returns, and forgets, the services of the spans that came and the reasons of the refusals.
func (f *fixture) take() (services, reasons []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	services, reasons, f.services, f.reasons = f.services, f.reasons, nil, nil
	return services, reasons
}

func (f *fixture) wantRefused(want ...string) {
	f.t.Helper()
	if _, reasons := f.take(); !slices.Equal(reasons, want) {
		f.t.Errorf("counted refusals %v, want %v", reasons, want)
	}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request like "POST /v1/traces", with headers like "Host: x". A failure has status 0.
func (f *fixture) send(target string, body io.Reader, headers ...string) answer {
	method, route, _ := strings.Cut(target, " ")
	r, err := http.NewRequest(method, f.scheme+f.HTTPAddr()+route, body)
	if err != nil {
		return answer{body: err.Error()}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	r.Host = r.Header.Get("Host")
	response, err := f.client.Do(r)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (f *fixture) post(route string, body []byte, headers ...string) answer {
	return f.send("POST "+route, bytes.NewReader(body), headers...)
}

func (a answer) want(t testing.TB, status int, text string) {
	t.Helper()
	if a.status != status || !strings.Contains(a.body, text) {
		t.Errorf("got %d %q, want %d with %q", a.status, a.body, status, text)
	}
}

// chunked hides a body's length from net/http.
func chunked(body []byte) io.Reader { return struct{ io.Reader }{bytes.NewReader(body)} }

const (
	asJSON  = "Content-Type: application/json; charset=utf-8"
	asProto = "Content-Type: application/x-protobuf"
	asGzip  = "Content-Encoding: gzip"

	exportCall = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
)

func (f *fixture) dial(options ...grpc.DialOption) *grpc.ClientConn {
	f.t.Helper()
	return dialAddress(f.t, f.GRPCAddr(), options...)
}

type clientCodec struct{ rawCodec }

func (clientCodec) Unmarshal(mem.BufferSlice, any) error { return nil }

func call(ctx context.Context, conn *grpc.ClientConn, method string, body []byte) error {
	return conn.Invoke(ctx, method, mem.SliceBuffer(body), nil, grpc.ForceCodecV2(clientCodec{}))
}

// tracesOf returns valid spans of the service "shop", and after them some without ids.
func tracesOf(valid, invalid int) ptrace.Traces {
	traces := ptrace.NewTraces()
	rs := traces.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "shop")
	spans := rs.ScopeSpans().AppendEmpty().Spans()
	for i := range valid + invalid {
		s := spans.AppendEmpty()
		s.SetName(strings.Repeat("n", 230))
		s.SetStartTimestamp(1798805340e9)
		if i < valid {
			s.SetTraceID([16]byte{1})
			s.SetSpanID([8]byte{1, byte(i), byte(i >> 8)})
		}
	}
	return traces
}

func protoBody(valid, invalid int) []byte {
	body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(tracesOf(valid, invalid))
	return body
}

func jsonBody(valid, invalid int) []byte {
	body, _ := new(ptrace.JSONMarshaler).MarshalTraces(tracesOf(valid, invalid))
	return body
}

var gzipped = through(gzip.NewWriter)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func TestShutdownFinishesRequestsInFlight(t *testing.T) {
	f := start(t, nil)
	arrived, proceed := make(chan bool), make(chan bool)
	f.setIngest(func([]byte) error { arrived <- true; <-proceed; return nil })
	conn := f.dial()
	var all sync.WaitGroup
	all.Go(func() { f.post("/v1/traces", nil, asProto).want(t, 200, "") })
	all.Go(func() {
		if err := call(t.Context(), conn, exportCall, nil); err != nil {
			t.Error(err)
		}
	})
	<-arrived
	<-arrived
	stopped := make(chan error, 1)
	go func() { stopped <- f.Shutdown(t.Context()) }()
	eventually(t, "the port closed", func() bool { return f.send("GET /info", nil).status == 0 })
	if len(stopped) > 0 {
		t.Error("Shutdown did not wait")
	}
	close(proceed)
	all.Wait()
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

func TestShutdownCutsOffAtItsDeadline(t *testing.T) {
	f := start(t, nil)
	arrived, proceed := make(chan bool), make(chan bool)
	f.setIngest(func([]byte) error { arrived <- true; <-proceed; return nil })
	conn, result := f.dial(), make(chan error)
	go func() { result <- call(t.Context(), conn, exportCall, nil) }()
	<-arrived
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := f.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Shutdown returned %v", err)
	}
	if <-result == nil {
		t.Error("an unfinished request was acknowledged")
	}
	close(proceed)
}

func TestListen(t *testing.T) {
	f := start(t, func(c *Config) { c.GRPC = "" })
	if _, port, _ := net.SplitHostPort(f.HTTPAddr()); f.GRPCAddr() != "" || port == "0" {
		t.Errorf("addresses %q and %q", f.GRPCAddr(), f.HTTPAddr())
	}
	config := f.config
	config.HTTP = f.HTTPAddr()
	if _, err := Listen(config, f, zerolog.Nop(), nil); err == nil || !strings.HasPrefix(err.Error(), "receiver.http: ") {
		t.Errorf("a port in use gave %v", err)
	}
}

func TestValidate(t *testing.T) {
	if config := DefaultConfig(); config.Validate() != nil {
		t.Fatal(config.Validate())
	}
	for key, change := range map[string]func(*Config){
		"grpc: expected host:port": func(c *Config) { c.GRPC = "4317" },
		"http: expected host:port": func(c *Config) { c.HTTP = "http://localhost:4318" },
		"http: grpc and http":      func(c *Config) { c.GRPC, c.HTTP = "", "" },
		"max_request_size:":        func(c *Config) { c.MaxRequestSize = 0 },
		"max_in_flight:":           func(c *Config) { c.MaxInFlight = 0 },
		"max_depth:":               func(c *Config) { c.MaxDepth = 1e6 },
		"max_attributes:":          func(c *Config) { c.MaxAttributes = 0 },
		"read_timeout:":            func(c *Config) { c.ReadTimeout = 0 },
		"idle_timeout:":            func(c *Config) { c.IdleTimeout = -1 },
		"tls:":                     func(c *Config) { c.TLS.CAFile = "ca.pem" },
	} {
		config := DefaultConfig()
		change(&config)
		if err := config.Validate(); err == nil || !strings.HasPrefix(err.Error(), key) {
			t.Errorf("got %v, want %s", err, key)
		}
	}
}
