package admin

import (
	"fmt"
	"net/http"
	"strings"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/internal/status/report"
	"tracefixd/span"
)

// shownRows caps each waterfall, and so the size of a page.
const shownRows = 1000

type tracePage struct {
	frame
	ID span.TraceID
	summary
	Verdict, Delivery report.Note
	Sampling          string
	Before, After     waterfall
	Rules             []report.Note
}

type waterfall struct {
	Rows         []row
	Spans, Extra int
	Length       uint64
}

type row struct {
	*report.Row
	Notes []report.Note
	// Unsent fades the row.
	Unsent bool
}

type unknownPage struct {
	frame
	HasHistory bool
	Sampling   string
	Guesses    []guess
	Caveats    []string
}

func (s *site) trace(w http.ResponseWriter, r *http.Request) {
	// The search box uses the query, which also takes ids that a path cannot hold, such as "a//b".
	text := r.PathValue("id")
	if text == "" {
		text = r.URL.Query().Get("id")
	}
	if text = strings.TrimSpace(text); text == "" {
		http.Redirect(w, r, "/", http.StatusSeeOther)
		return
	}
	readings := readID(text)
	top := frame{Title: "Trace " + text, Version: s.Version, Query: text}
	if t := s.remembered(readings); t != nil {
		s.render(w, http.StatusOK, "trace.html", s.tracePage(top, t))
		return
	}
	sampler := s.Sampler()
	guesses, caveats := guessVerdicts(sampler, text, readings)
	s.render(w, http.StatusNotFound, "unknown.html", &unknownPage{top, s.History != nil, describeSampler(sampler), guesses, caveats})
}

func (s *site) remembered(readings []reading) *account.Trace {
	if s.History == nil {
		return nil
	}
	for _, r := range readings {
		if t := s.History.Trace(r.ID); t != nil {
			return t
		}
	}
	return nil
}

func (s *site) tracePage(top frame, t *account.Trace) *tracePage {
	snapshot := s.Snapshot()
	rules := make([]string, len(snapshot.Rules))
	for i, rule := range snapshot.Rules {
		rules[i] = rule.Text
	}
	before, after := report.Before(t), report.After(t)
	return &tracePage{
		frame: top, ID: t.ID, summary: summarize(t, &before),
		Verdict: verdictOn(t), Sampling: describeSampler(s.Sampler()), Delivery: deliveryOf(&after, &snapshot),
		Before: newWaterfall(&before, (*report.Row).Account), Rules: report.Legend(t, rules),
		After: newWaterfall(&after, func(r *report.Row) []report.Note {
			if r.Position < snapshot.Main.Delivered {
				return r.Marks()
			}
			return append(r.Marks(), report.Note{Tone: report.Warning, Label: "queued"})
		}),
	}
}

func newWaterfall(v *report.View, notesOf func(*report.Row) []report.Note) waterfall {
	w := waterfall{Spans: len(v.Rows), Extra: max(len(v.Rows)-shownRows, 0), Length: v.Duration()}
	for i := range w.Spans - w.Extra {
		r := &v.Rows[i]
		w.Rows = append(w.Rows, row{r, notesOf(r), r.Fate != account.Sent})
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

func deliveryOf(after *report.View, snapshot *metrics.Snapshot) report.Note {
	queued := 0
	for _, r := range after.Rows {
		if r.Position >= snapshot.Main.Delivered {
			queued++
		}
	}
	note := report.Note{Tone: report.Warning, Label: "queued", Detail: fmt.Sprintf("%d of %s on disk for the backend", queued, report.Plural(len(after.Rows), "span"))}
	switch lost := snapshot.Dropped[metrics.BackendRejected] + snapshot.Dropped[metrics.BackendRefused] + snapshot.Dropped[metrics.Damaged] + snapshot.Dropped[metrics.GivenUp]; {
	case len(after.Rows) == 0:
		return report.Note{Tone: report.Removed, Label: "nothing sent"}
	case queued > 0 && !snapshot.Main.FailingSince.IsZero():
		note.Detail += ", and exports are failing"
	case queued > 0:
	case lost > 0: // the cursor passes those too, and which they were is not recorded
		return report.Note{Tone: report.Warning, Label: "left the queue", Detail: "delivered, unless among the " + report.Plural(int(lost), "span") + " turned down by the backend, damaged or given up"}
	default:
		return report.Note{Label: "delivered", Detail: report.Plural(len(after.Rows), "span") + " accepted"}
	}
	return note
}
