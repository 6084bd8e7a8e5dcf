package main

import (
	"fmt"
	"slices"
	"strings"
)

const (
	mib    = 1 << 20
	header = `Cells read tracefixd / Collector. The ratio is the Collector's CPU over tracefixd's.

| Load | Collector config | CPU µs a span | Ratio | Peak MiB | p99 ack ms | Spans/s | Notes |
|---|---|--:|--:|--:|--:|--:|---|`
)

// row holds the pairs of one load. peer is empty where tracefixd ran alone.
type row struct {
	load
	spans        int
	daemon, peer []result
	// floor has the floor program's seconds of CPU, if it ran.
	floor []float64
}

func (r row) String() string {
	peak := r.cell("%.0f", func(x result) float64 { return float64(x.PeakResident) / mib })
	cells := []string{r.name, r.load.peer, "", "", peak, "", "", r.notes()}
	if len(r.peer) == 0 {
		cells[1] = ""
	}
	if !r.idle() && !r.crash {
		spans := float64(r.spans)
		cells[2] = r.cell("%.2f", func(x result) float64 { return x.CPU.Seconds() * 1e6 / spans })
		cells[3] = r.ratio()
		cells[5] = r.cell("%.1f", func(x result) float64 { return x.ackP99.Seconds() * 1e3 })
		cells[6] = r.cell("%.0f", func(x result) float64 { return spans / x.elapsed.Seconds() })
	}
	if len(r.floor) > 0 {
		cells[7] += fmt.Sprintf("; floor %.2f µs", median(r.floor)*1e6/float64(r.spans))
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

func (r row) notes() string {
	if r.idle() {
		return r.cell("%.0f", func(x result) float64 { return float64(x.Resident) / mib }) + " MiB resident; " +
			r.cell("%.1f", func(x result) float64 { return 100 * x.CPU.Seconds() / x.elapsed.Seconds() }) + " % of a core"
	}
	if r.script != nil {
		return "only totals are checked"
	}
	notes := r.cell("%.0f", func(x result) float64 {
		return 100 * float64(x.findings.Orphans) / float64(max(1, x.findings.Spans))
	}) + " % orphans"
	switch {
	case r.timed():
		notes += "; " + r.cell("%.0f", func(x result) float64 { return float64(x.findings.Unwanted) }) + " kept against the rule"
		notes += "; most MiB in each sixth: " + r.bySixth(func(s sample) int64 { return s.resident }) + " resident, "
		notes += r.bySixth(func(s sample) int64 { return s.disk }) + " on disk"
	case r.crash:
		notes += "; ready " + r.cell("%.2f", func(x result) float64 { return x.restart.Seconds() }) + " s after kill -9"
	case r.outage:
		notes += "; " + r.cell("%.0f", func(x result) float64 { return float64(x.disk) / mib }) + " MiB on disk after the drain"
	}
	return notes
}

// bySixth lists the peak of a figure in each sixth of the first run.
func (r row) bySixth(figure func(sample) int64) string {
	var peaks [6]int64
	course := r.daemon[0].course
	for i, s := range course {
		sixth := i * len(peaks) / len(course)
		peaks[sixth] = max(peaks[sixth], figure(s)/mib)
	}
	return strings.Trim(fmt.Sprint(peaks), "[]")
}

// cell has each program's median of a figure.
func (r row) cell(format string, figure func(result) float64) string {
	var medians []string
	for _, results := range [][]result{r.daemon, r.peer} {
		var figures []float64
		for _, x := range results {
			figures = append(figures, figure(x))
		}
		if len(figures) > 0 {
			medians = append(medians, fmt.Sprintf(format, median(figures)))
		}
	}
	return strings.Join(medians, " / ")
}

// ratio compares within each pair, since the machine's speed drifts between pairs.
func (r row) ratio() string {
	if len(r.peer) == 0 {
		return ""
	}
	ratios := make([]float64, len(r.peer))
	for i := range ratios {
		ratios[i] = r.peer[i].CPU.Seconds() / r.daemon[i].CPU.Seconds()
	}
	return fmt.Sprintf("%.2fx", median(ratios))
}

func median(figures []float64) float64 {
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}
