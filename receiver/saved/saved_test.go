package saved_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/receiver/saved"
	"tracefixd/span"
)

const samples = "../../testdata/saved/"

func read(text string) (sink decodetest.Sink, err error) {
	err = saved.Format.Decode([]byte(text), decodetest.Options(), &sink)
	return sink, err
}

func byName(s *span.Span) string { return s.Name + decodetest.Failed(s) }

func TestEachToolsFileGivesTheSameRun(t *testing.T) {
	paths, _ := filepath.Glob(samples + "*")
	if len(paths) == 0 {
		t.Fatal("no samples")
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "js-console.txt") {
			continue
		}
		sink, err := read(string(decodetest.Read(t, path)))
		tree := decodetest.Tree(sink.Spans, byName)
		if err != nil || len(sink.Rejected) > 0 || tree != "invoke_agent support(chat pebble execute_tool lookup!)" {
			t.Errorf("%s: %s, error %v, rejected %v", path, tree, err, sink.Rejected)
		}
		for _, s := range sink.Spans {
			isWrong := s.Origin.Service() != "shop" || s.End <= s.Start || s.End-s.Start > 1e9 || s.Start/1e17 != 17
			switch s.Name {
			case "chat pebble":
				tokens := s.Attrs.Get("gen_ai.usage.input_tokens")
				isWrong = isWrong || s.Kind != span.KindClient || tokens.Text() != "120" || !strings.HasPrefix(s.Events[0].Name, "gen_ai.")
			case "execute_tool lookup":
				isWrong = isWrong || len(s.Links) != 1 && !strings.Contains(path, "zipkin")
			}
			if isWrong || s.Attrs.Get("error") != nil || s.Attrs.Get("span.kind") != nil {
				t.Errorf("%s: %+v", path, s)
			}
		}
	}
}

// bare returns a span with more members.
func bare(name, members string) string {
	return `{"trace_id":"1","span_id":"` + name + `","name":"` + name + `","start_time":1798860000` + members + "}"
}

func TestTrees(t *testing.T) {
	check := func(text, want string, rejected int) {
		t.Helper()
		sink, err := read(text)
		got := decodetest.Tree(sink.Spans, byName)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, want) || err == nil && got != want || len(sink.Rejected) != rejected {
			t.Errorf("got %q and %v, want %q and %d rejected", got, sink.Rejected, want, rejected)
		}
	}
	a, b := bare("a", ""), bare("b", `,"parent_id":"a"`)
	check(`{"run":{"items":[`+a+","+b+`]},"score":1}`, "a(b)", 0)
	check(bare("a", `,"children":[`+bare("b", "")+"]"), "a(b)", 0)
	check(`{"trace_id":"1","name":"run","spans":[{"span_id":"a","name":"a","start_time":1798860000}]}`, "a", 0)
	check(a+`{"trace_id":1,"span_id":11,"parent":{"span_id":10},"name":"b","start_time":1798860000}`, "a(b)", 0)
	check(`{"trace_id":1.0,"span_id":"18446744073709551615","name":"a","start_time":1798860000}`+bare("b", `,"parent_id":"ffffffffffffffff"`), "a(b)", 0)
	check("12:00 [INFO] "+a+"\n{'x': [\"\n12:01 [INFO] "+b+" done [", "a(b)", 0)
	check(fmt.Sprintf(`%s{"level":"info","message":%q}`, a, b), "a(b)", 0)
	check(`{"said":`+"\n"+a+"\n"+b, "a(b)", 0)
	check(bare("a", `,"status_code":"ERROR","attributes":"{\"n\":NaN}"`), "a!", 0)
	check(bare("a", `,"attributes":{"error":"none"}`), "a", 0)
	check(bare("a", `,"tags":{"error":""}`), "a!", 0)
	check(bare("a", `,"tags":[{"key":"error","value":false}]`), "a", 0)

	reference := func(kind, id string) string { return `{"refType":"` + kind + `","traceID":"01","spanID":"` + id + `"}` }
	check(a+b+bare("c", `,"references":[`+reference("FOLLOWS_FROM", "a")+","+reference("CHILD_OF", "b")+"]"), "a(b(c))", 0)
	check(a+bare("c", `,"references":[`+reference("FOLLOWS_FROM", "a")+"]"), "a(c)", 0)
	check(bare("c", `,"references":[{"refType":"CHILD_OF","traceID":"2","spanID":"a"}]`), "c", 0)

	zipkin := func(name, id, service, members string) string {
		return fmt.Sprintf(`{"traceId":"1","id":%q,"name":%q,"timestamp":5,"localEndpoint":{"serviceName":%q}%s}`, id, name, service, members)
	}
	server := zipkin("query", "b", "back", `,"parentId":"a"`) + zipkin("serve", "a", "back", `,"shared":true`)
	check(server, "serve(query)", 0)
	check(server+zipkin("call", "a", "front", "")+zipkin("dns", "c", "front", `,"parentId":"a"`), "call(dns serve(query))", 0)

	check(a+"\n"+b[:len(b)-5], "a", 1)
	check(a+"\n"+b[:5], "a", 1)
	check(strings.Replace(b, ",", ",\nhello\n", 1)+"\n"+a, "a", 1)
	check("["+a+`,{"note":1}]`, "a", 1)
	check(a+`{"name":"b","start_time":1798860000,"attributes":{}}`, "a", 1)
	check(bare("a", `,"meta":{"model":"m"}`), "not under attributes or tags", 0)
	check(bare("a", `,"parent_run_id":"b"`), "not under parent_span_id or parent_id", 0)
	check(bare("a", `,"binaryAnnotations":[]`), "/api/v2", 0)
	check(bare("a", `,"operationName":"a","processID":"p1"`), "processes", 0)
	check(`{"span_id":"a","start_time":"2027-01-02T03:20:01Z","duration":5}`, "no known unit", 0)
	check(`{"trace_id":"1","span_id":"a","name":"logger","timestamp":1798860000}`, "no record of this format", 0)
	check(strings.Repeat(`{"a":`, 100)+a+strings.Repeat("}", 100), "nested too deeply", 0)
}

