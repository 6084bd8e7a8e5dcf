package workload

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// lapMark starts every trace id of a lap, until the lap's number takes its place.
const lapMark = "\xF7lapmark"

// Recordings repeats the conformance suite's recordings that are OTLP, with new trace ids, to about that many spans.
// Each request has one run of every emitter.
func Recordings(spans int) (*Script, error) {
	dirs, _ := filepath.Glob("../conformance/testdata/*") // the pattern is valid
	lap, tokens := ptrace.NewTraces(), int64(0)
	for _, dir := range dirs {
		traces, err := readRecording(dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
		_, absent := os.Stat(filepath.Join(dir, "traces.json"))
		if traces.SpanCount() == 0 || absent == nil {
			continue // with two tracers, the tokens are in more than one trace
		}
		input, err := reportedInputTokens(dir)
		if err != nil {
			return nil, err
		}
		tokens += input
		traces.ResourceSpans().MoveAndAppendTo(lap.ResourceSpans())
	}
	if lap.SpanCount() == 0 {
		return nil, errors.New("found no recordings; run the benchmark in its own folder, as make does")
	}
	markTraceIDs(lap)
	body, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(lap)
	laps := max(1, spans/lap.SpanCount())
	requests := func(yield func([]byte) bool) {
		for n := range uint64(laps) {
			if !yield(bytes.ReplaceAll(body, []byte(lapMark), binary.BigEndian.AppendUint64(nil, n+1))) {
				return
			}
		}
	}
	return &Script{
		Items: laps * lap.SpanCount(), method: tracesMethod, requests: requests,
		expected: Findings{ExpectedTokens: int64(laps) * tokens},
	}, err
}

// readRecording returns the spans of a recording's protobuf requests.
func readRecording(dir string) (ptrace.Traces, error) {
	all := ptrace.NewTraces()
	packed, err := os.ReadFile(filepath.Join(dir, "requests.http.gz"))
	if err != nil {
		return all, err
	}
	text, err := gunzip(packed)
	if err != nil {
		return all, err
	}
	for reader := bufio.NewReader(bytes.NewReader(text)); ; {
		request, err := http.ReadRequest(reader)
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err == nil {
			err = addSpans(all, request)
		}
		if err != nil {
			return all, err
		}
	}
}

func addSpans(to ptrace.Traces, request *http.Request) error {
	body, err := io.ReadAll(request.Body)
	if err == nil && request.Header.Get("Content-Encoding") == "gzip" {
		body, err = gunzip(body)
	}
	if err != nil || request.Header.Get("Content-Type") != "application/x-protobuf" {
		return err
	}
	traces, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(body)
	if err == nil {
		traces.ResourceSpans().MoveAndAppendTo(to.ResourceSpans())
	}
	return err
}

func gunzip(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// reportedInputTokens returns what the model server saw, unless the emitter is known to report less.
func reportedInputTokens(dir string) (int64, error) {
	var truth struct {
		Input int64 `json:"input_tokens"`
	}
	text, err := os.ReadFile(filepath.Join(dir, "truth.json"))
	if err == nil {
		err = json.Unmarshal(text, &truth)
	}
	if reported, absent := os.ReadFile(filepath.Join(dir, "reported.json")); err == nil && absent == nil {
		err = json.Unmarshal(reported, &truth)
	}
	return truth.Input, err
}

func markTraceIDs(traces ptrace.Traces) {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, s := range scope.Spans().All() {
				id := s.TraceID()
				copy(id[:], lapMark)
				s.SetTraceID(id)
			}
		}
	}
}
