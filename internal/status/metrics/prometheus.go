package metrics

import (
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tracefixd/span"
)

// emit sends one series of a family.
type emit func(value float64, labels ...string)

// family is a metric and the way to read it off a Snapshot. One whose name ends in _total is a counter.
type family struct {
	name, help string
	labels     []string
	read       func(*Snapshot, emit)
}

var families = []family{
	{"spans_received_total", "Spans received.", []string{"format", "dialect"}, func(s *Snapshot, out emit) {
		for source, count := range s.Received {
			out(float64(count), source.Format, source.Dialect)
		}
	}},
	single("spans_recovered_total", "Spans found in the store at start.", func(s *Snapshot) int64 { return s.Recovered }),
	single("spans_forwarded_total", "Spans that the backend accepted.", func(s *Snapshot) int64 { return s.Forwarded }),
	listed("spans_waiting", "Spans that wait, by place.", "place", PlaceNames[:], func(s *Snapshot) []int64 { return s.Waiting[:] }),
	listed("spans_dropped_total", "Spans that will not be forwarded, by reason.", "reason", ReasonNames[:], func(s *Snapshot) []int64 { return s.Dropped[:] }),

	{"rule_hits_total", "Spans that a splice rule was the first to match, since it was loaded.", []string{"rule", "text"}, func(s *Snapshot, out emit) {
		for i, rule := range s.Rules {
			if rule.Text != "" {
				out(float64(rule.Hits), strconv.Itoa(i+1), rule.Text)
			}
		}
	}},
	{"rule_removed_spans_total", "Spans removed by the splice rule at a position.", []string{"rule", "reason"}, func(s *Snapshot, out emit) {
		for i, rule := range s.Rules {
			out(float64(rule.Spliced), strconv.Itoa(i+1), ReasonNames[Spliced])
			out(float64(rule.Pruned), strconv.Itoa(i+1), ReasonNames[Pruned])
		}
	}},
	keyed("spans_rejected_total", "Spans that could not be repaired, by kind.", "kind", func(s *Snapshot) map[string]int64 { return s.Rejections }),
	single("spans_repaired_total", "Spans with any repair.", func(s *Snapshot) int64 { return s.RepairedSpans }),
	listed("repairs_total", "Repairs, by kind. A span may have several.", "kind", span.RepairNames[:], func(s *Snapshot) []int64 { return s.Repairs[:] }),
	listed("spans_kept_total", "Spans sent although a rule would remove them, by reason.", "reason", span.KeptNames[:], func(s *Snapshot) []int64 { return s.Kept[:] }),
	single("spans_recalled_total", "Spans of unsampled runs that sampler.keep kept.", func(s *Snapshot) int64 { return s.Recalled }),
	keyed("requests_refused_total", "Requests turned away whole, by reason.", "reason", func(s *Snapshot) map[string]int64 { return s.Refusals }),

	single("open_runs", "Runs that have not ended.", func(s *Snapshot) int64 { return s.OpenRuns.Count }),
	single("open_run_oldest_seconds", "Time since the first span of the oldest came.", func(s *Snapshot) float64 { return s.OpenRuns.Oldest.Seconds() }),
	single("open_run_max_cost_usd", "The highest cost of one so far.", func(s *Snapshot) float64 { return s.OpenRuns.MaxUSD }),
	single("open_run_max_repeated_tool_calls", "The most calls in one of a tool with the same arguments.", func(s *Snapshot) int64 { return s.OpenRuns.MaxRepeats }),

	single("splice_traces", "Traces whose skeletons are remembered.", func(s *Snapshot) int64 { return s.Traces }),
	single("splice_bytes", "Memory that counts toward splice.max_memory.", func(s *Snapshot) int64 { return s.SpliceBytes }),
	single("splice_evictions_total", "Finished traces forgotten early, for lack of room in the store.", func(s *Snapshot) int64 { return s.Evictions }),

	single("queue_bytes", "Size of the spans queued for the backend.", func(s *Snapshot) int64 { return s.Main.Bytes }),
	single("queue_age_seconds", "How long the oldest queued span has been queued.", func(s *Snapshot) float64 { return s.Main.Age().Seconds() }),
	single("queue_cursor", "Position in the queue before which no span is queued any more.", func(s *Snapshot) float64 { return float64(s.Main.Delivered) }),
	single("store_bytes", "Size of the store.", func(s *Snapshot) int64 { return s.StoreBytes }),
	single("store_max_bytes", "The store's limit, store.max_size.", func(s *Snapshot) int64 { return s.StoreMaxBytes }),
	single("store_damage_total", "Times that damage was found in the store.", func(s *Snapshot) int64 { return s.StoreDamage }),

	single("export_failures_total", "Attempts to export that failed.", func(s *Snapshot) int64 { return s.Main.Failures }),
	single("export_failing_since_timestamp_seconds", "Start of the current outage, or 0.", func(s *Snapshot) int64 { return unix(s.Main.FailingSince) }),
	single("export_last_error_timestamp_seconds", "Time of the last failed export, or 0.", func(s *Snapshot) int64 { return unix(s.Main.LastErrorAt) }),

	bySignal("records_received_total", "Log records and data points received.", func(in *Intake) int64 { return in.Received }),
	bySignal("records_recalled_total", "AI events that were sampled out, and then kept with their run.", func(in *Intake) int64 { return in.Recalled }),
	bySignal("records_queued_total", "Log records and data points queued for their destinations.", func(in *Intake) int64 { return in.Queued }),
	{"records_dropped_total", "Log records and data points that are not queued, by reason.", []string{"signal", "reason"}, func(s *Snapshot, out emit) {
		for signal := span.Logs; signal < span.SignalCount; signal++ {
			for reason, count := range s.Intake[signal].Dropped {
				out(float64(count), signal.String(), IntakeReasonNames[reason])
			}
		}
	}},

	byDelivery("destination_queued_total", "Items queued for a destination, those found at start included.", func(d *Delivery) int64 { return d.Entered }),
	byDelivery("destination_forwarded_total", "Items that a destination accepted.", func(d *Delivery) int64 { return int64(d.Receipts.Forwarded) }),
	byDelivery("destination_waiting", "Items that a destination has yet to take.", func(d *Delivery) int64 { return d.Items }),
	{"destination_dropped_total", "Items that a destination will not get, by reason.", []string{"destination", "signal", "reason"}, func(s *Snapshot, out emit) {
		for _, d := range s.Deliveries {
			for reason, count := range d.Dropped() {
				out(float64(count), d.Destination, d.Signal.String(), reason)
			}
		}
	}},
	byDelivery("destination_queue_bytes", "Size of the items that wait.", func(d *Delivery) int64 { return d.Bytes }),
	byDelivery("destination_queue_age_seconds", "How long the oldest has waited.", func(d *Delivery) float64 { return d.Age().Seconds() }),
	byDelivery("destination_failures_total", "Attempts to export that failed.", func(d *Delivery) int64 { return d.Failures }),
	byDelivery("destination_failing_since_timestamp_seconds", "Start of the current outage, or 0.", func(d *Delivery) int64 { return unix(d.FailingSince) }),
}

