package fix_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tracefixd/internal/fix"
	"tracefixd/receiver/decode/decodetest"
)

var traceID = regexp.MustCompile(`trace \w{32}`)

// draw returns all that fix prints of a file, but for the trace ids, which some formats make up.
func draw(t *testing.T, format string, file []byte) (string, error) {
	t.Helper()
	command, stdout, stderr := newFix(t, format)
	command.OTLP, command.Stdin = false, bytes.NewReader(file)
	command.Config.Receiver.MaxRequestSize = 2 << 20
	err := command.Run(t.Context())
	return stderr.String() + traceID.ReplaceAllString(stdout.String(), ""), err
}

func TestAutoReadsAFileAsItsFormatDoes(t *testing.T) {
	for pattern, format := range map[string]string{
		"frameworks/*/*.otlp.jsonl":      "otlp",
		"frameworks/*/*.pb.b64":          "otlp-proto",
		"frameworks/*/*.ingest.jsonl":    "openai-agents",
		"producers/llm-sdk/*/*.ndjson":   "llm-sdk",
		"producers/llm-sdk/*/*snapshot*": "llm-sdk",
		"producers/funkai/0*json":        "funkai",
		"producers/agent-mcp/0*.ndjson":  "agent-mcp",
		"producers/activity-frames/0*":   "activity-frames",
		"producers/langsmith/*":          "langsmith",
		"saved/*":                        "spans",
	} {
		paths, _ := filepath.Glob(testdata + pattern)
		if len(paths) == 0 {
			t.Errorf("no file is %s", pattern)
		}
		for _, path := range paths {
			file := decodetest.Read(t, path)
			want, wantErr := draw(t, format, file)
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = w.Write(file)
			_ = w.Close()
			got, err := draw(t, "auto", packed.Bytes())
			if !errors.Is(err, wantErr) || err == nil && got != want {
				t.Errorf("%s: got\n%s\nwant\n%s", path, got, want)
			}
		}
	}
}

func TestEachFileHasItsOwnFormat(t *testing.T) {
	command, stdout, stderr := newFix(t, "auto",
		testdata+"faults/utf8-bom.json", testdata+"saved/jaeger.json", testdata+"producers/funkai/01-pipeline.result.json")
	err := command.Run(t.Context())
	if spans := countSpans(t, stdout); err != nil || spans != 2+3+8 {
		t.Errorf("error %v, %d spans, %s", err, spans, stderr)
	}
}

func TestDumpsWithKindsOfTheirOwn(t *testing.T) {
	const usage = `{"llm":{"model_name":"m","token_count":{"prompt":5}},"input":{"value":"CANARY"}}`
	got, err := draw(t, "auto", []byte(`[
		{"trace_id":"1","span_id":"00000000000000aa","kind":"agent","name":"run","start_time":1798860000,"end_time":1798860002},
		{"trace_id":"1","span_id":"00000000000000bb","kind":"llm","span_kind":"LLM","parent_id":"00000000000000aa",
			"started_at":1798860000,"ended_at":1798860001,"attributes":`+usage+`}]`))
	if err != nil || !strings.Contains(got, "└─ chat m") || !strings.Contains(got, "5 in") {
		t.Errorf("error %v, %s", err, got)
	}
}

func TestAForeignFileIsNamed(t *testing.T) {
	for file, want := range map[string]string{
		string(decodetest.Read(t, testdata+"saved/js-console.txt")): "JavaScript's ConsoleSpanExporter",

		"trace,span,CANARY\n1,2,3\n":      "CSV",
		"<html>CANARY":                    "text/html",
		"PK\x03\x04CANARY":                "application/zip",
		"'a' : 1 2 [tracer: CANARY]":      "Java's LoggingSpanExporter",
		"{ traceId: \x1b[32m'CANARY'":     "JavaScript's ConsoleSpanExporter",
		`{"log":"CANARY","stream":"out"}`: "Docker's own log file",
		strings.Repeat(`{"a":`, 300_000):  "broken or cut short",
		"CANARY\n":                        "text without spans",
		`{"CANARY":1}`:                    "JSON without spans",
		`{"resourceSpans":[{"CANARY`:      "broken or cut short",
		`{"data":null,"errors":["none"]}`: "empty reply",

		`{"observations":[{"id":"1","traceId":"2","name":"CANARY","startTime":"2027-01-02T03:20:01Z"}]}`:       "Langfuse",
		`{"traces":[{"rootTraceName":"CANARY","spanSet":{"spans":[{"spanID":"1","startTimeUnixNano":"1"}]}}]}`: "Tempo search",
		`[{"span_id":1,"trace_id":2,"start":1798860000,"meta":{"a":"CANARY"}}]`:                                "not under attributes",
	} {
		got, err := draw(t, "auto", []byte(file))
		if !errors.Is(err, fix.ErrIncomplete) || !strings.Contains(got, want) || !strings.Contains(got, "Zipkin v2") || strings.Contains(got, "CANARY") {
			t.Errorf("%.40q: error %v, %s", file, err, got)
		}
	}
}

