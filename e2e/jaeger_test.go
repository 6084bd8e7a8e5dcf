package e2e

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tracefixd/bench/rig"
)

type jaeger struct {
	otlp, query string // URLs
}

func startJaeger(t *testing.T) jaeger {
	t.Helper()
	free := freeAddresses(t, 3)
	startServer(t, jaegerBinary(t), repoFile(t, "e2e/jaeger/config.yaml"), free,
		"OTLP_GRPC="+free[0], "QUERY_HTTP="+free[1], "QUERY_GRPC="+free[2])
	return jaeger{otlp: "http://" + free[0], query: "http://" + free[1]}
}

// splicing is the config of a daemon that applies rules and forwards to j.
func (j jaeger) splicing(rules string) rig.Settings {
	return rig.Settings{"otlp.endpoint": j.otlp, "splice.rules": rules}
}

func (j jaeger) get(t *testing.T, path string) gjson.Result {
	t.Helper()
	return getJSON(t, j.query+path)
}

func getJSON(t *testing.T, url string) gjson.Result {
	t.Helper()
	reply, err := http.Get(url)
	must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(t, err)
	return gjson.ParseBytes(body)
}

// storedTrace has a trace's spans in OTLP/JSON, as they were sent to Jaeger.
type storedTrace []gjson.Result

// awaitTree polls until the trace has one of the wanted trees. Jaeger must have no warning about it.
func (j jaeger) awaitTree(t *testing.T, traceID string, want ...string) storedTrace {
	t.Helper()
	var trace storedTrace
	for deadline := time.Now().Add(patience); !slices.Contains(want, trace.tree()); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("trace %s is stored as\n%s, want\n%s", traceID, trace.tree(), strings.Join(want, " or\n"))
		}
		reply := j.get(t, "/api/v3/traces/"+traceID+"?raw_traces=true")
		trace = reply.Get("result.resourceSpans.#.scopeSpans.#.spans|@flatten|@flatten").Array()
	}
	for _, s := range j.get(t, "/api/traces/"+traceID).Get("data.0.spans").Array() {
		if warnings := s.Get("warnings"); len(warnings.Array()) > 0 {
			t.Errorf("Jaeger warns of %s: %s", s.Get("operationName"), warnings)
		}
	}
	return trace
}

// tree spells the trace like "agent(chat, tool(chat))", with siblings in order of
// starting. A span whose parent is not stored is at the top, after a question mark.
func (trace storedTrace) tree() string {
	slices.SortFunc(trace, func(a, b gjson.Result) int {
		return cmp.Or(cmp.Compare(a.Get("startTimeUnixNano").Int(), b.Get("startTimeUnixNano").Int()), cmp.Compare(a.Get("name").Str, b.Get("name").Str))
	})
	stored := map[string]bool{}
	children := map[string][]gjson.Result{}
	for _, s := range trace {
		stored[s.Get("spanId").Str] = true
	}
	for _, s := range trace {
		parent := s.Get("parentSpanId").Str
		if !stored[parent] {
			parent = ""
		}
		children[parent] = append(children[parent], s)
	}
	var spell func(parent string) string
	spell = func(parent string) string {
		var parts []string
		for _, s := range children[parent] {
			part := s.Get("name").Str
			if s.Get("parentSpanId").Str != parent {
				part = "?" + part
			}
			if below := spell(s.Get("spanId").Str); below != "" {
				part += "(" + below + ")"
			}
			parts = append(parts, part)
		}
		return strings.Join(parts, ", ")
	}
	return spell("")
}

// wantSum checks the sum of an attribute's integer values.
func (trace storedTrace) wantSum(t *testing.T, key string, want int64) {
	t.Helper()
	var sum int64
	for _, s := range trace {
		sum += s.Get(`attributes.#(key=="` + key + `").value.intValue`).Int()
	}
	if sum != want {
		t.Errorf("%s sums to %d, want %d", key, sum, want)
	}
}

func (trace storedTrace) wantNoContent(t *testing.T) {
	t.Helper()
	for _, s := range trace {
		if strings.Contains(s.Raw, "CANARY") {
			t.Errorf("content is stored: %s", s.Raw)
		}
	}
}
