package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tracefixd/otlp/backendtest"
	"tracefixd/span/tagged"
)

func (s *site) postJSON(path, body string) answer {
	s.Helper()
	a := s.post(path, []byte(body), "Content-Type", "application/json")
	if a.status != http.StatusOK {
		s.Fatalf("got %+v", a)
	}
	return a
}

func (s *site) sendCapture() {
	s.Helper()
	for line := range strings.Lines(string(must(os.ReadFile("../../testdata/frameworks/openinference-langchain/traces.otlp.jsonl")))) {
		s.postJSON("/v1/traces", line)
	}
}

func (s *site) diskHasContent() (found bool) {
	walk(s.storeDir(), func(path string, _ fs.FileInfo) {
		content, _ := os.ReadFile(path)
		found = found || bytes.Contains(content, []byte("CANARY"))
	})
	return found
}

func (s *site) awaitDelivery(destination string) {
	s.Helper()
	s.await("delivery to "+destination, func() bool {
		f := s.figures()
		return f.sum(`spans_waiting{place="holding"`)+f.sum(`destination_waiting{destination="`+destination) == 0
	})
}

const (
	appLogs = `{"resourceLogs":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]},
		"scopeLogs":[{"logRecords":[
		{"timeUnixNano":"1790000000000000000","severityNumber":17,"body":{"stringValue":"could not mail the receipt to jane@example.com"},
		 "attributes":[{"key":"order.id","value":{"stringValue":"o-17"}},{"key":"prompt","value":{"stringValue":"CANARY"}}]},
		{"timeUnixNano":"1790000000000000000","eventName":"gen_ai.user.message",
		 "body":{"kvlistValue":{"values":[{"key":"content","value":{"stringValue":"CANARY from bob@example.com"}}]}}}
		]}],"schemaUrl":"https://opentelemetry.io/schemas/1.37.0"}]}`
	appMetrics = `{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"orders","sum":{"aggregationTemporality":2,"dataPoints":[
		{"timeUnixNano":"1","asInt":"3","attributes":[{"key":"user.email","value":{"stringValue":"jane@example.com"}}]},
		{"timeUnixNano":"1","asInt":"4","attributes":[{"key":"user.email","value":{"stringValue":"bob@example.com"}}]},
		{"timeUnixNano":"1","asInt":"5","attributes":[{"key":"plan","value":{"stringValue":"pro"}}]}]}}]}]}]}`
)

func TestASignalWithoutADestinationIsReported(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil).start()
	contains(t, s.postJSON("/v1/logs", appLogs).body, `"rejectedLogRecords":"2","errorMessage":"record 1: no destination takes logs; the daemon forwards them if otlp.signals`)
	contains(t, s.postJSON("/v1/metrics", appMetrics).body, `"rejectedDataPoints":"3","errorMessage":"no destination takes metrics; the daemon forwards them if otlp.signals`)
	s.awaitLog("no destination takes logs")
	equal(t, "dropped", s.figures().sum(`records_dropped_total{reason="no_destination"`), 5)
	_, page := s.get("/")
	contains(t, page, "data points without a destination")
}

func TestLogsAndMetricsGetTheContentPolicy(t *testing.T) {
	for _, protocol := range []string{"grpc", "http"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			tool := backendtest.Start(t, nil)
			s := newSite(t, settings{
				"otlp.signals": []string{"traces", "logs", "metrics"}, "otlp.protocol": protocol,
				"destinations.tool": settings{"endpoint": tool.URL + "/v1/traces", "protocol": "http", "signals": "logs", "content": "events"},
			})
			plain, full := s.backend.Keep(), tool.Keep()
			s.start()
			equal(t, "reply", s.postJSON("/v1/logs", appLogs).body+s.postJSON("/v1/metrics", appMetrics).body, "{}{}")
			s.stop()
			s.start().postJSON("/v1/metrics", appMetrics)
			s.stop()

			for _, got := range []string{plain.JSON(), full.JSON()} {
				for _, want := range []string{"could not mail the receipt to [email]", `"o-17"`, `"severityNumber":17`, "schemas/1.37.0"} {
					contains(t, got, want)
				}
				equal(t, "addresses", strings.Count(got, "example.com"), 0)
			}
			equal(t, "marks without content", strings.Count(plain.JSON(), "CANARY"), 0)
			equal(t, "marks with content", strings.Count(full.JSON(), "CANARY"), 1)
			contains(t, full.JSON(), "CANARY from [email]")
			equal(t, "metrics where only logs go", strings.Count(full.JSON(), "orders"), 0)

			series := map[string]string{}
			for line := range strings.Lines(plain.JSON()) {
				for _, point := range gjson.Get(line, "resourceMetrics.0.scopeMetrics.0.metrics.0.sum.dataPoints").Array() {
					series[point.Get("attributes").Raw] += point.Get("asInt").Str
				}
			}
			equal(t, "series, which a restart leaves as they were", len(series), 3)
			equal(t, "the series that needed no change", series[`[{"key":"plan","value":{"stringValue":"pro"}}]`], "55")
		})
	}
}

