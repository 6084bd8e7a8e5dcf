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

// codexSession has three turns and the call for its title. The first turn is open after three requests.
func codexSession() (requests [][]byte) {
	file := must(os.ReadFile("../../testdata/coding-agents/codex-C-logs-traces-codemode-tui/logs.otlp.jsonl.gz"))
	return slices.Collect(bytes.Lines(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(file)))))))
}

func TestPagesListACodingAgentsTurnUntilItsTraceTakesItsPlace(t *testing.T) {
	o, requests := newOperator(t, nil), codexSession()
	send := func(bodies [][]byte) {
		for _, body := range bodies {
			o.postJSON("/v1/logs", string(body))
		}
	}
	send(requests[:3])
	o.stop()
	o.start()
	o.visit("/")
	o.sees("not yet ended")
	o.seesNo("No span has come")
	o.visit("/runs?open=1&agent=codex")
	o.sees("no trace yet")
	o.fits("open-turn")

	o.stop()
	o.configure(settings{"splice.hold": "2s"})
	o.start()
	send(requests[3:])
	o.await("three turns and a title", func() bool { return len(o.backend.Spans()) >= 11 })
	o.awaitPage("/runs?open=1", "None of them matches")
	o.sees("4 remembered")
}

func TestACodingAgentsOpenTurnSurvivesAKill(t *testing.T) {
	requests := codexSession()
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
