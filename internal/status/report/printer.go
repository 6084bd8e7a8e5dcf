package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/span"
)

// Printer writes traces for a terminal. It is not safe for concurrent use.
type Printer struct {
	Out io.Writer
	// Width is the terminal's, in columns, or 0 if unknown.
	Width int
	Color bool
	// Explain prints each trace as received, with the fate of every span, before printing it as sent.
	Explain bool

	screen screen
	cells  []cells
}

const defaultWidth = 100

func (p *Printer) begin() *screen {
	p.screen = screen{out: p.Out, color: p.Color, width: cmp.Or(max(p.Width, 0), defaultWidth), buffer: p.screen.buffer[:0]}
	return &p.screen
}

// Trace prints a trace and an empty line. Without Explain it prints nothing if no span was sent.
func (p *Printer) Trace(t *account.Trace) error {
	out, after := p.begin(), After(t)
	switch {
	case p.Explain && len(t.Spans) > 0:
		p.explain(t, &after)
	case len(after.Rows) > 0:
		p.header(t, &after)
		p.rows(&after, p.measure(&after), (*Row).Marks)
	default:
		return nil
	}
	out.endLine()
	return out.flush()
}

func (p *Printer) explain(t *account.Trace, after *View) {
	out, before := &p.screen, Before(t)
	var outcome []string
	for _, note := range Outcome(t, "sent") {
		outcome = append(outcome, note.Label)
	}
	p.header(t, &before)
	p.caption("as received", strings.Join(outcome, ", "))
	p.rows(&before, p.measure(&before), (*Row).Account)
	for _, rule := range Legend(t) {
		out.write(toneStyles[rule.Tone], rule.Label)
		out.write(dim, ": "+rule.Detail)
		out.endLine()
	}
	out.endLine()
	p.caption("as sent", Plural(len(after.Rows), "span"))
	p.rows(after, p.measure(after), (*Row).Marks)
}

func (p *Printer) caption(title, remark string) {
	p.screen.write(bold, title)
	p.screen.write(dim, ": "+remark)
	p.screen.endLine()
}

func (p *Printer) header(t *account.Trace, v *View) {
	out := &p.screen
	item := func(look style, text string) { out.item(look, text, p.Width > 0) } // in a file, a header is one line to grep
	out.write(bold, "trace "+t.ID.String())
	item(cyan, Escape(v.Rows[0].Service))
	item(plain, Plural(len(v.Rows), "span"))
	item(plain, Duration(v.Duration()))
	if sums := strings.Trim(tokens(&v.Usage, span.Input, " in")+", "+tokens(&v.Usage, span.Output, " out"), ", "); sums != "" {
		item(plain, "tokens "+sums)
	}
	if v.Usage.Has(span.Cost) {
		item(plain, Cost(&v.Usage))
	}
	if failures := t.Failures(); failures > v.Failed {
		item(red, fmt.Sprintf("%d failed (%d removed)", failures, failures-v.Failed))
	} else if failures > 0 {
		item(red, strconv.Itoa(failures)+" failed")
	}
	out.endLine()
}

// tokens is empty for a count that was not reported.
func tokens(u *span.Usage, c span.Counter, unit string) string {
	if !u.Has(c) {
		return ""
	}
	return strconv.FormatInt(u.Get(c), 10) + unit
}

// Totals prints a line of what became of all spans, and with Explain
// a line for each rule, each kind of rejection and each key stripped by shape.
func (p *Printer) Totals(s *metrics.Snapshot) error {
	out := p.begin()
	out.write(bold, fmt.Sprintf("spans: %d in, %d out", s.TotalReceived(), s.Forwarded))
	out.write(plain, fmt.Sprintf(", %d spliced, %d repaired, ", s.Dropped[metrics.Spliced], s.RepairedSpans))
	rejected := plain
	if s.Dropped[metrics.Rejected] > 0 {
		rejected = red
	}
	out.write(rejected, fmt.Sprintf("%d rejected", s.Dropped[metrics.Rejected]))
	others := func(count int64, name string) {
		if count != 0 {
			out.write(plain, fmt.Sprintf(", %d %s", count, strings.ReplaceAll(name, "_", " ")))
		}
	}
	for i, count := range s.Dropped {
		if reason := metrics.Reason(i); reason != metrics.Spliced && reason != metrics.Rejected {
			others(count, metrics.ReasonNames[reason])
		}
	}
	for place, count := range s.Waiting {
		others(count, metrics.PlaceNames[place])
	}
	out.endLine()
	if p.Explain {
		p.causes(s)
		p.strippedKeys(s)
	}
	return out.flush()
}

func (p *Printer) causes(s *metrics.Snapshot) {
	out := &p.screen
	for i, rule := range s.Rules {
		if rule.Text == "" {
			continue
		}
		hits := plain
		if rule.Hits == 0 {
			hits = yellow
		}
		out.write(hits, fmt.Sprintf("rule %d: %s", i+1, Plural(int(rule.Hits), "hit")))
		out.write(dim, "  "+Escape(rule.Text))
		out.endLine()
	}
	for _, kind := range slices.Sorted(maps.Keys(s.Rejections)) {
		out.write(red, fmt.Sprintf("rejected: %d %s", s.Rejections[kind], Escape(kind)))
		out.endLine()
	}
}

func (p *Printer) strippedKeys(s *metrics.Snapshot) {
	if len(s.StrippedKeys) == 0 {
		return
	}
	out := &p.screen
	p.caption("stripped by shape", "to keep a key, masked, add its line under semconv")
	for _, key := range s.StrippedKeys {
		out.write(plain, fmt.Sprintf("  %s: %s", Escape(cmp.Or(key.Glob, "other keys")), Plural(int(key.Count), "value")))
		if key.Glob != "" {
			out.write(dim, "  "+Escape(key.KeepLine()))
		}
		out.endLine()
	}
}
