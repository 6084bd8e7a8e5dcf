package admin

import (
	"fmt"
	"net/http"
	"strconv"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/report"
	"tracefixd/span"
)

// These bound the size of a page.
const rowsAPage, failuresAPage = 250, 10

type tracePage struct {
	frame
	// Run adds up the trace's summaries. HasRun is false if they are forgotten.
	account.Run
	HasRun, IsRunning bool
	Outcome           []report.Note
	Forgotten         int64

	Fates      []report.Note
	Verdict    report.Note
	Deliveries []deliverySummary

	Failed        []failure
	FailedPager   pager
	Before, After waterfall
	Rules         []report.Note
}

type failure struct {
	*report.Row
	Link string
}

type waterfall struct {
	pager
	Rows   []row
	Length uint64
}

type row struct {
	*report.Row
	Anchor string
	Notes  []report.Note
	// Unsent fades the row.
	Unsent bool
}

// serveTrace reports false, and serves nothing, if the trace is not remembered.
func (s *site) serveTrace(w http.ResponseWriter, r *http.Request, top frame, id span.TraceID) bool {
	// These come first: the history then has all that they show.
	snapshot := s.Snapshot()
	held, err := s.Held(r.Context(), id)
	if err != nil {
		s.refuse(w, http.StatusServiceUnavailable, top.Page, err.Error())
		return true
	}
	t := s.History.Trace(id)
	if t == nil {
		return false
	}
	later, _ := s.Held(r.Context(), id) // for spans that have come meanwhile
	held.Waiting, held.Parked = max(held.Waiting, later.Waiting), max(held.Parked, later.Parked)
	t.Reconcile(held)
	before, after, delivered := report.Before(t), report.After(t), deliveriesOf(t, &snapshot)
	page := tracePage{
		frame: top, Run: sumOf(t, &before), HasRun: len(t.Runs) > 0, Forgotten: t.Forgotten,
		Fates: report.Outcome(t, "passed"), Verdict: verdictOn(t), Deliveries: delivered.summaries(after.Rows), Rules: report.Legend(t),
	}
	if page.HasRun {
		page.Outcome, page.IsRunning = s.outcomeOf(&page.Run), page.Is(account.Open) && !s.History.IsAbandoned(&page.Run)
	}
	if len(t.Spans) == 0 {
		page.Fates = handlingOf(&page.Run, &snapshot)
	}
	page.Before = page.newWaterfall(r, "before", &before, (*report.Row).Account)
	page.After = page.newWaterfall(r, "after", &after, func(row *report.Row) []report.Note {
		return append(row.Marks(), delivered.marks(row.Span)...)
	})
	page.listFailures(r, &before)
	s.render(w, http.StatusOK, "trace.html", &page)
	return true
}

// sumOf adds up the runs that have had the trace's id. Without any, it has only what the spans tell for sure.
func sumOf(t *account.Trace, before *report.View) account.Run {
	if len(t.Runs) == 0 {
		return account.Run{ID: t.ID, Heading: account.Heading{Title: before.Rows[0].Name, Service: before.Rows[0].Service}}
	}
	sum := t.Runs[len(t.Runs)-1]
	for _, earlier := range t.Runs[:len(t.Runs)-1] {
		sum.Add(earlier.Sums)
		sum.Start, sum.End = min(sum.Start, earlier.Start), max(sum.End, earlier.End)
	}
	return sum
}

// listFailures links to each failure's row.
func (p *tracePage) listFailures(r *http.Request, before *report.View) {
	p.FailedPager = newPager(r, "failures", before.Failed, failuresAPage)
	number := 0
	for i := range before.Rows {
		if !before.Rows[i].IsFailure() {
			continue
		}
		number++
		if number >= p.FailedPager.From && number <= p.FailedPager.To {
			link := linkWith(r, "before", strconv.Itoa(i/rowsAPage+1)) + "#" + anchor("before", i)
			p.Failed = append(p.Failed, failure{&before.Rows[i], link})
		}
	}
}

func anchor(tree string, row int) string { return fmt.Sprint(tree, "-", row+1) }

func (p *tracePage) newWaterfall(r *http.Request, name string, v *report.View, notesOf func(*report.Row) []report.Note) waterfall {
	w := waterfall{pager: newPager(r, name, len(v.Rows), rowsAPage), Length: v.Duration()}
	for i := w.From - 1; i < w.To; i++ {
		shown := &v.Rows[i]
		notes := notesOf(shown)
		for at := range notes {
			switch {
			case notes[at].Label != report.Orphan:
			case p.Forgotten > 0:
				notes[at] = report.Note{Label: "parent not shown"}
			case p.IsRunning || shown.Fate == account.Waiting:
				notes[at] = report.Note{Label: "parent still to come"}
			}
		}
		w.Rows = append(w.Rows, row{shown, anchor(name, i), notes, shown.Fate != account.Sent})
	}
	return w
}

// Guides names the pieces of the tree's lines before the row, for the stylesheet.
func (r row) Guides() []string {
	classes := make([]string, r.Indent())
	for level := range classes {
		classes[level] = [...]string{report.Gap: "gap", report.Rail: "rail", report.Branch: "branch", report.Corner: "corner"}[r.Guide(level)]
	}
	return classes
}
