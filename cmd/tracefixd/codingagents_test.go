package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// The session has three turns and the call for its title. The first turn is open when the daemon is killed.
func TestACodingAgentsOpenTurnSurvivesAKill(t *testing.T) {
	file := must(os.ReadFile("../../testdata/coding-agents/codex-C-logs-traces-codemode-tui/logs.otlp.jsonl.gz"))
	requests := slices.Collect(bytes.Lines(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(file)))))))
	s := newSite(t, nil).start()
	for _, body := range requests[:3] {
		contains(t, s.post("/v1/logs", body, "Content-Type", "application/json").body, "{}")
	}
	s.kill()
	s.configure(settings{"splice.hold": "2s"})
	s.start()
	conn := must(grpc.NewClient(s.address("grpc"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	for _, body := range requests[3:] {
		request := plogotlp.NewExportRequest()
		check(request.UnmarshalJSON(body))
		equal(t, "rejected", must(plogotlp.NewGRPCClient(conn).Export(t.Context(), request)).PartialSuccess().RejectedLogRecords(), 0)
	}
	s.await("three turns and a title", func() bool { return len(s.backend.Spans()) >= 11 })
	s.stop()
	var roots, tokens int64
	for _, sent := range s.backend.Spans() {
		tokens += sent.InputTokens
		if sent.Parent.IsEmpty() {
			roots++
		}
	}
	equal(t, "spans", len(s.backend.Spans()), 11)
	equal(t, "roots", roots, 4)
	equal(t, "input tokens", tokens, 7200)
}
