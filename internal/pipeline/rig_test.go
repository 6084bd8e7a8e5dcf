package pipeline_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/internal/config"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/spool"
	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
	"tracefixd/receiver"
	"tracefixd/receiver/decode"
	"tracefixd/sampler/park"
	"tracefixd/span"
	"tracefixd/store"
)

// rig is a pipeline with a fake clock and a backend that takes everything.
// After each step it checks that the counters balance.
type rig struct {
	*pipeline.Pipeline
	t      *testing.T
	config config.Config
	// now starts at the real time, because the store dates its segments by that.
	now time.Time
	// inBubble has the store's clock move too, under synctest.
	inBubble bool
	store    *store.Store
	// backendDown leaves spans in the queue.
	backendDown bool
	sent        output
	// seen holds every form that was sent, since after a crash the backend may get a span again.
	seen map[string]bool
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

// inMemory returns a rig without a store, as `fix` runs it.
func inMemory(t *testing.T, c config.Config) *rig {
	r := &rig{t: t, config: c, now: time.Now()}
	r.start(pipeline.Options{Emit: r.receive})
	return r
}

// onDisk returns a rig with a store, as the daemon runs it.
func onDisk(t *testing.T, yaml string) *rig {
	r := &rig{t: t, config: configured(t, yaml), now: time.Now(), seen: map[string]bool{}}
	r.config.Store.MaxSize = min(r.config.Store.MaxSize, 8<<20) // small segments are quick to copy
	r.open(t.TempDir())
	t.Cleanup(r.close)
	return r
}

func (r *rig) start(options pipeline.Options) {
	options.Formats, options.Now = receiver.Formats(), func() time.Time { return r.now }
	options.Usage, options.Account = metrics.NewUsage(r.config.Admin.MaxSeries), func(account.Events) {}
	r.Pipeline = must(pipeline.New(r.config.Pipeline(), options))
}

func (r *rig) open(dir string) {
	r.config.Store.Dir = dir
	r.store = must(store.Open(r.config.Store, zerolog.Nop()))
	r.start(pipeline.Options{Spool: must(spool.Open(r.store)), Lot: must(park.Open(r.store))})
	r.settle()
}

func (r *rig) close() {
	check(r.t, r.Lot.Close())
	check(r.t, r.Spool.Close())
	check(r.t, r.store.Close())
}

// copyStore returns the store's folder as kill -9 would leave it.
func (r *rig) copyStore() string {
	listing := func() (names string) {
		_ = filepath.WalkDir(r.config.Store.Dir, func(path string, _ fs.DirEntry, _ error) error { names += path; return nil })
		return names
	}
	for range 100 { // a segment may be being sealed
		dir, before := r.t.TempDir(), listing()
		if os.CopyFS(dir, os.DirFS(r.config.Store.Dir)) == nil && listing() == before {
			return dir
		}
	}
	r.t.Fatal("the store cannot be copied")
	return ""
}

func (r *rig) restartFrom(dir string) *rig {
	r.close()
	r.open(dir)
	return r
}

func (r *rig) kill() *rig { return r.restartFrom(r.copyStore()) }

// stop restarts the way SIGTERM does.
func (r *rig) stop() *rig { return r.flush().restartFrom(r.config.Store.Dir) }

func (r *rig) receive(spans []span.Outgoing) { r.receiveTraces(otlp.Build(spans)) }

func (r *rig) receiveTraces(traces ptrace.Traces) {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, one := range scope.Spans().All() {
				alone := ptrace.NewTraces()
				aloneResource := alone.ResourceSpans().AppendEmpty()
				aloneResource.SetSchemaUrl(resource.SchemaUrl())
				resource.Resource().CopyTo(aloneResource.Resource())
				aloneScope := aloneResource.ScopeSpans().AppendEmpty()
				aloneScope.SetSchemaUrl(scope.SchemaUrl())
				scope.Scope().CopyTo(aloneScope.Scope())
				one.CopyTo(aloneScope.Spans().AppendEmpty())
				s := sentSpanOf(alone)
				if r.seen == nil || !r.seen[s.json()] {
					r.sent = append(r.sent, s)
				}
				if r.seen != nil {
					r.seen[s.json()] = true
				}
			}
		}
	}
}

func (r *rig) settle() *rig {
	r.t.Helper()
	atOnce := make(chan time.Time)
	close(atOnce)
	for r.Spool != nil && !r.backendDown && r.Spool.Status().Queued > 0 {
		for _, record := range r.Spool.Next(r.t.Context(), atOnce) { // none until they are synced
			r.receiveTraces(must((&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(record.Request)))
			r.Spool.Done(otlp.Receipt{Forwarded: record.Count})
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
	outcome, err := r.Ingest(r.t.Context(), must(receiver.Lookup(format)), request, r.config.Receiver.Options())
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
	if r.now = r.now.Add(d); r.inBubble {
		time.Sleep(d)
	}
	check(r.t, r.Tick(r.t.Context()))
	return r.settle()
}

func (r *rig) timeOut() *rig {
	r.t.Helper()
	return r.wait(r.config.Splice.Hold)
}

func (r *rig) flush() *rig {
	r.t.Helper()
	check(r.t, r.Flush(r.t.Context()))
	return r.settle()
}

// metered adds up each usage metric over its series, and counts the series of input tokens.
func (r *rig) metered() (tokens tokens, series int) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.Usage)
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
