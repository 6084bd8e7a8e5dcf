package pipeline

import (
	"sync"
	"time"

	"tracefixd/internal/status/metrics"
	"tracefixd/span"
	"tracefixd/store"
)

// isOpenRun reports whether there is a branch that has AI spans, or parts, and has not ended.
func (br *branch) isOpenRun() bool {
	return br != nil && !br.tree.HasEnded() && (br.tree.Progress().HasAI || br.parts.Waiting() > 0)
}

// opener returns the fragment that opens a run which has no trace yet, and when it came.
func (t *trace) opener() (fragment span.Packed, arrived time.Duration, ok bool) {
	if t.sampled == nil {
		return span.Packed{}, 0, false
	}
	return t.sampled.parts.Opener()
}

// openRun returns the figures of the branches that are open runs.
func (t *trace) openRun() (run store.Run) {
	if _, arrived, ok := t.opener(); ok {
		run.IsOpen, run.Began = true, int64(arrived/time.Second)
	}
	for _, b := range [...]*branch{t.sampled, t.unsampled} {
		if b.isOpenRun() {
			progress := b.tree.Progress()
			run.IsOpen, run.Began = true, int64(t.began/time.Second)
			run.MicroUSD = max(run.MicroUSD, int64(span.USD(progress.Cost)*1e6+0.5))
			run.Repeats = max(run.Repeats, progress.Repeats)
		}
	}
	return run
}

// openRuns is the latest result of OpenRuns, and until when it serves.
type openRuns struct {
	sync.Mutex
	metrics.OpenRuns
	until time.Duration
}

// OpenRuns describes the runs that have not ended. It reads a key for
// each that has left memory, so with many the result may be a few seconds old.
func (p *Pipeline) OpenRuns() metrics.OpenRuns {
	const reuseARun, atAnyRate = 100 * time.Microsecond, 1000
	latest := &p.openRuns
	latest.Lock()
	defer latest.Unlock()
	now := p.now()
	if now < latest.until {
		return latest.OpenRuns
	}
	var runs metrics.OpenRuns
	err := p.traces.EachOpenRun(func(run store.Run) {
		runs.Count++
		runs.Oldest = max(runs.Oldest, now.Truncate(time.Second)-time.Duration(run.Began)*time.Second)
		runs.MaxUSD = max(runs.MaxUSD, float64(run.MicroUSD)/1e6)
		runs.MaxRepeats = max(runs.MaxRepeats, run.Repeats)
	})
	if err != nil {
		p.noisyLog.Error().Err(err).Msg("the gauges of open runs are incomplete")
	}
	latest.OpenRuns, latest.until = runs, now+time.Duration(runs.Count-atAnyRate)*reuseARun
	return runs
}