func bySignal(name, help string, read func(*Intake) int64) family {
	return family{name, help, []string{"signal"}, func(s *Snapshot, out emit) {
		for signal := span.Logs; signal < span.SignalCount; signal++ {
			out(float64(read(&s.Intake[signal])), signal.String())
		}
	}}
}

func byDelivery[N int64 | float64](name, help string, read func(*Delivery) N) family {
	return family{name, help, []string{"destination", "signal"}, func(s *Snapshot, out emit) {
		for _, d := range s.Deliveries {
			out(float64(read(&d)), d.Destination, d.Signal.String())
		}
	}}
}

func single[N int64 | float64](name, help string, read func(*Snapshot) N) family {
	return family{name, help, nil, func(s *Snapshot, out emit) { out(float64(read(s))) }}
}

// listed has a series for each value but "", from the start, so that the first increase shows in a rate.
func listed(name, help, label string, values []string, read func(*Snapshot) []int64) family {
	return family{name, help, []string{label}, func(s *Snapshot, out emit) {
		for i, count := range read(s) {
			if values[i] != "" {
				out(float64(count), values[i])
			}
		}
	}}
}

func keyed(name, help, label string, read func(*Snapshot) map[string]int64) family {
	return family{name, help, []string{label}, func(s *Snapshot, out emit) {
		for value, count := range read(s) {
			out(float64(count), value)
		}
	}}
}

func unix(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}

type collector struct {
	snapshot func() Snapshot
	descs    []*prometheus.Desc // by family
}

// Collector presents the daemon's figures. It takes one snapshot for each scrape, so that they balance.
func Collector(snapshot func() Snapshot) prometheus.Collector {
	c := &collector{snapshot: snapshot}
	for _, f := range families {
		c.descs = append(c.descs, prometheus.NewDesc("tracefixd_"+f.name, f.help, f.labels, nil))
	}
	return c
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	s := c.snapshot()
	for i, f := range families {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(f.name, "_total") {
			kind = prometheus.CounterValue
		}
		f.read(&s, func(value float64, labels ...string) {
			for at, label := range labels {
				labels[at] = strings.ToValidUTF8(label, "\uFFFD")
			}
			out <- prometheus.MustNewConstMetric(c.descs[i], kind, value, labels...)
		})
	}
}
