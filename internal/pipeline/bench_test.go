package pipeline_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"tracefixd/internal/config"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
	"tracefixd/receiver"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/store"
)

var withHistory = flag.Bool("history", true, "whether benchmarks keep the history of the pages")

// BenchmarkFormats takes each format and dialect from request to encoded output, without sockets or a journal.
// Each is sent as a run a request, and as requests of about 100 KB and 10 MB.
func BenchmarkFormats(b *testing.B) {
	type input struct{ name, format, glob string }
	inputs := []input{
		{"llm-sdk-events", "llm-sdk", "producers/llm-sdk/v3.3.1/03-*.ontrace.ndjson"},
		{"llm-sdk-snapshot", "llm-sdk", "producers/llm-sdk/v3.3.1/03-*.snapshot.json"},
		{"llm-sdk-otlp", "otlp", "producers/llm-sdk/v3.3.1/03-*.otlp.json"},
		{"llm-sdk-2.0.1-otlp", "otlp", "producers/llm-sdk/v2.0.1/03-*.otlp.json"},
		{"funkai", "funkai", "producers/funkai/01-pipeline.result.json"},
		{"agent-mcp", "agent-mcp", "producers/agent-mcp/02-*.ndjson"},
		{"activity-frames", "activity-frames", "producers/activity-frames/02-*"},
		{"openai-agents", "openai-agents", "frameworks/openai-agents/*.jsonl"},
		{"langsmith-batch", "langsmith", "producers/langsmith/*.jsonl"},
		{"langsmith-multipart", "langsmith", "producers/langsmith/*.multipart"},
	}
	for _, path := range must(filepath.Glob(testdata + "frameworks/*/traces.otlp.jsonl")) {
		inputs = append(inputs, input{filepath.Base(filepath.Dir(path)), "otlp", path[len(testdata):]})
	}
	for _, in := range inputs {
		var run []byte
		for _, path := range must(filepath.Glob(testdata + in.glob)) {
			run = append(run, decodetest.Read(b, path)...)
		}
		for _, size := range []int{0, 100e3, 10e6} {
			b.Run(fmt.Sprintf("%s/%d", in.name, size), func(b *testing.B) {
				runs := otherRuns(run, 1+max(size, 2e6)/len(run))
				var requests [][]byte
				for some := range slices.Chunk(runs, 1+size/len(run)) {
					requests = append(requests, bytes.Join(some, nil))
				}
				benchmarkRequests(b, in.format, requests)
			})
		}
	}
}

// idOrTime finds the start of a hex id, a UUID or another made-up id, and the leading digits of an epoch time.
var idOrTime = regexp.MustCompile(`\b17988\d\d|[0-9a-f]{8}-[0-9a-f]{3}|[0-9a-f]{16,32}"|req-102`)

// otherRuns returns copies of a run with other ids, at other times.
func otherRuns(run []byte, count int) (runs [][]byte) {
	for i := range count {
		runs = append(runs, idOrTime.ReplaceAllFunc(run, func(found []byte) []byte {
			if epoch, err := strconv.Atoi(string(found)); err == nil {
				return strconv.AppendInt(nil, int64(epoch-i), 10)
			}
			return fmt.Appendf(nil, "%04x%s", i, found[4:])
		}))
	}
	return runs
}

func benchmarkRequests(b *testing.B, format string, requests [][]byte) {
	c, decoder := config.Default(), must(receiver.Lookup(format))
	var spans, size int64
	for b.Loop() {
		disk := store.Temporary(c.Store.MaxSize, zerolog.Nop())
		options := pipeline.Options{
			Formats: receiver.Formats(), Now: time.Now, Usage: metrics.NewUsage(c.Admin.MaxSeries),
			Store: disk, Output: &pipeline.Direct{Emit: func(record otlp.Record) { spans += int64(record.Count) }},
		}
		history := account.OpenHistory(disk, int64(c.Admin.HistorySize), c.Splice.Remember)
		if *withHistory {
			options.Account = history.Write
		}
		p := must(pipeline.New(c.Pipeline(), options))
		for _, request := range requests {
			must(p.Ingest(b.Context(), decoder, request, c.Receiver.Options()))
			size += int64(len(request))
		}
		err := p.Finish(b.Context())
		history.Close()
		if err := errors.Join(err, p.Close(), disk.Close()); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(size), "ns/byte")
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(spans), "µs/span")
}