func TestSavedFilesMayBeLargerThanARequest(t *testing.T) {
	const count = 1500
	padding := strings.Repeat("x", 2000)
	list := func(layout, separator string) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(layout, fmt.Sprintf(`"traceID":"%x","spanID":"1","startTime":1798860000,"pad":%q`, i+1, padding))
		}
		return strings.Join(items, separator)
	}
	noise := strings.Repeat(`{"level":"info","msg":"`+padding+"\"}\n", count)
	for name, file := range map[string]string{
		"Jaeger":  `{"data":[` + list(`{"spans":[{%s,"operationName":"a","processID":"p"}],"processes":{"p":{"serviceName":"shop"}}}`, ",") + `],"total":0}`,
		"Zipkin":  "[" + list(`[{%s,"localEndpoint":{"serviceName":"shop"}}]`, ",\n") + "]",
		"a key":   `{"service_name":"shop","tags":[1,2],"spans":[` + list(`{%s,"events":[{},{}]}`, ",\n") + `],"more":[1,2]}`,
		"prefix":  list("app | {\napp |   %s,\napp |   \"serviceName\": \"shop\"\napp | }", "\n"),
		"OTLP":    noise + list(`INFO {"resourceSpans":[{"resource":{"attributes":{"service.name":"shop"}},"scopeSpans":[{"spans":[{%s,"startTimeUnixNano":1798860000}]}]}]}`, "\n") + "\n" + noise,
		"console": noise + list(`{%s,"serviceName":"shop"}`, "\n\x1b[32m\"said:\n") + "\n" + noise,
	} {
		got, err := draw(t, "auto", []byte(file))
		if err != nil || strings.Count(got, "  shop  ") != count || !strings.Contains(got, fmt.Sprintf("spans: %d in", count)) {
			t.Errorf("%s: error %v, %.300s", name, err, got)
		}
	}
}

func TestOTLPAmongOtherOutput(t *testing.T) {
	request := func(id int) string {
		return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"1","spanId":"%d","startTimeUnixNano":1798860000}]}]}]}`, id)
	}
	const metrics = `{"resourceMetrics":[]}`
	first := "starting [\n" + metrics + "\napp | " + request(1) + " done\n" + `{"level":"info","trace_id":"1"}` + "\n"
	for rest, want := range map[string]string{
		request(2):                 "2 out",
		request(2)[:20] + "\nbye":  "1 out",
		request(2)[70:] + "\n":     "1 out",
		request(2)[100:] + "\n":    "1 out",
		`{"span_id":1,"start":10}`: "1 out",
	} {
		file := first + request(1) + "\n" + rest
		got, err := draw(t, "auto", []byte(file))
		if (err == nil) != (want == "2 out") || !strings.Contains(got, want) {
			t.Errorf("%q: error %v, %s", rest, err, got)
		}
	}
	if got, err := draw(t, "auto", []byte(metrics)); err == nil || !strings.Contains(got, "OTLP metrics") {
		t.Errorf("error %v, %s", err, got)
	}
}

func TestAFolderIsItsFiles(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(
		os.Mkdir(dir+"/old", 0o700),
		os.WriteFile(dir+"/old/a", decodetest.Read(t, testdata+"saved/jaeger.json"), 0o600),
		os.WriteFile(dir+"/b", decodetest.Read(t, testdata+"faults/utf8-bom.json"), 0o600),
		os.WriteFile(dir+"/.DS_Store", []byte{0}, 0o600),
	)
	command, stdout, stderr := newFix(t, "auto", dir)
	err = errors.Join(err, command.Run(t.Context()))
	if spans := countSpans(t, stdout); err != nil || spans != 3+2 {
		t.Errorf("error %v, %d spans, %s", err, spans, stderr)
	}
}

func TestOtherPeoplesFiles(t *testing.T) {
	for name, want := range map[string]string{
		"../reports/file-flat-spans-a.json":                "1 0 318 24",
		"../reports/file-jaeger-a.json":                    "1 0 211 13",
		"../reports/file-python-console-a.json":            "1 0 145 9",
		"../reports/file-zipkin-a.json":                    "1 0 275 18",
		"agentevals-k8s.json":                              "1 0 2203 139",
		"agentfactory-jsonspanexporter.jsonl":              "1 0 6781 1277",
		"anyagent-OPENAI.json":                             "3 2 1020 76",
		"prism-rag_earnings_agent.json":                    "1 0 629 19",
		"strandsevals-adk_live_spans.json":                 "2 1 379 84",
		"strandsevals-claude_live_spans.json":              "0 6 132 850",
		"strandsevals-openai_agents_genai_live_spans.json": "8 5 1870 253",
		"zipkin-yelp.json":                                 "0 0 0 0",
	} {
		file, err := os.ReadFile("../../../shared/samples/public-traces/" + name)
		if err != nil {
			t.Skip(err)
		}
		tree, err := draw(t, "auto", file)
		var input, output int
		_, tokens, _ := strings.Cut(tree, "  tokens ")
		_, _ = fmt.Sscanf(tokens, "%d in, %d out", &input, &output)
		got := fmt.Sprint(strings.Count(tree, "  llm  "), strings.Count(tree, "  tool  "), input, output)
		if err != nil || got != want {
			t.Errorf("%s: error %v, calls and tokens %s, want %s", name, err, got, want)
		}
	}
}
