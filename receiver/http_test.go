package receiver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"tracefixd/receiver/decode"
	"tracefixd/setting"
	"tracefixd/span"
)

func sample(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile("../testdata/" + path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryWayToPostOTLP(t *testing.T) {
	f := start(t, nil)
	for _, route := range []string{"/v1/traces", "//v1/traces/", "/api/public/otel/v1/traces", "/otel/v1/traces", "/otel", "/", "/api/v1/otel/v1/traces"} {
		for _, spans := range []int{1, 2000} {
			for contentType, body := range map[string][]byte{asJSON: jsonBody(spans, 0), asProto: protoBody(spans, 0)} {
				for _, a := range []answer{
					f.post(route, body, contentType),
					f.post(route, gzipped(body), contentType, asGzip),
					f.send("POST "+route, chunked(body), contentType),
					f.send("POST "+route, chunked(gzipped(body)), contentType, asGzip),
				} {
					if a.status != http.StatusOK || strings.Trim(a.body, "{}") != "" || !strings.Contains(contentType, a.header.Get("Content-Type")) {
						t.Errorf("%s, %s: got %+v", route, contentType, a)
					}
				}
				if services, _ := f.take(); len(services) != 4*spans {
					t.Errorf("%s, %s: %d spans came of %d", route, contentType, len(services), 4*spans)
				}
			}
		}
	}
}

func TestHTTPPartialSuccess(t *testing.T) {
	f := start(t, nil)
	fromJSON, fromProto := ptraceotlp.NewExportResponse(), ptraceotlp.NewExportResponse()
	if err := errors.Join(
		fromJSON.UnmarshalJSON([]byte(f.post("/v1/traces", jsonBody(1, 2), asJSON).body)),
		fromProto.UnmarshalProto([]byte(f.post("/v1/traces", protoBody(1, 2), asProto).body)),
	); err != nil {
		t.Fatal(err)
	}
	for _, response := range []ptraceotlp.ExportResponse{fromJSON, fromProto} {
		if p := response.PartialSuccess(); p.RejectedSpans() != 2 || !strings.HasPrefix(p.ErrorMessage(), "record 2: the trace id") {
			t.Errorf("got %d, %q", p.RejectedSpans(), p.ErrorMessage())
		}
	}
	f.wantRefused()
}

func TestErrorsAreAStatusInTheRequestsEncoding(t *testing.T) {
	f := start(t, nil)
	var fromJSON, fromProto statuspb.Status
	if err := errors.Join(
		protojson.Unmarshal([]byte(f.post("/v1/traces", protoBody(1, 0), asJSON).body), &fromJSON),
		proto.Unmarshal([]byte(f.post("/v1/traces", jsonBody(1, 0), asProto).body), &fromProto),
	); err != nil {
		t.Fatal(err)
	}
	if fromJSON.Code != 3 || !strings.Contains(fromJSON.Message, "/v1/traces as application/x-protobuf") {
		t.Errorf("got %v", &fromJSON)
	}
	if fromProto.Code != 3 || !strings.Contains(fromProto.Message, "/v1/traces as application/json") {
		t.Errorf("got %v", &fromProto)
	}
}

func TestHTTPRefusals(t *testing.T) {
	f := start(t, nil)
	check := func(a answer, status int, reason, text string) {
		t.Helper()
		a.want(t, status, text)
		f.wantRefused(reason)
	}
	body := jsonBody(1, 0)
	check(f.post("/traces", body, asJSON), 404, "unsupported", "/v1/events/{format}")
	check(f.post("/v1/events/nope", body), 404, "unsupported", "llm-sdk, funkai, agent-mcp")
	check(f.send("GET /v1/traces", nil), 405, "unsupported", "POST")
	check(f.post("/v1/traces", body), 415, "unsupported", "application/json")
	check(f.post("/v1/traces", body, asJSON, "Content-Encoding: br"), 415, "unsupported", "gzip")
	check(f.post("/v1/traces", body, asJSON, asGzip), 400, "malformed", "gzip")
	check(f.post("/v1/traces", nil, asJSON, asGzip), 400, "malformed", "gzip")
	check(f.post("/v1/traces", gzipped(body)[:60], asJSON, asGzip), 400, "malformed", "damaged")
	check(f.post("/v1/traces", gzipped(body), asJSON), 400, "malformed", "Content-Encoding: gzip")
	check(f.post("/v1/traces", body[:90], asJSON), 400, "malformed", "not valid JSON")
	check(f.post("/v1/traces", []byte(`{"resourceLogs":[]}`), asJSON), 400, "malformed", "logs")
	check(f.post("/v1/traces", []byte(strings.Repeat("[", 200_000)), asJSON), 400, "over_limit", "receiver.max_depth")

	f.setIngest(func([]byte) error {
		return &decode.UnavailableError{Cause: errors.New("the store is full"), RetryAfter: 2500 * time.Millisecond}
	})
	a := f.post("/v1/traces", body, asJSON)
	if check(a, 503, "unavailable", "the store is full"); a.header.Get("Retry-After") != "3" {
		t.Errorf("Retry-After: %q", a.header.Get("Retry-After"))
	}
}

var samples = map[string]string{
	"otlp":            "frameworks/genkit/traces.otlp.jsonl",
	"llm-sdk":         "producers/llm-sdk/v3.3.1/03-nested-agent.ontrace.ndjson",
	"funkai":          "producers/funkai/01-pipeline.result.json",
	"agent-mcp":       "producers/agent-mcp/01-tool-calls.tasks.ndjson",
	"activity-frames": "producers/activity-frames/01-sequential.ndjson",
	"openai-agents":   "frameworks/openai-agents/traces.ingest.jsonl",
	"langsmith":       "producers/langsmith/langgraph-js.batch.jsonl",
}

func TestEachFormatIsTakenAtItsRouteAndNamedAtTheOthers(t *testing.T) {
	f := start(t, nil)
	for name, path := range samples {
		body := sample(t, path)
		f.post("/v1/events/"+name+"?service=my+shop", body, "Content-Type: application/x-www-form-urlencoded").want(t, 200, `"rejected":0}`)
		if services, _ := f.take(); name != "otlp" && !slices.Contains(services, "my shop") {
			t.Errorf("%s: services %q", name, services)
		}
		for _, other := range Formats() {
			if other.Name != name && other.Signal == span.Traces {
				f.post("/v1/events/"+other.Name, body).want(t, 400, "--format "+name+`"`)
			}
		}
	}
	f.post("/v1/traces", sample(t, samples["llm-sdk"]), asJSON).want(t, 400, "/v1/events/llm-sdk")
	f.post("/v1/traces/ingest", sample(t, samples["openai-agents"]), asJSON).want(t, 200, `"rejected":0`)
	f.post("/v1/traces", sample(t, "frameworks/langsmith/traces.otlp.pb.b64"), asJSON).want(t, 400, "base64 of otlp-proto")
}

func TestEventsReply(t *testing.T) {
	f := start(t, nil)
	f.post("/v1/events/otlp", jsonBody(2, 1)).want(t, 200, `{"accepted":2,"rejected":1,"message":"record 3: the trace id`)
	f.post("/v1/events/OTLP-proto", protoBody(0, 1), asProto).want(t, 400, `{"accepted":0,"rejected":1,"message":"record 1: `)
}

func TestSizeLimitIsExact(t *testing.T) {
	for _, limit := range []int{1000, 5000, 1 << 16, 300_001, 5 << 20} {
		f := start(t, func(c *Config) { c.MaxRequestSize, c.MaxInFlight = setting.Size(limit), setting.Size(limit) })
		body := []byte(strings.Repeat("0123456", limit)[:limit+1])
		f.setIngest(func(got []byte) error {
			if string(got) != string(body[:limit]) {
				return errors.New("the body changed")
			}
			return nil
		})
		check := func(body []byte, status int, text string) {
			t.Helper()
			f.post("/v1/traces", body, asProto).want(t, status, text)
			f.post("/v1/traces", gzipped(body), asProto, asGzip).want(t, status, text)
			f.send("POST /v1/traces", chunked(body), asProto).want(t, status, text)
		}
		check(body[:limit], 200, "")
		check(body, 413, "receiver.max_request_size")
	}
}

// rawPost starts a request that announces size bytes.
func (f *fixture) rawPost(size int) net.Conn {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.HTTPAddr())
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	fmt.Fprintf(conn, "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\n%s\r\nContent-Length: %d\r\n\r\n", asJSON, size)
	return conn
}

func readAnswer(t testing.TB, conn net.Conn) answer {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(body)}
}

