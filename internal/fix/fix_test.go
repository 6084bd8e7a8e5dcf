package fix_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/internal/config"
	"tracefixd/internal/fix"
	"tracefixd/receiver"
	"tracefixd/receiver/decode/decodetest"
)

const testdata = "../../testdata/"

func newFix(t *testing.T, format string, files ...string) (command *fix.Command, stdout, stderr *bytes.Buffer) {
	t.Helper()
	found, err := receiver.LookupFile(format)
	if err != nil && format != "auto" {
		t.Fatal(err)
	}
	stdout, stderr = new(bytes.Buffer), new(bytes.Buffer)
	return &fix.Command{Config: config.Default(), Format: found, Files: files, OTLP: true, Stdout: stdout, Stderr: stderr}, stdout, stderr
}

func write(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func countSpans(t *testing.T, output *bytes.Buffer) (count int) {
	t.Helper()
	for line := range bytes.Lines(output.Bytes()) {
		request, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces(line)
		if err != nil {
			t.Fatal(err)
		}
		count += request.SpanCount()
	}
	return count
}

func TestFilesAndStdinAreOneInput(t *testing.T) {
	for _, c := range []struct{ format, files, want string }{
		{"otlp", "frameworks/openinference-langchain/*", "2700 in"},
		{"llm-sdk", "producers/llm-sdk/v3.3.1/03*.ontrace.ndjson", "970 in"},
		{"agent-mcp", "producers/agent-mcp/02*.ndjson", "6400 in"},
		{"funkai", "producers/funkai/02*.ndjson", "510 in"},
		{"activity-frames", "producers/activity-frames/02*", "3 spans"},
		{"openai-agents", "frameworks/openai-agents/*", "2700 in"},
	} {
		t.Run(c.format, func(t *testing.T) {
			var body []byte
			samples, _ := filepath.Glob(testdata + c.files)
			for _, path := range samples {
				body = append(body, decodetest.Read(t, path)...)
			}
			lines, files := decodetest.Lines(body), []string{"-"}
			for _, line := range lines[1:] { // each as Windows would save it, with no last line break
				files = append(files, write(t, "part", append([]byte("\uFEFF"), bytes.TrimSpace(line)...)))
			}
			whole, want, _ := newFix(t, c.format)
			parts, got, stderr := newFix(t, c.format, files...)
			whole.OTLP, whole.Stdin, parts.OTLP, parts.Stdin = false, bytes.NewReader(body), false, bytes.NewReader(lines[0])
			if err := errors.Join(whole.Run(t.Context()), parts.Run(t.Context())); err != nil || got.String() != want.String() || !strings.Contains(got.String(), c.want) {
				t.Errorf("error %v, %s\ngot:\n%s\nwant, with %q:\n%s", err, stderr, got, c.want, want)
			}
		})
	}
}

func TestBadInputFailsTheRunAndCostsNothingElse(t *testing.T) {
	good := map[string]string{"otlp": testdata + "faults/utf8-bom.json", "funkai": testdata + "producers/funkai/01-pipeline.result.json"}
	for _, c := range []struct {
		format, file, complaint string
		spans                   int
	}{
		{"otlp", testdata + "faults/missing-ids.json", "missing-ids.json: record 1: the trace id is missing", 3},
		{"otlp", "absent\x1b[2J", "no such file", 2},
		{"otlp", good["funkai"], "--format funkai", 2},
		{"otlp", write(t, "empty", nil), "empty: the body is empty", 2},
		{"funkai", write(t, "empty", nil), "empty: the body is empty", 8},
		{"funkai", write(t, "cut", []byte("{\n\"CANARY\"")), "cut: the value that starts on line 1 is not valid JSON", 8},
		{"funkai", testdata + "producers/funkai/05-stream.parts.ndjson", "stream parts have no times", 8},
	} {
		command, stdout, stderr := newFix(t, c.format, c.file, good[c.format])
		err, said := command.Run(t.Context()), stderr.String()
		if spans := countSpans(t, stdout); !errors.Is(err, fix.ErrIncomplete) || spans != c.spans || !strings.Contains(said, c.complaint) ||
			strings.Contains(said, "CANARY") || strings.Contains(said, "\x1b") {
			t.Errorf("%+v: error %v, %d spans, and %q", c, err, spans, said)
		}
	}
}

// manyRuns returns a capture of 10 spans over and over, under new trace ids.
func manyRuns(t *testing.T, runs int) (body []byte) {
	capture := decodetest.Read(t, testdata+"frameworks/openinference-openai/traces.otlp.jsonl")
	_, id, _ := bytes.Cut(capture, []byte(`"traceId":"`))
	for run := range runs {
		body = append(body, bytes.ReplaceAll(capture, id[:32], fmt.Appendf(nil, "%032x", run+1))...)
	}
	return body
}

// atEnd is an empty input that calls a function when it is reached.
type atEnd func()

func (reached atEnd) Read([]byte) (int, error) {
	reached()
	return 0, io.EOF
}

func TestALargeInputIsWrittenWhileItIsRead(t *testing.T) {
	const runs = 600
	command, stdout, _ := newFix(t, "otlp")
	early := 0
	command.Stdin = io.MultiReader(bytes.NewReader(manyRuns(t, runs)), atEnd(func() { early = countSpans(t, stdout) }))
	if err := command.Run(t.Context()); err != nil || early < 5*runs || countSpans(t, stdout) != 10*runs {
		t.Errorf("error %v, %d spans before the end, %d in all", err, early, countSpans(t, stdout))
	}
}

func TestAFailedWriteStopsTheRun(t *testing.T) {
	command, _, stderr := newFix(t, "otlp", "-", "never-opened")
	reader, writer := io.Pipe()
	command.Stdin, command.Stdout = bytes.NewReader(manyRuns(t, 600)), writer
	if err := errors.Join(reader.Close(), command.Run(t.Context())); !errors.Is(err, io.ErrClosedPipe) || stderr.Len() > 0 {
		t.Errorf("error %v, and %q", err, stderr)
	}
}

func TestKeepWorksWithoutAStore(t *testing.T) {
	command, stdout, stderr := newFix(t, "otlp", testdata+"faults/content-in-exception.json", testdata+"faults/utf8-bom.json")
	command.Config.Sampler.Rate, command.Config.Sampler.Keep.Errors = 0, true
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	err := command.Run(t.Context())
	if left, _ := os.ReadDir(temporary); err != nil || len(left) > 0 || countSpans(t, stdout) != 2 || !strings.Contains(stderr.String(), "2 sampled out") {
		t.Errorf("error %v, left %v, %s%s", err, left, stdout, stderr)
	}
}
