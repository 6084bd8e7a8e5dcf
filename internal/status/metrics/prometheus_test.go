package metrics

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"tracefixd/otlp"
	"tracefixd/span"
)

// scrape returns values by name{label,label}, without empty labels. A histogram's value is its count.
func scrape(t *testing.T, c prometheus.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	gathered, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range gathered {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				if label.GetValue() != "" {
					labels = append(labels, label.GetValue())
				}
			}
			name := strings.TrimSuffix(family.GetName()+"{"+strings.Join(labels, ",")+"}", "{}")
			values[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return values
}

func sum(values map[string]float64, name string) (total float64) {
	for series, value := range values {
		if family, _, _ := strings.Cut(series, "{"); family == name {
			total += value
		}
	}
	return total
}

func TestEveryFigureIsExposed(t *testing.T) {
	c := Collector(func() Snapshot {
		s := Snapshot{
			Received: map[Source]int64{{"otlp", "genkit"}: 1}, Recovered: 2, Forwarded: 3,
			Rules:      []Rule{{Text: "splice name=\"a\n\xff", Hits: 4, Spliced: 5}, {Pruned: 6}},
			Rejections: map[string]int64{"no_id": 7}, RepairedSpans: 8, Recalled: 9, Refusals: map[string]int64{"busy": 10},
			Traces: 11, SpliceBytes: 12, Evictions: 13,
			StoreBytes: 17, StoreMaxBytes: 18, StoreDamage: 19,
		}
		s.Main.Destination, s.Main.Bytes, s.Main.Delivered = "a", 14, 16
		s.Main.Health = otlp.Health{Failures: 20, FailingSince: time.Unix(21, 0), LastErrorAt: time.Unix(22, 0)}
		s.Main.Entered, s.Main.Items, s.Main.Receipts = 27, 28, otlp.Receipt{Forwarded: 29, Dropped: 30}
		s.Deliveries = []Delivery{s.Main}
		s.Intake[span.Logs] = Intake{Received: 31, Recalled: 32, Queued: 33, Dropped: [4]int64{IntakeNoDestination: 34}}
		s.Waiting[Holding], s.Dropped[Damaged], s.Repairs[2], s.Kept[span.KeptRoot] = 23, 24, 25, 26
		return s
	})
	want := map[string]float64{}
	for name, value := range map[string]float64{
		"spans_received_total{genkit,otlp}": 1, "spans_recovered_total": 2, "spans_forwarded_total": 3,
		"rule_hits_total{1,splice name=\"a\n\uFFFD}": 4, "rule_removed_spans_total{spliced,1}": 5, "rule_removed_spans_total{pruned,2}": 6,
		"spans_rejected_total{no_id}": 7, "spans_repaired_total": 8, "spans_recalled_total": 9, "requests_refused_total{busy}": 10,
		"splice_traces": 11, "splice_bytes": 12, "splice_evictions_total": 13, "queue_bytes": 14, "queue_cursor": 16,
		"store_bytes": 17, "store_max_bytes": 18, "store_damage_total": 19, "export_failures_total": 20,
		"export_failing_since_timestamp_seconds": 21, "export_last_error_timestamp_seconds": 22,
		"spans_waiting{holding}": 23, "spans_dropped_total{damaged}": 24, "repairs_total{end_time}": 25, "spans_kept_total{root}": 26,
		"destination_queue_bytes{a,traces}": 14, "destination_failures_total{a,traces}": 20,
		"destination_failing_since_timestamp_seconds{a,traces}": 21, "destination_queued_total{a,traces}": 27,
		"destination_waiting{a,traces}": 28, "destination_forwarded_total{a,traces}": 29, "destination_dropped_total{a,given_up,traces}": 30,
		"records_received_total{logs}": 31, "records_recalled_total{logs}": 32, "records_queued_total{logs}": 33,
		"records_dropped_total{no_destination,logs}": 34,
	} {
		want["tracefixd_"+name] = value
	}
	got := scrape(t, c)
	maps.DeleteFunc(got, func(_ string, value float64) bool { return value == 0 })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if problems, err := testutil.CollectAndLint(c); err != nil || len(problems) > 0 {
		t.Errorf("%v %v", err, problems)
	}
}

func TestAScrapeBalancesWhileTheFiguresMove(t *testing.T) {
	var n int64
	c := Collector(func() Snapshot {
		n++
		s := Snapshot{Received: map[Source]int64{{"otlp", "a"}: 5 * n, {"otlp", "b"}: 4 * n}, Recovered: n, Forwarded: 4 * n}
		s.Waiting[Queued], s.Waiting[Parked], s.Dropped[Spliced], s.Dropped[Duplicate] = n, 2*n, 2*n, n
		if s.Unaccounted() != 0 {
			t.Errorf("%d spans are unaccounted for", s.Unaccounted())
		}
		return s
	})
	for range 3 {
		got := scrape(t, c)
		in := sum(got, "tracefixd_spans_received_total") + sum(got, "tracefixd_spans_recovered_total")
		out := sum(got, "tracefixd_spans_forwarded_total") + sum(got, "tracefixd_spans_waiting") + sum(got, "tracefixd_spans_dropped_total")
		if in != float64(10*n) || in != out || got["tracefixd_export_failing_since_timestamp_seconds"] != 0 {
			t.Errorf("%g in and %g out: %v", in, out, got)
		}
	}
}

func TestTheManualListsEveryMetric(t *testing.T) {
	content, err := os.ReadFile("../../../docs/operations.md")
	if err != nil {
		t.Fatal(err)
	}
	manual := string(content)
	names := []string{"tracefixd_build_info"} // the admin server's own
	for _, f := range families {
		names = append(names, "tracefixd_"+f.name)
		if row := strings.TrimSuffix("| `tracefixd_"+f.name+"` | `"+strings.Join(f.labels, "`, `")+"`", " ``") + " |"; !strings.Contains(manual, row) {
			t.Errorf("no row that starts with %s", row)
		}
	}
	for _, desc := range slices.Concat(tokenCounters, slices.Collect(maps.Values(durations)), []*prometheus.Desc{otherDuration, costCounter}) {
		names = append(names, strings.Split(desc.String(), `"`)[1])
	}
	for _, word := range slices.Concat(names, labelNames[:], ReasonNames[:], PlaceNames[:], span.RepairNames[:], span.KeptNames[1:]) {
		if !strings.Contains(manual, "`"+word+"`") {
			t.Errorf("%s is not in the manual", word)
		}
	}
	for _, word := range regexp.MustCompile(`\b(tracefixd|gen_ai)_\w+`).FindAllString(manual, -1) {
		if !slices.Contains(names, word) && !slices.Contains(labelNames[:], word) {
			t.Errorf("%s is only in the manual", word)
		}
	}
}
