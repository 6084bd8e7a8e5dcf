package pipeline_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/internal/config"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
	"tracefixd/receiver"
	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/store"
)

// rig is a pipeline with a fake clock and a backend that takes everything.
// After each step it checks that the counters balance.
type rig struct {
	account rigAccount
	*pipeline.Pipeline
	t       *testing.T
	config  config.Config
	formats []*decode.Format
	now     time.Time
	store   *store.Store
	output  *pipeline.Queued
	usage   *metrics.Usage
	log     bytes.Buffer
	// synced has, for each file, how many bytes a loss of power would leave, and for each folder its names.
	synced syncedFiles
	// settleFor is 0 unless a test asks, so that most need not wait.
	settleFor time.Duration
	// backendDown leaves spans in the queue.
	backendDown bool
	sent        output
	// seen holds every form that was sent, since after a crash the backend may get a span again.
	seen map[string]bool
}

type syncedFiles struct {
	sync.Mutex
	sizes map[string]int64
	names map[string]bool
}

// sync stands in for fsync.
func (s *syncedFiles) sync(file *os.File) error {
	s.Lock()
	defer s.Unlock()
	info := must(file.Stat())
	s.sizes[file.Name()] = info.Size()
	if info.IsDir() {
		for _, name := range must(file.Readdirnames(0)) {
			s.names[filepath.Join(file.Name(), name)] = true
		}
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func configured(t *testing.T, yaml string) config.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	check(t, os.WriteFile(path, []byte(yaml), 0o600))
	c, err := config.Load(path, "")
	check(t, err)
	return c
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inMemory returns a rig that commits nothing, as `fix` runs it.
func inMemory(t *testing.T, c config.Config) *rig {
	r := &rig{t: t, config: c, formats: receiver.Formats(), store: store.Temporary(c.Store.MaxSize, zerolog.Nop())}
	r.start(&pipeline.Direct{Emit: r.receive})
	t.Cleanup(r.close)
	return r
}

// onDisk returns a durable rig, as the daemon runs it.
func onDisk(t *testing.T, yaml string, moreFormats ...*decode.Format) *rig {
	r := &rig{t: t, config: configured(t, yaml), formats: append(receiver.Formats(), moreFormats...), seen: map[string]bool{}}
	r.open(t.TempDir())
	t.Cleanup(r.close)
	return r
}

// settling starts an unused rig anew, with the daemon's wait for requests that were overtaken.
func (r *rig) settling() *rig {
	r.settleFor = 500 * time.Millisecond
	if r.output != nil {
		return r.kill()
	}
	check(r.t, r.Close())
	r.start(&pipeline.Direct{Emit: r.receive})
	return r
}

func (r *rig) logger() zerolog.Logger { return zerolog.New(zerolog.SyncWriter(&r.log)) }

func (r *rig) start(output pipeline.Output) {
	r.usage = metrics.NewUsage(r.config.Admin.MaxSeries)
	stages := r.config.Pipeline()
	if len(r.config.Backends()) > 0 {
		stages = r.config.DaemonPipeline()
	}
	r.Pipeline = must(pipeline.New(stages, pipeline.Options{
		Formats: r.formats, Store: r.store, Output: output, Usage: r.usage, Account: r.account.write,
		Settle: r.settleFor, Now: func() time.Time { return r.now }, Log: r.logger(),
	}))
	r.TakeCarriedUsage()
}

func (r *rig) open(dir string) {
	r.config.Store.Dir = dir
	r.store = must(store.Open(r.config.Store, r.logger()))
	r.synced.sizes, r.synced.names = map[string]int64{}, map[string]bool{}
	r.eachFile(func(path string, content []byte) {
		r.synced.sizes[path], r.synced.names[path], r.synced.names[filepath.Dir(path)] = int64(len(content)), true, true
	})
	r.store.Sync = r.synced.sync
	output := &pipeline.Queued{}
	r.start(output)
	r.output = output
	r.settle()
}

func (r *rig) close() {
	check(r.t, r.Close())
	check(r.t, r.store.Close())
}

// eachFile visits the files of the logs and the rings.
func (r *rig) eachFile(visit func(path string, content []byte)) {
	for _, name := range []string{"*.log", "*.ring"} {
		for _, path := range must(filepath.Glob(filepath.Join(r.config.Store.Dir, "*", name))) {
			visit(path, must(os.ReadFile(path)))
		}
	}
}

// copyStore returns the store's folder as a loss of power would leave it: without all that was not synced.
func (r *rig) copyStore() string {
	dir := r.t.TempDir()
	check(r.t, os.WriteFile(filepath.Join(dir, "key"), r.store.Key(), 0o600))
	r.eachFile(func(path string, content []byte) {
		if r.synced.names[path] && r.synced.names[filepath.Dir(path)] {
			target := filepath.Join(dir, must(filepath.Rel(r.config.Store.Dir, path)))
			check(r.t, os.MkdirAll(filepath.Dir(target), 0o700))
			check(r.t, os.WriteFile(target, content[:min(r.synced.sizes[path], int64(len(content)))], 0o600))
		}
	})
	return dir
}

func (r *rig) restartFrom(dir string) *rig {
	r.close()
	r.open(dir)
	return r
}

// kill is as hard as a loss of power.
func (r *rig) kill() *rig { return r.restartFrom(r.copyStore()) }

// stop restarts the way SIGTERM does.
func (r *rig) stop() *rig { return r.flush().restartFrom(r.config.Store.Dir) }

func (r *rig) receive(record otlp.Record) {
	traces := must((&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(record.Request))
	equal(r.t, "spans in the record", traces.SpanCount(), record.Count)
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, one := range scope.Spans().All() {
				r.receiveSpan(resource, scope, one)
			}
		}
	}
}

func (r *rig) receiveSpan(resource ptrace.ResourceSpans, scope ptrace.ScopeSpans, one ptrace.Span) {
	alone := ptrace.NewTraces()
	resourceCopy := alone.ResourceSpans().AppendEmpty()
	resource.Resource().CopyTo(resourceCopy.Resource())
	resourceCopy.SetSchemaUrl(resource.SchemaUrl())
	scopeCopy := resourceCopy.ScopeSpans().AppendEmpty()
	scope.Scope().CopyTo(scopeCopy.Scope())
	scopeCopy.SetSchemaUrl(scope.SchemaUrl())
	one.CopyTo(scopeCopy.Spans().AppendEmpty())
	s := sentSpanOf(alone)
	if r.seen == nil {
		r.sent = append(r.sent, s)
	} else if form := s.json(); !r.seen[form] {
		r.sent, r.seen[form] = append(r.sent, s), true
	}
}

// take delivers all that a queue has, in its destination's form.
func (r *rig) take(destination string, signal span.Signal) (records []otlp.Record) {
	id := store.QueueID{Destination: destination, Signal: signal}
	atOnce := make(chan time.Time)
	close(atOnce)
	queue := r.output.Queue(id)
	for next := queue.Next(r.t.Context(), atOnce); next != nil; next = queue.Next(r.t.Context(), atOnce) {
		for _, record := range next {
			formed := r.Form(id)(record)
			formed.Request = bytes.Clone(formed.Request)
			records = append(records, formed)
			queue.Done(otlp.Receipt{Forwarded: record.Count})
		}
	}
	return records
}

func (r *rig) settle() *rig {
	r.t.Helper()
	if r.output != nil && !r.backendDown {
		for _, record := range r.take("otlp", span.Traces) {
			r.receive(record)
		}
	}
	if s := r.Snapshot(); s.Unaccounted() != 0 {
		r.t.Fatalf("%d spans are unaccounted for: %+v", s.Unaccounted(), s)
	}
	return r
}

func (r *rig) try(format string, body []byte) (decode.Outcome, error) {
	r.t.Helper()
	request := append([]byte(nil), body...)
	outcome, err := r.Ingest(r.t.Context(), r.format(format), request, r.config.Receiver.Options())
	clear(request) // no view may outlive its request
	r.settle()
	return outcome, err
}

// post sends requests that must be accepted in full.
func (r *rig) post(format string, bodies ...[]byte) *rig {
	r.t.Helper()
	for _, body := range bodies {
		if outcome, err := r.try(format, body); err != nil || outcome.Rejected > 0 || outcome.Accepted == 0 {
			r.t.Fatalf("error %v, outcome %+v", err, outcome)
		}
	}
	return r
}

// wait moves the clock, and ticks.
func (r *rig) wait(d time.Duration) *rig {
	r.t.Helper()
	r.now = r.now.Add(d)
	check(r.t, r.Tick(r.t.Context()))
	return r.settle()
}

func (r *rig) timeOut() *rig {
	r.t.Helper()
	return r.wait(r.config.Splice.Hold)
}

func (r *rig) flush() *rig {
	r.t.Helper()
	if r.output == nil {
		check(r.t, r.Finish(r.t.Context()))
	} else {
		check(r.t, r.Flush(r.t.Context()))
	}
	return r.settle()
}

// metered adds up each usage metric over its series, and counts the series of input tokens.
func (r *rig) metered() (tokens tokens, series int) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.usage)
	names := [len(tokens)]string{"input", "output", "cache_read_input", "cache_write_input", "reasoning_output"}
	for _, family := range must(registry.Gather()) {
		for c, name := range names {
			if family.GetName() != "gen_ai_client_inference_usage_"+name+"_tokens_total" {
				continue
			}
			for _, m := range family.GetMetric() {
				tokens[c] += int64(m.GetCounter().GetValue())
			}
			series = max(series, len(family.GetMetric()))
		}
	}
	return tokens, series
}

const (
	modelCalls = "gen_ai_client_inference_duration_seconds"
	toolCalls  = "gen_ai_execute_tool_duration_seconds"
	agentRuns  = "gen_ai_invoke_agent_duration_seconds"
)

func (r *rig) meteredCalls(histogram string) uint64 {
	calls, _ := r.measured(histogram)
	return calls
}

func (r *rig) meteredReplies() (replies int64) {
	for _, m := range r.usage.Models() {
		replies += m.Calls - m.Failures
	}
	return replies
}

func (r *rig) toolSeconds() float64 {
	_, seconds := r.measured(toolCalls)
	return seconds
}

func (r *rig) measured(histogram string) (calls uint64, seconds float64) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.usage)
	for _, family := range must(registry.Gather()) {
		if family.GetName() == histogram {
			for _, m := range family.GetMetric() {
				calls += m.GetHistogram().GetSampleCount()
				seconds += m.GetHistogram().GetSampleSum()
			}
		}
	}
	return calls, seconds
}

func (r *rig) format(name string) *decode.Format {
	return r.formats[slices.IndexFunc(r.formats, func(f *decode.Format) bool { return f.Name == name })]
}