func TestContentLeavesTheDiskWhileAnotherDestinationIsDown(t *testing.T) {
	t.Parallel()
	tool := backendtest.Start(t, nil)
	s := newSite(t, settings{"store.max_size": "8MiB", "destinations.tool": settings{"endpoint": tool.URL, "content": "attributes"}})
	plain, full := s.backend.Keep(), tool.Keep()
	s.backend.SetDown(true)
	tool.SetDown(true)
	s.start().sendCapture()
	s.await("the capture's release", func() bool { return s.figures().sum(`spans_waiting{place="holding"`) == 0 })
	for range 3 { // more than a segment
		s.send(newRuns(100).request(wholeRun, 200))
	}
	if !s.diskHasContent() {
		t.Fatal("the content is not durable")
	}
	tool.SetDown(false)
	s.await("the content's erasure", func() bool { return !s.diskHasContent() })
	prompt := field(9, field(1, []byte("gen_ai.input.messages")), field(2, field(1, []byte("the last CANARY"))))
	s.send(field(1, field(2, field(2, tinySpan(1)[2:], tagged.Fixed64(nil, 8, 1e18+1), prompt))))
	s.await("the last span", func() bool { return strings.Contains(full.JSON(), "the last CANARY") })
	s.await("erasure in the newest segment", func() bool { return !s.diskHasContent() })
	s.kill()
	s.backend.SetDown(false)
	s.start().drained()
	equal(t, "damage", s.figures().sum("store_damage_total"), 0)
	equal(t, "spans", len(s.backend.Spans()), 17+2700+1)
	equal(t, "marks without content", strings.Count(plain.JSON(), "CANARY"), 0)
	contains(t, full.JSON(), `{"key":"gen_ai.input.messages","value":{"stringValue":"[{\"role\":`)
}

func TestNarrowingAppliesToBatchesThatAreBeingRetried(t *testing.T) {
	t.Parallel()
	s := newSite(t, settings{"semconv.content": "attributes"})
	s.backend.Always(backendtest.Reply{Status: http.StatusUnauthorized})
	s.start().sendCapture()
	s.await("an attempt", func() bool { return s.backend.Requests() > 0 })
	s.reload(settings{"semconv.content": "none", "otlp.headers": settings{"reloaded": "yes"}})
	var kept backendtest.Kept
	s.backend.Answer(func(r *backendtest.Request) backendtest.Reply {
		if r.HTTP.Header.Get("reloaded") == "" {
			return backendtest.Reply{Status: http.StatusUnauthorized}
		}
		return kept.Accept(r)
	})
	equal(t, "forwarded", s.drained().sum("spans_forwarded_total"), 17)
	equal(t, "marks", strings.Count(kept.JSON(), "CANARY"), 0)
	s.await("the content's deletion", func() bool { return !s.diskHasContent() })
}

