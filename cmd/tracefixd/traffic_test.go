package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/otlp/backendtest"
)

// step is a span of the run that every test trace is.
type step struct {
	id, parent byte
	name       string
	tokens     int64
}

// levels is that run, from the root down. rules removes the spans with even ids, and what is below the health check.
var (
	levels = [][]step{
		{{1, 0, "agent", 0}},
		{{2, 1, "glue", 0}, {4, 1, "health", 0}, {3, 1, "tool", 0}},
		{{5, 2, "chat", 100}, {6, 2, "glue", 20}, {7, 4, "ping", 0}, {8, 2, "glue", 0}, {9, 8, "chat", 3}},
	}
	wholeRun = slices.Concat(levels...)
	rules    = []settings{{"action": "splice", "attributes": settings{"app.step": "glue"}}, {"action": "prune", "name": "health"}}
)

const tokensInRun = 123

// runs is a range of traces.
type runs struct {
	first uint64
	count int
	// began is in the past for all their spans.
	began time.Time
}

var lastRun atomic.Uint64

func newRuns(count int) runs {
	return runs{lastRun.Add(uint64(count)) - uint64(count) + 1, count, time.Now().Add(-time.Second)}
}

func (r runs) traceID(n int) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[8:], r.first+uint64(n))
	return id
}

// request encodes the given steps of each run, with about padding bytes of attributes on each.
func (r runs) request(steps []step, padding int) []byte {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "shop")
	list := resource.ScopeSpans().AppendEmpty().Spans()
	for n := range r.count {
		for _, step := range steps {
			s := list.AppendEmpty()
			s.SetTraceID(r.traceID(n))
			s.SetSpanID(pcommon.SpanID{7: step.id})
			s.SetParentSpanID(pcommon.SpanID{7: step.parent})
			s.SetName(step.name)
			s.Attributes().PutStr("app.step", step.name) // a model call is renamed
			s.SetStartTimestamp(pcommon.NewTimestampFromTime(r.began) + pcommon.Timestamp(step.id))
			s.SetEndTimestamp(s.StartTimestamp() + 1000)
			if step.tokens > 0 {
				s.Attributes().PutStr("gen_ai.operation.name", "chat")
				s.Attributes().PutInt("gen_ai.usage.input_tokens", step.tokens)
			}
			const passes = 200 // the content policy passes an id of this length
			for i := range padding / passes {
				s.Attributes().PutStr(string(rune('a'+i))+".order.id", strings.Repeat("x", passes))
			}
		}
	}
	return must((&ptrace.ProtoMarshaler{}).MarshalTraces(traces))
}

// answer is the daemon's reply. Its status is 0 if there was none.
type answer struct {
	status     int
	retryAfter string
	body       string
}

// post sends protobuf, unless headers, which are names and values in turn, say otherwise.
func (s *site) post(path string, body []byte, headers ...string) answer {
	ready := s.ready.Load()
	if ready == nil {
		return answer{}
	}
	request := must(http.NewRequestWithContext(s.Context(), http.MethodPost, "http://"+ready.Get("http").Str+path, bytes.NewReader(body)))
	request.Header.Set("Content-Type", "application/x-protobuf")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body) // the status is what counts
	return answer{response.StatusCode, response.Header.Get("Retry-After"), string(reply)}
}

// send expects an acknowledgement.
func (s *site) send(request []byte, headers ...string) {
	s.Helper()
	if a := s.post("/v1/traces", request, headers...); a.status != http.StatusOK {
		s.Fatalf("got %+v", a)
	}
}

// sendRuns sends count whole runs, in one request.
func (s *site) sendRuns(count int) runs {
	s.Helper()
	r := newRuns(count)
	s.send(r.request(wholeRun, 0))
	return r
}

// insist retries as an exporter does, until request is acknowledged or the test ends.
func (s *site) insist(request []byte) {
	for s.Context().Err() == nil {
		switch a := s.post("/v1/traces", request); a.status {
		case http.StatusOK:
			return
		case 0, http.StatusServiceUnavailable:
			time.Sleep(10 * time.Millisecond)
		default:
			s.Errorf("got %+v", a)
			return
		}
	}
}

// arrived returns the backend's traces, and checks that a span that came twice came in one form.
func (s *site) arrived() map[pcommon.TraceID][]backendtest.Span {
	s.Helper()
	traces := map[pcommon.TraceID][]backendtest.Span{}
	for _, span := range s.backend.Spans() {
		if earlier := find(traces[span.Trace], span.ID); earlier == nil {
			traces[span.Trace] = append(traces[span.Trace], span)
		} else if *earlier != span {
			s.Fatalf("a span came in two forms:\n%+v\n%+v", *earlier, span)
		}
	}
	return traces
}

func find(trace []backendtest.Span, id pcommon.SpanID) *backendtest.Span {
	if at := slices.IndexFunc(trace, func(s backendtest.Span) bool { return s.ID == id }); at >= 0 {
		return &trace[at]
	}
	return nil
}

// wantWhole checks that each run reached the backend with one root, no orphan, all its tokens and all that no rule removes.
func (s *site) wantWhole(all ...runs) {
	s.Helper()
	traces := s.arrived()
	for _, r := range all {
		for n := range r.count {
			if fault := faultOf(traces[r.traceID(n)]); fault != "" {
				s.Fatalf("trace %s has %s: %+v", r.traceID(n), fault, traces[r.traceID(n)])
			}
		}
	}
}

func faultOf(trace []backendtest.Span) string {
	for _, id := range []byte{1, 3, 5, 9} {
		if find(trace, pcommon.SpanID{7: id}) == nil {
			return "lost a span"
		}
	}
	var tokens int64
	for _, span := range trace {
		if tokens += span.InputTokens; span.Name != "agent" && find(trace, span.Parent) == nil {
			return "an orphan or a second root"
		}
	}
	if tokens != tokensInRun {
		return "the wrong sum of tokens"
	}
	return ""
}

// walk visits dir and all below it, except what vanishes meanwhile.
func walk(dir string, visit func(path string, info fs.FileInfo)) {
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return nil
	})
}

func (s *site) diskUsed() int64 { return diskUsage(s.storeDir()) }

func diskUsage(dir string) (bytes int64) {
	walk(dir, func(_ string, info fs.FileInfo) { bytes += info.Sys().(*syscall.Stat_t).Blocks * 512 })
	return bytes
}
