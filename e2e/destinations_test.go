package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"tracefixd/bench/rig"
	"tracefixd/otlp/backendtest"
)

// startRelay runs a Collector that passes logs and metrics on to a backend, and returns its HTTP address.
func startRelay(t *testing.T, to *backendtest.Backend) string {
	t.Helper()
	listens := freeAddresses(t, 1)
	startServer(t, collectorBinary(t), fmt.Appendf(nil, `
receivers: {otlp: {protocols: {http: {endpoint: "%s"}}}}
exporters: {otlp_grpc: {endpoint: "%s", tls: {insecure: true}}}
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    logs: {receivers: [otlp], exporters: [otlp_grpc]}
    metrics: {receivers: [otlp], exporters: [otlp_grpc]}
`, listens[0], strings.TrimPrefix(to.URL, "http://")), listens)
	return listens[0]
}

// postSignal sends what Node's auto-instrumentations exported of one signal, and returns it.
func postSignal(t *testing.T, daemon *rig.Daemon, signal string) []byte {
	t.Helper()
	body, err := base64.StdEncoding.DecodeString(string(repoFile(t, "testdata/signals/"+signal+".otlp.pb.b64")))
	must(t, err)
	reply, err := http.Post("http://"+daemon.HTTP+"/v1/"+signal, "application/x-protobuf", bytes.NewReader(body))
	must(t, err)
	must(t, reply.Body.Close())
	if reply.StatusCode != http.StatusOK || reply.ContentLength != 0 {
		t.Fatalf("%s: %s, with a reply of %d bytes", signal, reply.Status, reply.ContentLength)
	}
	return body
}

func treeOf(backend *backendtest.Backend) map[backendtest.Span]bool {
	tree := map[backendtest.Span]bool{}
	for _, s := range backend.Spans() {
		s.Form = 0
		tree[s] = true
	}
	return tree
}

func TestThreeDestinationsGetExactlyTheirOwn(t *testing.T) {
	tempo, tool, behindCollector := backendtest.Start(t, nil), backendtest.Start(t, nil), backendtest.Start(t, nil)
	stripped, full, signals := tempo.Keep(), tool.Keep(), behindCollector.Keep()
	settings := rig.Settings{
		"otlp.endpoint":          tempo.URL,
		"destinations.tool":      `{endpoint: "` + tool.URL + `", signals: [traces, logs], content: attributes, max_value_size: 0}`,
		"destinations.collector": `{endpoint: "http://` + startRelay(t, behindCollector) + `", protocol: http, signals: [logs, metrics]}`,
		"splice.rules":           spliceJob,
	}
	tool.SetDown(true)
	dir := t.TempDir()
	daemon, err := rig.StartDaemon(tracefixdBinary(t), dir, settings)
	must(t, err)
	own(t, daemon.Process)

	postSignal(t, daemon, "traces")
	logs, err := (&plog.ProtoUnmarshaler{}).UnmarshalLogs(postSignal(t, daemon, "logs"))
	must(t, err)
	metrics, err := (&pmetric.ProtoUnmarshaler{}).UnmarshalMetrics(postSignal(t, daemon, "metrics"))
	must(t, err)
	backendtest.Await(t, "logs and metrics, during the outage", func() bool {
		logRecords, dataPoints := signals.Counts()
		return logRecords == logs.LogRecordCount() && dataPoints == metrics.DataPointCount()
	})
	postLines(t, "http://"+daemon.HTTP+"/v1/traces", repoFile(t, "testdata/frameworks/openinference-langchain/traces.otlp.jsonl"))
	daemon.Kill()

	tool.SetDown(false)
	daemon, err = rig.StartDaemon(tracefixdBinary(t), dir, settings)
	must(t, err)
	own(t, daemon.Process)
	must(t, daemon.Stop())

	var tokens int64
	for s := range treeOf(tempo) {
		tokens += s.InputTokens
	}
	if !maps.Equal(treeOf(tempo), treeOf(tool)) || tokens != 2*2700 || len(behindCollector.Spans()) > 0 {
		t.Errorf("%d tokens in other trees:\n%v\n%v", tokens, treeOf(tempo), treeOf(tool))
	}
	if logRecords, dataPoints := stripped.Counts(); logRecords+dataPoints > 0 {
		t.Errorf("the destination for traces got %d log records and %d data points", logRecords, dataPoints)
	}
	if logRecords, dataPoints := full.Counts(); logRecords != logs.LogRecordCount() || dataPoints > 0 {
		t.Errorf("the tool got %d log records and %d data points", logRecords, dataPoints)
	}
	for text, want := range map[string][3]bool{
		"CANARY": {false, true, false},
		`"key":"gen_ai.input.messages","value":{"stringValue"`: {false, true, false},
		"lookup_order":              {true, true, false}, // in a span's name, and in an event's body
		"gen_ai.choice":             {false, true, true},
		"gen_ai.client.token.usage": {false, false, true},
	} {
		got := [3]bool{}
		for i, kept := range []*backendtest.Kept{stripped, full, signals} {
			got[i] = strings.Contains(kept.JSON(), text)
		}
		if got != want {
			t.Errorf("%s arrived at %v, not at %v", text, got, want)
		}
	}
}