func TestDurations(t *testing.T) {
	for members, want := range map[string]uint64{
		`"startTime":1798860000000000,"duration":1500`:           1500e3,
		`"startTime":1798860000000.5,"duration":1.5`:             1500e3,
		`"start_time":1798860000,"duration":1.5`:                 1500e6,
		`"startTime":[1798860000,1],"duration":[1,5]`:            1e9 + 5,
		`"timestamp":"2027-01-02T03:20:01Z","duration_ms":"1.5"`: 1500e3,
		`"operationName":"a","startTime":1000,"duration":1500`:   1500e3,
	} {
		sink, err := read(`{"traceId":"1","spanId":"2",` + members + "}")
		if err != nil || len(sink.Spans) != 1 || sink.Spans[0].End-sink.Spans[0].Start != want {
			t.Errorf("%s: error %v, %+v", members, err, sink)
		}
	}
}

func TestALogViewersPrefixIsTakenOff(t *testing.T) {
	console := string(decodetest.Read(t, samples+"python-console.txt"))
	for _, indent := range []string{"    ", "  ", "\t"} {
		for name, prefix := range map[string]func(line int) string{
			"compose": func(int) string { return "app-1  | " },
			"times":   func(line int) string { return fmt.Sprintf("2027-01-03T02:10:00.%dZ stdout F ", line*line) },
			"two programs": func(line int) string {
				if line == 9 {
					return "db-1   | ready\napp-1  | "
				}
				return "app-1  | "
			},
		} {
			var text strings.Builder
			for i, line := range strings.Split(console, "\n") {
				bare := strings.TrimLeft(line, " ")
				text.WriteString(prefix(i) + strings.Repeat(indent, (len(line)-len(bare))/4) + bare + " \r\n")
			}
			sink, err := read(text.String())
			if err != nil || len(sink.Spans) != 3 || len(sink.Rejected) > 0 {
				t.Errorf("%s, %q: error %v, %d spans, rejected %v", name, indent, err, len(sink.Spans), sink.Rejected)
			}
		}
	}
}

func TestASpanWhoseStartIsCutOffIsRejected(t *testing.T) {
	_, tail, _ := strings.Cut(string(decodetest.Read(t, samples+"python-console.txt")), `"status"`)
	sink, err := read(tail)
	if err != nil || len(sink.Spans) != 2 || len(sink.Rejected) != 1 {
		t.Errorf("error %v, %d spans, rejected %v", err, len(sink.Spans), sink.Rejected)
	}
}

func FuzzSpans(f *testing.F) {
	paths, _ := filepath.Glob(samples + "*")
	for _, path := range paths {
		f.Add(decodetest.Read(f, path))
	}
	f.Add([]byte(bare("a", `,"shared":true,"children":[`+bare("a", `,"events":[{"value":"e|{}"}]`)+"]")))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, err := read(string(body))
		if err != nil && strings.Contains(err.Error(), "the body is not valid JSON") {
			t.Fatal("the spans were rewritten as broken JSON")
		}
	})
}

func BenchmarkSpans(b *testing.B) {
	for _, name := range []string{"jaeger.json", "zipkin-js.json", "python-console.txt"} {
		body := []byte(strings.Repeat(string(decodetest.Read(b, samples+name))+"\n", 100))
		b.Run(name, func(b *testing.B) { decodetest.Benchmark(b, saved.Format, body) })
	}
}
