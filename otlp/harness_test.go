package otlp

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/goleak"

	"tracefixd/otlp/backendtest"
)

func encode(traces ptrace.Traces) Record {
	request, _ := (&ptrace.ProtoMarshaler{}).MarshalTraces(traces)
	return Record{Request: request, Count: traces.SpanCount()}
}

func (r *rig) target() Target {
	return Target{Config: r.config, Section: "otlp", Form: func(record Record) Record { return record }}
}

func (r *rig) Dropped() int64 { return r.dropped.Load() }

// rig is a Forwarder between a queue in memory and a backend.
type rig struct {
	*testing.T
	backend   *backendtest.Backend
	config    Config
	forwarder *Forwarder
	stop      func()
	arrivals  chan []Record
	queued    int
	dropped   atomic.Int64

	mu      sync.Mutex
	receipt Receipt
	aside   [][]byte
	// saveErr, if set, makes setting aside fail.
	saveErr error
	log     bytes.Buffer
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newRig(t *testing.T, protocol Protocol) *rig {
	t.Parallel()
	r := &rig{T: t, backend: backendtest.Start(t, nil), config: DefaultConfig(), arrivals: make(chan []Record, 100)}
	r.config.Protocol = protocol
	r.aimAt(r.backend.URL)
	return r
}

func (r *rig) aimAt(url string) {
	if err := r.config.Endpoint.UnmarshalText([]byte(url)); err != nil {
		r.Fatal(err)
	}
}

func overBoth(t *testing.T, test func(*rig)) {
	t.Parallel()
	for _, protocol := range []Protocol{GRPC, HTTP} {
		t.Run(protocol.String(), func(t *testing.T) { test(newRig(t, protocol)) })
	}
}

func (r *rig) start() {
	client, err := NewClient(r.target())
	if err != nil {
		r.Fatal(err)
	}
	r.startWith(client)
}

func (r *rig) startWith(client *Client) {
	r.forwarder = NewForwarder(client, r, r.save, zerolog.New(r))
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { r.forwarder.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(r.stop)
}

// send queues a span of about size bytes for each name, and starts the Forwarder if need be.
func (r *rig) send(size int, names ...string) {
	var records []Record
	for some := range slices.Chunk(names, max(1, (512<<10)/(size+60))) {
		traces := ptrace.NewTraces()
		resource := traces.ResourceSpans().AppendEmpty()
		resource.Resource().Attributes().PutStr("service.name", "shop")
		spans := resource.ScopeSpans().AppendEmpty().Spans()
		for _, name := range some {
			r.queued++
			s := spans.AppendEmpty()
			s.SetName(name)
			s.SetTraceID(pcommon.TraceID(uuid.New()))
			s.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, uint64(r.queued))))
			s.Attributes().PutStr("pad", strings.Repeat("x", size))
		}
		records = append(records, encode(traces))
	}
	r.arrivals <- records
	if r.forwarder == nil {
		r.start()
	}
}

func (r *rig) Next(ctx context.Context, until <-chan time.Time) (records []Record) {
	select {
	case records = <-r.arrivals:
	case <-until:
	case <-ctx.Done():
	}
	return records
}

func (r *rig) Done(receipt Receipt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.receipt.Add(receipt)
}

func (r *rig) save(suffix string, request []byte) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.saveErr != nil {
		return "", r.saveErr
	}
	r.aside = append(r.aside, request)
	return suffix, nil
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) settled() Receipt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.receipt
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// want waits until all that was queued is settled.
func (r *rig) want(receipt Receipt) {
	r.Helper()
	backendtest.Await(r, "the queue to drain", func() bool { return r.settled().Total() >= r.queued })
	if got := r.settled(); got != receipt || len(r.aside) != receipt.Refused {
		r.Errorf("got %+v with %d set aside, want %+v", got, len(r.aside), receipt)
	}
}

// wantArrived checks how many spans of each name the backend accepted, probes aside.
func (r *rig) wantArrived(want map[string]int) {
	r.Helper()
	got := map[string]int{}
	for _, s := range r.backend.Spans() {
		if s.Name != probeName {
			got[s.Name]++
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("spans at the backend (-want +got):\n%s", diff)
	}
}

// wantKept checks that delivery fails again and again for the given reason, and settles nothing.
func (r *rig) wantKept(reason string) {
	r.Helper()
	backendtest.Await(r, "two failures", func() bool { return r.forwarder.Health().Failures >= 2 })
	if health := r.forwarder.Health(); r.settled().Total() != 0 || health.FailingSince.IsZero() || !strings.Contains(health.LastError, reason) {
		r.Errorf("settled %+v with %+v, want nothing and %q", r.settled(), health, reason)
	}
}
