package receiver

import (
	"errors"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"tracefixd/receiver/decode"
	"tracefixd/setting"
)

func compressing() grpc.DialOption { return compressingAs("gzip", gzipped) }

func TestGRPCExport(t *testing.T) {
	f := start(t, nil)
	for _, conn := range []*grpc.ClientConn{f.dial(), f.dial(compressing())} {
		for _, spans := range [][2]int{{0, 0}, {1, 0}, {512, 1}, {30_000, 0}} {
			response, err := ptraceotlp.NewGRPCClient(conn).Export(t.Context(), ptraceotlp.NewExportRequestFromTraces(tracesOf(spans[0], spans[1])))
			if err != nil {
				t.Fatal(err)
			}
			if services, _ := f.take(); len(services) != spans[0] || response.PartialSuccess().RejectedSpans() != int64(spans[1]) {
				t.Errorf("%v: %d spans came; %s", spans, len(services), response.PartialSuccess().ErrorMessage())
			}
		}
	}
}

func wantCode(t *testing.T, err error, code codes.Code, text string) (retryAfter time.Duration) {
	t.Helper()
	s := status.Convert(err)
	if s.Code() != code || !strings.Contains(s.Message(), text) {
		t.Errorf("got %v, want %s with %q", err, code, text)
	}
	for _, detail := range s.Details() {
		retryAfter = detail.(*errdetails.RetryInfo).RetryDelay.AsDuration()
	}
	return retryAfter
}

func TestGRPCRefusals(t *testing.T) {
	f := start(t, func(c *Config) { c.MaxRequestSize = setting.MiB })
	conn, ctx := f.dial(), t.Context()
	check := func(err error, code codes.Code, reason, text string, retryAfter time.Duration) {
		t.Helper()
		if got := wantCode(t, err, code, text); got != retryAfter {
			t.Errorf("%v: retry after %s", err, got)
		}
		f.wantRefused(reason)
	}
	check(call(ctx, conn, "/other/Call", nil), codes.Unimplemented, "unsupported", "TraceService", 0)
	check(call(ctx, conn, exportCall, []byte("text")), codes.InvalidArgument, "malformed", "protobuf", 0)
	check(call(ctx, conn, exportCall, make([]byte, 1<<20+1)), codes.ResourceExhausted, "too_large", "receiver.max_request_size (1MiB)", 0)
	check(call(ctx, f.dial(compressing()), exportCall, make([]byte, 8<<20)), codes.ResourceExhausted, "too_large", "receiver.max_request_size", 0)
	f.setIngest(func([]byte) error {
		return &decode.UnavailableError{Cause: errors.New("the store is full"), RetryAfter: 5 * time.Second}
	})
	check(call(ctx, conn, exportCall, nil), codes.Unavailable, "unavailable", "the store is full", 5*time.Second)
}

func TestSlowAndIdleGRPCClientsTimeOut(t *testing.T) {
	f := start(t, func(c *Config) { c.ReadTimeout, c.IdleTimeout = 300*time.Millisecond, 200*time.Millisecond })
	conn := f.dial()
	silent, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, exportCall)
	if err != nil {
		t.Fatal(err)
	}
	wantCode(t, silent.RecvMsg(nil), codes.Unavailable, "receiver.read_timeout")
	eventually(t, "the idle connection closed", func() bool { return conn.GetState() == connectivity.Idle })
}

func TestReadTimeoutDoesNotLimitStoring(t *testing.T) {
	f := start(t, func(c *Config) { c.ReadTimeout = 300 * time.Millisecond })
	f.setIngest(func([]byte) error { time.Sleep(400 * time.Millisecond); return nil })
	wantCode(t, call(t.Context(), f.dial(), exportCall, protoBody(1, 0)), codes.OK, "")
	f.post("/v1/traces", protoBody(1, 0), asProto).want(t, 200, "")
}

func TestPanicFailsOneRequestAndQuotesNothing(t *testing.T) {
	f := start(t, nil)
	conn := f.dial()
	f.setIngest(func(body []byte) error { panic(errors.New(string(body))) })
	wantCode(t, call(t.Context(), conn, exportCall, []byte("CANARY")), codes.Internal, "its log")
	f.post("/v1/traces", []byte("CANARY"), asJSON).want(t, 500, "its log")
	f.wantRefused("panic", "panic")
	f.setIngest(nil)
	wantCode(t, call(t.Context(), conn, exportCall, protoBody(1, 0)), codes.OK, "")
	f.mu.Lock()
	defer f.mu.Unlock()
	if log := f.logged.String(); strings.Contains(log, "CANARY") || !strings.Contains(log, t.Name()) {
		t.Errorf("log: %s", log)
	}
}

// The figures include the client, in the same process.
func BenchmarkTransports(b *testing.B) {
	f := start(b, nil)
	f.setIngest(func([]byte) error { return nil })
	conn := f.dial()
	for name, body := range map[string][]byte{"1": protoBody(1, 0), "512": protoBody(512, 0)} {
		b.Run("grpc/"+name, func(b *testing.B) {
			for b.Loop() {
				if err := call(b.Context(), conn, exportCall, body); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("http/"+name, func(b *testing.B) {
			for b.Loop() {
				f.post("/v1/traces", body, asProto).want(b, 200, "")
			}
		})
	}
}
