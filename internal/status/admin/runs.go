package admin

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/internal/status/report"
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const runsAPage, suggestedServices = 50, 100

var sorts = []string{"start", "cost", "tokens", "duration"}

// runFilter is the parameters of /runs. Its zero value lists all runs, the latest first.
type runFilter struct {
	Agent, Service, Conversation string
	Failed, Open                 bool
	Sort                         string
	// isAbandoned is needed with Open.
	isAbandoned func(*account.Run) bool
}

func (f runFilter) key(r *account.Run) (key uint64, isWanted bool) {
	switch {
	case f.Service != "" && !isSpelled(r.Service, f.Service),
		f.Conversation != "" && !isSpelled(r.Conversation, f.Conversation),
		f.Failed && r.Failures == 0,
		f.Open && (!r.Is(account.Open) || f.isAbandoned(r)),
		f.Agent != "" && !strings.Contains(strings.ToLower(report.Escape(r.Title)), strings.ToLower(f.Agent)):
		return 0, false
	case f.Sort == "cost":
		return uint64(r.Cost), true
	case f.Sort == "tokens":
		return r.Tokens(), true
	case f.Sort == "duration":
		return r.Duration(), true
	}
	return r.Start, true
}

// isSpelled takes a value as it was sent, as it was kept, or as the pages show it.
func isSpelled(kept, asked string) bool {
	return kept == account.Shortened(asked) || kept == asked || report.Escape(kept) == asked
}

type runsPage struct {
	frame
	runFilter
	Others          bool
	Sorts, Services []string
	Rows            []runRow
	// The page has the runs From to To, counting from 1, of the Total that match among All.
	From, To, Total, All int
	First, Next          string
}

type runRow struct {
	account.Run
	Outcome []report.Note
}

// HasTrace reports whether there is a page to link to, and any figures.
func (r runRow) HasTrace() bool { return !r.Is(account.Provisional) }

func (s *site) runs(w http.ResponseWriter, r *http.Request) {
	if s.History == nil {
		s.refuse(w, http.StatusOK, "Runs", "No runs are remembered, as admin.history_size is 0.")
		return
	}
	text := func(name string) string { return strings.TrimSpace(r.FormValue(name)) }
	flag := func(name string) bool { return !slices.Contains([]string{"", "0", "false"}, text(name)) }
	page := runsPage{frame: s.frame("Runs"), Others: flag("others"), Sorts: sorts, runFilter: runFilter{
		text("agent"), text("service"), text("conversation"), flag("failed"), flag("open"), text("sort"), s.History.IsAbandoned,
	}}
	after, err := readPlace(text("after"))
	if err != nil || page.Sort != "" && !slices.Contains(sorts, page.Sort) {
		s.refuse(w, http.StatusBadRequest, "Runs", "Expected a sort of "+strings.Join(sorts, ", ")+"; and an after as the link Next gives it.")
		return
	}

	snapshot, services := s.Snapshot(), map[string]bool{}
	list := s.History.List(account.Query{Others: page.Others, After: after, Limit: runsAPage, Key: func(run *account.Run) (uint64, bool) {
		page.All++
		if len(services) < suggestedServices {
			services[run.Service] = true
		}
		return page.key(run)
	}})
	page.Rows, page.Services = s.rowsOf(list, &snapshot), slices.Sorted(maps.Keys(services))
	page.From, page.To, page.Total = list.Skipped+1, list.Skipped+len(list.Runs), list.Total
	if after != nil {
		page.First = linkWith(r, "after", "")
	}
	if page.To < page.Total {
		page.Next = linkWith(r, "after", fmt.Sprint(list.End.Key, "-", list.End.ID))
	}
	s.render(w, http.StatusOK, "runs.html", &page)
}

// readPlace returns nil for empty text.
func readPlace(text string) (place *account.Place, err error) {
	if text != "" {
		key, id, _ := strings.Cut(text, "-")
		place = &account.Place{ID: decode.TraceID(id)}
		place.Key, err = strconv.ParseUint(key, 10, 64)
	}
	return place, err
}

func (s *site) rowsOf(list account.Listing, snapshot *metrics.Snapshot) (rows []runRow) {
	for _, run := range list.Runs {
		rows = append(rows, runRow{run, append(s.outcomeOf(&run), handlingOf(&run, snapshot)...)})
	}
	return rows
}

// outcomeOf says how the run itself went.
func (s *site) outcomeOf(r *account.Run) (notes []report.Note) {
	switch {
	case s.History.IsAbandoned(r):
		notes = append(notes, report.Note{Tone: report.Warning, Label: "no end seen"})
	case r.Is(account.Open):
		notes = append(notes, report.Note{Tone: report.Warning, Label: "open"})
	case r.Failures == 0:
		notes = append(notes, report.Note{Label: "ok"})
	}
	if r.Failures > 0 {
		notes = append(notes, report.Note{Tone: report.Failure, Label: fmt.Sprint(r.Failures, " failed")})
	}
	return notes
}

// handlingOf says why a backend may lack the run. It claims no delivery: only the trace's page knows of losses.
func handlingOf(r *account.Run, snapshot *metrics.Snapshot) (notes []report.Note) {
	switch {
	case r.Is(account.Provisional):
		return []report.Note{{Label: "no trace yet"}}
	case r.IsRecalled:
		notes = append(notes, report.Note{Tone: report.Changed, Label: "recalled"})
	case r.Is(account.HasUnsampled) && r.Is(account.HasSampled):
		notes = append(notes, report.Note{Tone: report.Warning, Label: "partly sampled"})
	case r.Is(account.HasUnsampled):
		return []report.Note{{Tone: report.Removed, Label: "not sampled"}}
	}
	if r.Is(account.HasWaiting) && !r.Is(account.Open) {
		notes = append(notes, report.Note{Tone: report.Warning, Label: "waiting"})
	}
	isQueued := func(d metrics.Delivery) bool { return d.Signal == span.Traces && r.Position > d.Delivered }
	if slices.ContainsFunc(snapshot.Deliveries, isQueued) {
		notes = append(notes, report.Note{Tone: report.Warning, Label: "queued"})
	}
	return notes
}
