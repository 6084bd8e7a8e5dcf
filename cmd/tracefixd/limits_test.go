package main

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
)

var requestMiB = flag.Int("request-mib", 4, "receiver.max_request_size in TestManySendersOfTheLargestRequest")

// wantPeakUnder checks the most memory that the daemon has had resident, where the system tells.
func (s *site) wantPeakUnder(limitMiB int) {
	s.Helper()
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid))
	_, rest, found := strings.Cut(string(text), "VmHWM:")
	if !found {
		s.Skip("no peak memory on this system")
	}
	var peakKiB int
	must(fmt.Sscan(rest, &peakKiB))
	s.Logf("peak resident memory: %d MiB", peakKiB>>10)
	if peakKiB>>10 > limitMiB {
		s.Errorf("want at most %d MiB", limitMiB)
	}
}

// nested returns a request with an attribute of arrays in arrays.
func nested(depth int) []byte {
	var reversed []byte
	wrap := func(fields ...protowire.Number) {
		for _, field := range fields {
			header := protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.BytesType), uint64(len(reversed)))
			slices.Reverse(header)
			reversed = append(reversed, header...)
		}
	}
	for range depth {
		wrap(1, 5) // ArrayValue.values, AnyValue.array_value
	}
	wrap(2, 9, 2, 2, 1) // KeyValue.value, Span.attributes, spans, scope_spans, resource_spans
	slices.Reverse(reversed)
	return reversed
}

func TestOversizedInputCostsOnlyItself(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil).start()
	var member bytes.Buffer
	zipper := gzip.NewWriter(&member)
	must(zipper.Write(make([]byte, 4<<20)))
	check(zipper.Close())
	const depth = 200_000
	deepJSON := `{"resourceSpans":[{"scopeSpans":[{"spans":[{"attributes":[{"key":"k","value":` +
		strings.Repeat(`{"arrayValue":{"values":[`, depth) + strings.Repeat(`]}}`, depth) + `}]}]}]}]}`
	for name, c := range map[string]struct {
		answer
		status  int
		setting string
	}{
		"4 GiB of gzip": {s.post("/v1/traces", bytes.Repeat(member.Bytes(), 1024), "Content-Encoding", "gzip"), 413, "receiver.max_request_size"},
		"deep protobuf": {s.post("/v1/traces", nested(depth)), 400, "receiver.max_depth"},
		"deep JSON":     {s.post("/v1/traces", []byte(deepJSON), "Content-Type", "application/json"), 400, "receiver.max_depth"},
		"deep events":   {s.post("/v1/events/llm-sdk", []byte(strings.Repeat(`{"a":`, depth)+"1"+strings.Repeat("}", depth))), 400, "receiver.max_depth"},
	} {
		equal(t, name, c.answer.status, c.status)
		contains(t, c.body, c.setting)
	}
	s.wantWholeOnceDrained(s.sendRuns(1))
	equal(t, "refusals", s.figures().sum("requests_refused_total"), 4)
	equal(t, "received", s.figures().sum("spans_received_total"), len(wholeRun))
	s.wantPeakUnder(128)
}

func TestStalledUploadsLetBatchesPass(t *testing.T) {
	t.Parallel()
	const announced = 24 << 20
	s := newSite(t, nil).start()
	for range 2 {
		conn := must(net.Dial("tcp", s.address("http")))
		defer conn.Close()
		const head = "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
		must(fmt.Fprintf(conn, head+"Content-Length: %d\r\n\r\n", announced))
		must(conn.Write(make([]byte, announced-1)))
	}
	batch := newRuns(60).request(wholeRun, 400)
	s.send(batch)
	equal(t, "status over gRPC", s.export(batch), http.StatusOK)
}

// sharedCodec lets all senders share one encoded request.
type sharedCodec struct{}

func (sharedCodec) Name() string                         { return "proto" }
func (sharedCodec) Unmarshal(mem.BufferSlice, any) error { return nil }
func (sharedCodec) Marshal(request any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(request.([]byte))}, nil
}

// export sends over a gRPC connection of its own, and returns the HTTP status that the reply stands for.
func (s *site) export(request []byte) int {
	conn := must(grpc.NewClient(s.address("grpc"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	const method = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	err := conn.Invoke(s.Context(), method, request, nil, grpc.ForceCodecV2(sharedCodec{}))
	return map[codes.Code]int{codes.OK: http.StatusOK, codes.Unavailable: http.StatusServiceUnavailable}[status.Code(err)]
}

// Nothing in these requests is stripped, which is the worst case. GOMEMLIMIT is what the daemon derives from a container's limit.
func TestManySendersOfTheLargestRequest(t *testing.T) {
	const senders, padding, containerMiB = 200, 2000, 256
	t.Setenv("GOMEMLIMIT", fmt.Sprintf("%dMiB", containerMiB*7/10))
	limit := *requestMiB << 20
	s := newSite(t, settings{"receiver.max_request_size": fmt.Sprint(limit), "receiver.max_in_flight": fmt.Sprint(2 * limit)}).start()
	r := newRuns(limit / len(newRuns(1).request(wholeRun, padding)))
	request := r.request(wholeRun, padding)
	var taken atomic.Int64
	var group sync.WaitGroup
	for sender := range senders {
		group.Go(func() {
			var status int
			if sender%2 == 0 {
				status = s.export(request)
			} else {
				status = s.post("/v1/traces", request).status
			}
			if status == http.StatusOK {
				taken.Add(1)
			} else if status != http.StatusServiceUnavailable && status != 0 { // a refusal may end in a closed connection
				t.Errorf("status %d", status)
			}
		})
	}
	group.Wait()
	s.wantWholeOnceDrained(r, s.sendRuns(1))
	f := s.figures()
	equal(t, "received", f.sum("spans_received_total"), (int(taken.Load())*r.count+1)*len(wholeRun))
	equal(t, "refused", f.sum("requests_refused_total"), senders-int(taken.Load()))
	t.Logf("%d of %d requests of %d bytes were taken", taken.Load(), senders, len(request))
	s.wantPeakUnder(containerMiB)
}
