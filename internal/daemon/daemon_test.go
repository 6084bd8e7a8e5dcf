package daemon

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"tracefixd/internal/config"
	"tracefixd/otlp/backendtest"
)

// The tests of the binary cover what the daemon does. This one is in process, for the leak check and the race detector.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestADaemonDeliversWhatWaitsAndLeavesNoGoroutine(t *testing.T) {
	backend, dir := backendtest.Start(t, nil), t.TempDir()
	path := filepath.Join(dir, "config.yaml")
	yaml := `{receiver: {grpc: "127.0.0.1:0", http: "127.0.0.1:0"}, admin: {listen: "127.0.0.1:0"}, store: {dir: "` + dir + `/store"}}`
	check(t, os.WriteFile(path, []byte(yaml), 0o600))
	c, err := config.Load(path, backend.URL)
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	d, err := Start(ctx, c, "test", io.Discard, zerolog.Nop())
	check(t, err)
	stopped := make(chan error)
	go func() { stopped <- d.Run(ctx) }()

	const child = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"0af7651916cd43dd8448eb211c80319c",
		"spanId":"b7ad6b7169203331","parentSpanId":"00f067aa0ba902b7","name":"x","startTimeUnixNano":"1790000000000000000"}]}]}]}`
	reply, err := http.Post("http://"+d.receiver.HTTPAddr()+"/v1/traces", "application/json", strings.NewReader(child))
	check(t, err)
	check(t, reply.Body.Close())
	stop()
	check(t, <-stopped)
	if got := len(backend.Spans()); got != 1 {
		t.Errorf("%s, and %d spans arrived", reply.Status, got)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
