package account

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"tracefixd/span/tagged"
	"tracefixd/span/view"
	"tracefixd/store"
)

// activeRuns holds the summaries that may still change. So a long run takes one
// place in the ring of retired ones, and a stuck one stays listed however many end.
type activeRuns struct {
	saved, retired *store.Ring
	remember       time.Duration

	mu        sync.Mutex
	runs      map[runKey]*activeRun
	isChanged bool
	savedAt   time.Time
}

type activeRun struct {
	Run
	isRetired bool
}

// Handle spares the History the search for a trace's active run. Its zero value is ready.
type Handle struct{ run *activeRun }

// Past mostActiveRuns, those that have been quiet longest are retired as they stand.
const mostActiveRuns = 4096

func (a *activeRuns) open(saved, retired *store.Ring, remember time.Duration) {
	a.saved, a.retired, a.remember, a.runs = saved, retired, remember, map[runKey]*activeRun{}
	var latest string
	saved.Each(func(frame []byte) {
		for all := range records(view.String(frame), recordActive) {
			latest = strings.Clone(all)
		}
	})
	for record := range records(latest, recordRun) {
		run := &activeRun{}
		run.Read(record)
		a.runs[run.key()] = run
	}
	if len(a.runs) == 0 {
		return
	}
	retired.Each(func(frame []byte) { // some may have ended between that save and a crash
		for record := range records(view.String(frame), recordRun) {
			var run Run
			run.Read(record)
			if old := a.runs[run.key()]; old != nil && run.Received >= old.Received && !run.Is(Open|HasWaiting) {
				delete(a.runs, run.key())
			}
		}
	})
}

func (a *activeRuns) update(entries []Entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range entries {
		if e := &entries[i]; e.Run != nil {
			a.updateOne(e.Run, cmp.Or(e.Handle, &Handle{}))
		}
	}
	if len(a.runs) > mostActiveRuns {
		all := slices.SortedFunc(maps.Values(a.runs), func(a, b *activeRun) int { return cmp.Compare(a.Changed, b.Changed) })
		a.retire(all[:len(all)-mostActiveRuns*3/4]...)
	}
}

func (a *activeRuns) updateOne(run *Run, h *Handle) {
	if h.run == nil || h.run.isRetired {
		h.run = a.runs[run.key()]
	}
	isActive := run.Is(HasAI) && run.Is(Open|Late|HasWaiting)
	switch {
	case h.run != nil:
		run.Position = max(run.Position, h.run.Position)
		h.run.Run, a.isChanged = *run, true
		if !isActive {
			a.retire(h.run)
		}
	case isActive:
		h.run = &activeRun{Run: *run}
		a.runs[run.key()], a.isChanged = h.run, true
	case run.Is(HasAI):
		a.list(run)
	}
}

// list adds a run to the retired ones.
func (a *activeRuns) list(run *Run) {
	if !run.Is(Provisional) {
		a.retired.Append(run.append)
	}
}

func (a *activeRuns) retire(runs ...*activeRun) {
	for _, run := range runs {
		delete(a.runs, run.key())
		run.isRetired, a.isChanged = true, true
		a.list(&run.Run)
	}
}

// IsAbandoned reports whether an open run has been quiet for so long that the pipeline has forgotten it.
func (h *History) IsAbandoned(r *Run) bool { return r.Is(Open) && r.isQuietFor(h.active.remember) }

func (r *Run) isQuietFor(length time.Duration) bool {
	return time.Since(time.Unix(r.Changed+1, 0)) > length
}

// tend retires the runs that have come to rest, and saves the others.
func (a *activeRuns) tend(isLast bool) {
	const restAfter, runsASecond = 10 * time.Second, 50
	a.mu.Lock()
	defer a.mu.Unlock()
	if !isLast && time.Since(a.savedAt) < time.Duration(len(a.runs))*time.Second/runsASecond {
		return
	}
	a.savedAt = time.Now()
	var resting []*activeRun
	for _, run := range a.runs {
		if run.isQuietFor(a.remember) || !run.Is(Open|HasWaiting) && run.isQuietFor(restAfter) {
			resting = append(resting, run)
		}
	}
	a.retire(resting...)
	if a.isChanged {
		a.isChanged = false
		a.saved.Append(func(b []byte) []byte {
			b, start := tagged.Begin(b, recordActive)
			return tagged.End(a.appendAll(b), start)
		})
	}
}

func (a *activeRuns) appendAll(b []byte) []byte {
	for _, run := range a.runs {
		b = run.append(b)
	}
	return b
}

// afterRetired visits the frames of the retired runs, and then one of the active ones.
func (a *activeRuns) afterRetired(visit func(frame []byte)) {
	a.mu.Lock()
	active := a.appendAll(nil) // first, so that a run that ends meanwhile is not missed
	a.mu.Unlock()
	a.retired.Each(visit)
	visit(active)
}
