package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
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

	"tracefixd/span/tagged"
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

// peakMiB is the most memory that the largest requests may take.
const peakMiB = 192

// sendFromMany has 200 senders send a request at once, half of them over gRPC. It returns how many were taken.
func (s *site) sendFromMany(request []byte) int {
	const senders = 200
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
				s.Errorf("status %d", status)
			}
		})
	}
	group.Wait()
	equal(s, "refused", s.figures().sum("requests_refused_total"), senders-int(taken.Load()))
	s.Logf("%d of %d requests of %d bytes were taken", taken.Load(), senders, len(request))
	return int(taken.Load())
}

// Nothing in these requests is stripped.
func TestManySendersOfTheLargestRequest(t *testing.T) {
	const padding = 2000
	limit := *requestMiB << 20
	s := newSite(t, settings{"receiver.max_request_size": fmt.Sprint(limit), "receiver.max_in_flight": fmt.Sprint(2 * limit)}).start()
	r := newRuns(limit / len(newRuns(1).request(wholeRun, padding)))
	taken := s.sendFromMany(r.request(wholeRun, padding))
	s.wantWholeOnceDrained(r, s.sendRuns(1))
	equal(t, "received", s.figures().sum("spans_received_total"), (taken*r.count+1)*len(wholeRun))
	s.wantPeakUnder(peakMiB)
}

// field returns a protobuf field of the given parts.
func field(number tagged.Number, parts ...[]byte) []byte {
	return tagged.Text(nil, number, slices.Concat(parts...))
}

// tinySpan returns the only span of trace n, as a field of ScopeSpans.
func tinySpan(n uint64) []byte {
	id := binary.BigEndian.AppendUint64(nil, n)
	return field(2, field(1, id, id), field(2, id), tagged.Fixed64(nil, 7, 1e18))
}

// repeated returns as many numbered pieces as fit in the default receiver.max_request_size.
func repeated(piece func(n uint64) []byte) []byte { return repeatedTo(32<<20, piece) }

func repeatedTo(size int, piece func(n uint64) []byte) (all []byte) {
	for n := uint64(1); len(all) < size-1024; n++ {
		all = append(all, piece(n)...)
	}
	return all
}

func TestManySendersOfAnOriginForEachSpan(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends a million spans")
	}
	withResource := func(n uint64) []byte {
		service := field(1, field(1, []byte("service.name")), field(2, field(1, fmt.Append(nil, "s", n))))
		return field(1, field(1, service), field(2, tinySpan(n)))
	}
	withScope := func(n uint64) []byte { return field(2, field(1, field(1, fmt.Append(nil, "s", n))), tinySpan(n)) }
	for name, request := range map[string][]byte{
		"resources":       repeated(withResource),
		"scopes":          field(1, repeated(withScope)),
		"1 MiB of scopes": field(1, repeatedTo(1<<20, withScope)),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, settings{"otlp.drain_timeout": "200ms"})
			s.backend.SetDown(true) // it would keep every span
			if s.start().sendFromMany(request) == 0 {
				t.Error("no request was taken")
			}
			s.wantPeakUnder(peakMiB)
		})
	}
}

func TestTheLargestRequestOfOneTraceWithTokens(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends a million spans")
	}
	// Each span with tokens is below the one before, and the others fill the request.
	chain := func(withTokens uint64) []byte {
		id := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
		return field(1, field(2, repeated(func(n uint64) []byte {
			parent, tokens := id(1), []byte(nil)
			if n <= withTokens {
				parent, tokens = id(n-1), field(9, field(1, []byte("gen_ai.usage.input_tokens")), field(2, tagged.Uint(nil, 3, 1e6-n)))
			}
			return field(2, field(1, id(1), id(1)), field(2, id(n)), field(4, parent), tagged.Fixed64(nil, 7, 1e18), tagged.Fixed64(nil, 8, 2e18), tokens)
		})))
	}
	s := newSite(t, settings{"otlp.drain_timeout": "200ms"})
	s.backend.SetDown(true) // it would keep every span
	refused := s.start().post("/v1/traces", chain(300_000), "Content-Type", "application/x-protobuf")
	equal(t, "status", refused.status, http.StatusBadRequest)
	equal(t, "mentions of the limit", strings.Count(refused.body, "170,000 model calls"), 1)
	equal(t, "received", s.figures().sum("spans_received_total"), 0)
	equal(t, "status", s.post("/v1/traces", chain(42_000), "Content-Type", "application/x-protobuf").status, http.StatusOK)
	s.wantPeakUnder(peakMiB)
}

func TestTheLargestRequestOfSmallRecords(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends half a million records")
	}
	for format, record := range map[string]string{
		"funkai":    `{"trace":[{"id":"a","type":"agent","startedAt":%[1]d,"finishedAt":%[1]d,"input":"%[2]s","output":"%[2]s"}]}`,
		"agent-mcp": `{"task_id":"%d","type":"TOOL_CALL","created_at":1e9,"payload":{"arguments":"%[2]s%[2]s"}}`,
		"llm-sdk":   `{"type":"llm","traceId":"one","spanId":"%[1]d","endTime":%[1]d,"name":"%[2]s%[2]s"}`,
	} {
		t.Run(format, func(t *testing.T) {
			s := newSite(t, settings{"otlp.drain_timeout": "200ms"})
			s.backend.SetDown(true) // it would keep every span
			body := repeated(func(n uint64) []byte { return fmt.Appendf(nil, record, 1798868834000+n, strings.Repeat("x", 50)) })
			equal(t, "status", s.start().post("/v1/events/"+format, body).status, http.StatusOK)
			s.wantPeakUnder(peakMiB)
		})
	}
}
