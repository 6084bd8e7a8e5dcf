package otlp

import (
	"bytes"
	"context"
	"encoding/binary"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"tracefixd/otlp/backendtest"
	"tracefixd/span"
)

// rig is a Forwarder between a queue in memory and a backend.
type rig struct {
	*testing.T
	backend   *backendtest.Backend
	config    Config
	forwarder *Forwarder
	stop      func()
	arrivals  chan []span.Outgoing
	queued    int

	mu      sync.Mutex
	receipt Receipt
	aside   [][]byte
	log     bytes.Buffer
}

func newRig(t *testing.T, protocol Protocol) *rig {
	t.Parallel()
	r := &rig{T: t, backend: backendtest.Start(t, nil), config: DefaultConfig(), arrivals: make(chan []span.Outgoing, 100)}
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
	client, err := NewClient(r.config)
	if err != nil {
		r.Fatal(err)
	}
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
	origin := span.NewOrigin("shop", "test").Pack()
	var spans []span.Outgoing
	for _, name := range names {
		r.queued++
		s := span.Span{TraceID: span.TraceID{1}, Name: name, Start: 1, End: 2, Attrs: span.Attrs{{Key: "pad", Value: span.Str(strings.Repeat("x", size))}}}
		binary.BigEndian.PutUint64(s.ID[:], uint64(r.queued))
		spans = append(spans, span.Outgoing{Packed: span.Packed{Origin: origin, Body: string(s.Append(nil))}, Edit: string((&span.Edit{ID: s.ID}).Append(nil))})
	}
	r.arrivals <- spans
	if r.forwarder == nil {
		r.start()
	}
}

func (r *rig) Next(ctx context.Context, until <-chan time.Time) (spans []span.Outgoing) {
	select {
	case spans = <-r.arrivals:
	case <-until:
	case <-ctx.Done():
	}
	return spans
}

func (r *rig) Done(receipt Receipt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.receipt.Add(receipt)
}

func (r *rig) save(suffix string, request []byte) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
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

// wantArrived checks how many spans of each name the backend accepted.
func (r *rig) wantArrived(want map[string]int) {
	r.Helper()
	got := map[string]int{}
	for _, s := range r.backend.Spans() {
		got[s.Name]++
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