func TestDropOldestHoldsUpNobody(t *testing.T) {
	t.Parallel()
	tool := backendtest.Start(t, nil)
	tool.SetDown(true)
	s := newSite(t, settings{"store.max_size": "4MiB", "destinations.tool": settings{"endpoint": tool.URL, "when_full": "drop_oldest"}}).start()
	var all []runs
	for range 120 {
		all = append(all, newRuns(20))
		s.send(all[len(all)-1].request(wholeRun, 400))
		s.awaitDelivery("otlp")
	}
	s.wantWhole(all...)
	s.awaitLog("loses its oldest records")
	tool.SetDown(false)
	s.awaitDelivery("tool")

	f, traces := s.figures(), map[string]bool{}
	for _, span := range tool.Spans() {
		traces[span.Trace.String()] = true
	}
	givenUp := f.sum(`destination_dropped_total{destination="tool",reason="given_up"`)
	equal(t, "spans accounted for", givenUp+f.sum(`destination_forwarded_total{destination="tool"`), 120*20*9)
	if givenUp < 120*20*9/2 || !traces[all[119].traceID(0).String()] || traces[all[60].traceID(0).String()] {
		t.Errorf("%d spans were given up, and %d traces arrived", givenUp, len(traces))
	}
	equal(t, "damage", f.sum("store_damage_total"), 0)
}

func TestRefuseLosesNothing(t *testing.T) {
	t.Parallel()
	tool := backendtest.Start(t, nil)
	tool.SetDown(true)
	s := newSite(t, settings{"store.max_size": "2MiB", "destinations.tool": settings{"endpoint": tool.URL}}).start()
	acknowledged := 0
	for s.post("/v1/traces", newRuns(20).request(wholeRun, 400)).status == http.StatusOK {
		acknowledged += 20 * 9
	}
	s.awaitDelivery("otlp")
	tool.SetDown(false)
	s.awaitDelivery("tool")
	equal(t, "spans", fmt.Sprint(len(tool.Spans()), len(s.backend.Spans())), fmt.Sprint(acknowledged, acknowledged))
	s.insist(newRuns(1).request(wholeRun, 0))
}

func TestAReloadAddsAndRemovesDestinations(t *testing.T) {
	t.Parallel()
	tool := backendtest.Start(t, nil)
	s := newSite(t, nil)
	s.backend.SetDown(true)
	s.start().sendRuns(1)
	s.reload(settings{"destinations.tool": settings{"endpoint": tool.URL}})
	contains(t, s.awaitLog("a destination is added"), `"destination":"tool"`)
	s.sendRuns(2)
	s.awaitDelivery("tool")
	equal(t, "spans after the reload", len(tool.Spans()), 18)

	s.reload(settings{"otlp.endpoint": ""})
	contains(t, s.awaitLog("its backlog is dropped"), `"destination":"otlp","signal":"traces","backlog":27`)
	s.sendRuns(1)
	f := s.drained()
	equal(t, "given up and forwarded", fmt.Sprint(f.dropped("given_up"), f.sum("spans_forwarded_total")), "27 9")

	s.stop()
	delete(s.settings, "destinations.tool")
	s.configure(settings{"otlp.endpoint": s.backend.URL})
	contains(t, s.start().awaitLog("its backlog is dropped"), `"destination":"tool","signal":"traces","backlog":0`)
	equal(t, "recovered", s.figures().sum("spans_recovered_total"), 0)
}

func TestTheStatusPageTellsOfARemovedDestinationsBacklog(t *testing.T) {
	t.Parallel()
	tool := backendtest.Start(t, nil)
	tool.SetDown(true)
	s := newSite(t, settings{"destinations.tool": settings{"endpoint": tool.URL}})
	s.start().sendRuns(1)
	s.awaitDelivery("otlp")
	delete(s.settings, "destinations.tool")
	s.reload(nil)
	s.awaitLog("its backlog is dropped")
	_, page := s.get("/")
	contains(t, page, "still queued for a destination that was removed")
}

func TestOneBadDataPointIsSetAside(t *testing.T) {
	t.Parallel()
	s := newSite(t, settings{"otlp.signals": []string{"traces", "metrics"}})
	var kept backendtest.Kept
	s.backend.Answer(func(r *backendtest.Request) backendtest.Reply {
		var alone backendtest.Kept
		alone.Accept(r)
		if strings.Contains(alone.JSON(), `"pro"`) {
			return backendtest.Reply{Status: http.StatusBadRequest}
		}
		return kept.Accept(r)
	})
	s.start().postJSON("/v1/metrics", appMetrics)
	s.awaitDelivery("otlp")
	contains(t, s.awaitLog("it is set aside"), "refused a data point")
	equal(t, "good points", strings.Count(kept.JSON(), "tracefix.series"), 2)
	equal(t, "refused", s.figures().sum(`destination_dropped_total{destination="otlp",reason="backend_refused",signal="metrics"`), 1)
}
