package pipeline_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// underResources returns a request with resources of about kilobytes each, and a root span of each trace under them.
// The traces are numbered from first, and each resource has traces of its own unless they are shared.
func underResources(resources, kilobytes, first, traces int, shared bool) []byte {
	request := ptrace.NewTraces()
	for n := range resources {
		resource := request.ResourceSpans().AppendEmpty()
		for i := range kilobytes / 2 {
			resource.Resource().Attributes().PutStr(fmt.Sprint("app.k", i), fmt.Sprint(n)+strings.Repeat("v", 2000))
		}
		list := resource.ScopeSpans().AppendEmpty().Spans()
		for i := range traces {
			s := list.AppendEmpty()
			s.SetTraceID(pcommon.TraceID(traceOf(first + i)))
			s.SetSpanID(pcommon.SpanID{1, byte(n), byte(n >> 8)})
			s.SetStartTimestamp(1e18)
			s.SetEndTimestamp(1e18)
		}
		if !shared {
			first += traces
		}
	}
	return must((&ptrace.ProtoMarshaler{}).MarshalTraces(request))
}

func TestRepeatsOfAResourceCountTowardTheStoresLimit(t *testing.T) {
	r := onDisk(t, "semconv: {keep: app.*}\nstore: {max_size: 8MiB}")
	r.backendDown = true
	_, err := r.try("otlp-proto", underResources(1, 900, 0, 30000, false))
	if limit, ok := errors.AsType[*decode.LimitError](err); !ok || limit.Setting != "store.max_size" {
		t.Fatalf("a request that can never fit: error %v, and %d bytes stored", err, r.Snapshot().StoreBytes)
	}

	r.post("otlp-proto", underResources(1, 900, 0, 8000, false))
	second := underResources(1, 900, 8000, 8000, false)
	_, err = r.try("otlp-proto", second)
	if _, ok := errors.AsType[*decode.UnavailableError](err); !ok || !strings.Contains(err.Error(), "store.max_size") {
		t.Fatalf("a request that can fit later: error %v, and %d bytes stored", err, r.Snapshot().StoreBytes)
	}
	r.take("otlp", span.Traces)
	r.flush().wait(time.Minute).post("otlp-proto", second)
}

func TestRecordsCountTheirResources(t *testing.T) {
	for name, body := range map[string][]byte{
		"many resources":                  underResources(1500, 8, 0, 1, false),
		"large resources that take turns": underResources(8, 900, 0, 100, true),
	} {
		r := onDisk(t, "semconv: {keep: app.*}")
		r.backendDown = true
		spans, total := 0, 0
		for _, record := range r.post("otlp-proto", body).flush().take("otlp", span.Traces) {
			if len(record.Request) >= 4<<20 {
				t.Errorf("%s: a record of %d bytes", name, len(record.Request))
			}
			spans += must((&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(record.Request)).SpanCount()
			total += len(record.Request)
		}
		equal(t, name+": spans", spans, must((&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(body)).SpanCount())
		if total > 2*len(body) {
			t.Errorf("%s: %d bytes of records for a body of %d", name, total, len(body))
		}
	}
}

func TestSchemaURLsAfterTheSpansReachEveryScope(t *testing.T) {
	for _, padding := range []int{0, 2 << 20} {
		scope := func(n int) string {
			return fmt.Sprintf(`{"scope":{"name":"s%d"},"spans":[{"traceId":"%032x","spanId":"%016x",`+
				`"endTimeUnixNano":"1000000000000000000"}],"schemaUrl":"scope-s%[1]d"}`, n, n, n)
		}
		resource := func(n int) string {
			return fmt.Sprintf(`{"resource":{},"scopeSpans":[%s,%s],"schemaUrl":"r%d"}`, scope(n), scope(n+1), n)
		}
		r := onDisk(t, "")
		r.backendDown = true
		r.post("otlp", []byte(`{"resourceSpans":[`+resource(1)+","+resource(3)+strings.Repeat(" ", padding)+"]}"))
		var got []string
		for _, record := range r.take("otlp", span.Traces) {
			for _, resource := range must((&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(record.Request)).ResourceSpans().All() {
				for _, scope := range resource.ScopeSpans().All() {
					got = append(got, resource.SchemaUrl()+" "+scope.SchemaUrl())
				}
			}
		}
		equal(t, "schemas", strings.Join(got, ", "), "r1 scope-s1, r1 scope-s2, r3 scope-s3, r3 scope-s4")
	}
}