func TestSenderThatWritesBeforeItReadsSeesItsRefusal(t *testing.T) {
	f := start(t, nil)
	conn := f.rawPost(40 << 20)
	if _, err := conn.Write(make([]byte, 40<<20)); err != nil {
		t.Fatal(err)
	}
	readAnswer(t, conn).want(t, 413, "receiver.max_request_size (32MiB)")
}

func TestSlowAndIdleHTTPClientsTimeOut(t *testing.T) {
	f := start(t, func(c *Config) { c.ReadTimeout, c.IdleTimeout = 300*time.Millisecond, 50*time.Millisecond })
	slow, idle := f.rawPost(10), f.rawPost(2)
	fmt.Fprint(idle, "{}")
	readAnswer(t, idle).want(t, 200, "{}")
	readAnswer(t, slow).want(t, 503, "receiver.read_timeout")
	for _, conn := range []net.Conn{slow, idle} {
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the connection was not closed: %v", err)
		}
	}
}

func TestBodyThatBreaksOffIsNotIngested(t *testing.T) {
	f := start(t, nil)
	conn := f.rawPost(10)
	fmt.Fprint(conn, "{}")
	_ = conn.(*net.TCPConn).CloseWrite()
	readAnswer(t, conn).want(t, 503, "broke off")
}
