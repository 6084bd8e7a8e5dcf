package pipeline_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/metrics"
)

func TestASecondKillLosesNothingThatTheFirstKept(t *testing.T) {
	t.Parallel()
	r, random := onDisk(t, withMemory("128KiB")), rand.New(rand.NewPCG(1, 1))
	const spans = 1200
	ids := map[int]int{}
	for range spans {
		run := random.IntN(1 + random.IntN(40))
		ids[run]++
		r.send(made{run: run, id: ids[run] + 1, parent: 1, operation: "execute_tool"})
		if random.IntN(5) == 0 {
			r.wait(250 * time.Millisecond)
		}
	}
	equal(t, "spans", len(r.kill().wait(0).kill().flush().sent), spans)
}

func TestParkedRunsExpireWithoutAQueue(t *testing.T) {
	t.Parallel()
	r := inMemory(t, configured(t, withMemory("64KiB")+"sampler: {rate: 0, keep: {errors: true}}"))
	for first := 0; first < 6000; first += 500 {
		spans := make([]made, 500)
		for i := range spans {
			spans[i] = made{run: first + i, id: 1, operation: "chat"}
		}
		r.send(spans...)
	}
	equal(t, "parked", r.wait(2 * time.Hour).Snapshot().Waiting[metrics.Parked], 0)
}

func TestFinishedTracesDoNotFillASmallStore(t *testing.T) {
	t.Parallel()
	r := onDisk(t, "store: {max_size: 1MiB}\nsampler: {rate: 0}")
	r.seen = nil
	for first := 0; first < 1200; first += 10 {
		var spans []made
		for i := range 400 {
			spans = append(spans, made{run: first + i/40, id: 1 + i%40, parent: min(i%40, 1), operation: "execute_tool"})
		}
		r.send(spans...).wait(250 * time.Millisecond)
	}
	check(t, r.Ready())
}

func TestAParkedJournalThatFailsShowsAndStopsNoTimeout(t *testing.T) {
	r := onDisk(t, "sampler: {rate: 0.5, keep: {errors: true}}")
	spans := make([]made, 20)
	for i := range spans {
		spans[i] = made{run: i, id: 2, parent: 1, operation: "chat"}
	}
	r.store.Sync = func(file *os.File) error {
		if strings.Contains(file.Name(), "/"+pipeline.ParkedJournal+"/") {
			return errors.New("broken")
		}
		return r.synced.sync(file)
	}
	_, err := r.try("otlp-proto", request(spans...))
	equal(t, "refused", err != nil && r.Ready() != nil, true)
	r.now = r.now.Add(time.Hour)
	equal(t, "the tick fails", r.Tick(t.Context()) != nil, true)
	equal(t, "held spans", r.settle().Snapshot().Waiting[metrics.Holding], 0)
	r.store.Sync = r.synced.sync
	check(t, r.wait(0).Ready())
}

func TestAParkedRunIsBounded(t *testing.T) {
	t.Parallel()
	r := onDisk(t, "semconv: {keep: app.*}\nsampler: {rate: 0, keep: {errors: true}}")
	r.seen = nil
	const requests, each = 100, 200
	for range requests {
		spans := make([]made, each)
		for i := range spans {
			spans[i] = made{id: 2 + i, parent: 1, operation: "execute_tool", padding: strings.Repeat("v", 2000)}
		}
		r.send(spans...)
	}
	parked := r.Snapshot().Waiting[metrics.Parked]
	equal(t, "some are given up", parked < requests*each && parked > requests*each/2, true)
	equal(t, "logged", strings.Contains(r.log.String(), "a parked run is too large"), true)
}
