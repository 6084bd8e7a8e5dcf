package main

import (
	"fmt"
	"strings"
	"time"

	"tracefixd/bench/rig"
	"tracefixd/bench/workload"
)

// The Collector's configs, in the peer folder.
const (
	sameJob     = "same-job"
	wholeTraces = "whole-traces"
)

const (
	content    = 6000 // bytes of text on a model call
	perRequest = 512  // spans
	spliceJob  = "{action: splice, type: [http, step]}"
)

type shape = workload.Shape

// load is one row of the table. A field left out means the usual: gRPC, 512
// spans a request from one sender, no sampling and no compression.
type load struct {
	name string
	// peer is the Collector's config, or empty if tracefixd runs alone.
	peer            string
	shape           shape
	overHTTP        bool
	gzipIn, gzipOut bool
	senders         int
	// rate, if set, is the spans a second.
	rate int
	// percent of runs are sampled.
	percent    int
	keepErrors bool
	// content is semconv.content.
	content string
	// second adds a destination that wants no content.
	second bool
	// script, if set, makes what is sent in place of the usual runs: about that many spans or log records.
	script func(items int) (*workload.Script, error)
	// outage keeps the backend down until everything is acknowledged.
	outage bool
	// crash has the program killed at the end of the outage, and times its start.
	crash    bool
	settings rig.Settings
	env      []string
}

func loads() []load {
	lean, full := shape{Spans: 600_000}, shape{Spans: 300_000, Text: content}
	shortHold := rig.Settings{"splice.hold": "3s"}
	return []load{
		{name: "grpc-lean", peer: sameJob, shape: lean},
		{name: "grpc-content", peer: sameJob, shape: full},
		{name: "http-lean", peer: sameJob, shape: lean, overHTTP: true},
		{name: "http-content", peer: sameJob, shape: full, overHTTP: true},
		{name: "json-content", peer: sameJob, shape: shape{Spans: 200_000, Text: content, JSON: true}, overHTTP: true},
		{name: "sampled", peer: sameJob, shape: full, percent: 10},
		{name: "sampled-unmetered", peer: sameJob, shape: full, percent: 10, settings: rig.Settings{"admin.usage_metrics": "false", "admin.history_size": "0"}},
		{name: "one-span", peer: sameJob, shape: shape{Spans: 15_000, PerRequest: 1}, senders: 16},
		{name: "whole-traces", peer: wholeTraces, shape: lean},
		{name: "gzip-out", peer: sameJob, shape: full, gzipOut: true},
		{name: "500-a-second", peer: sameJob, shape: shape{Spans: 10_000, PerRequest: 50, Text: content}, overHTTP: true, gzipOut: true, rate: 500},
		{name: "gzip-both", peer: sameJob, shape: shape{Spans: 100_000, Text: content}, gzipIn: true, gzipOut: true},
		{name: "four-senders", peer: sameJob, shape: lean, senders: 4},
		{name: "grpc-lean-x10", peer: sameJob, shape: shape{Spans: 6_000_000}},
		{name: "events", shape: shape{Spans: 150_000, Text: content}, content: "events"},
		{name: "attributes", shape: shape{Spans: 150_000, Text: content}, content: "attributes"},
		{name: "attributes-second", shape: shape{Spans: 150_000, Text: content}, content: "attributes", second: true},
		{name: "grpc-lean-second", shape: lean, second: true},
		{name: "gzip-out-second", shape: full, gzipOut: true, second: true},
		{name: "codex-logs", shape: shape{Spans: 300_000}, script: workload.CodexSessions, settings: shortHold},
		{name: "mixed", shape: shape{Spans: 300_000}, script: workload.Recordings, settings: shortHold},
		{name: "50-rules", shape: lean, settings: rig.Settings{"splice.rules": manyRules(50)}},
		{name: "keep-errors", peer: wholeTraces, shape: shape{Spans: 1_200_000}, percent: 10, keepErrors: true},
		{name: "1mb-spans", peer: sameJob, shape: shape{Spans: 5000, PerRequest: 8, Text: 1 << 20}},
		{name: "2000-attributes", peer: sameJob, shape: shape{Spans: 10_000, PerRequest: 64, Attributes: 2000}},
		{name: "cores-1", peer: sameJob, shape: lean, env: []string{"GOMAXPROCS=1"}},
		{name: "cores-2", peer: sameJob, shape: lean, env: []string{"GOMAXPROCS=2"}},
		{name: "backlog", peer: sameJob, shape: shape{Spans: 1_200_000}, outage: true},
		{name: "backlog-x10", shape: shape{Spans: 12_000_000}, outage: true, settings: rig.Settings{"store.max_size": "16GiB"}},
		{name: "recovery", shape: shape{Spans: 1_200_000}, outage: true, crash: true},
		// An hour of runs is four times splice.remember.
		{name: "open-20000", shape: shape{Spans: 5_000_000, OpenRuns: 20_000, Speed: 20}, senders: 4},
		{name: "open-100000", shape: shape{Spans: 6_300_000, OpenRuns: 100_000, Speed: 5}, senders: 4, settings: rig.Settings{"store.max_size": "4GiB"}},
		{name: "idle", peer: sameJob},
	}
}

// manyRules puts the job's rule behind others that every span must be tried against.
func manyRules(n int) string {
	misses := []string{
		`{action: prune, name: "GET /health%d*"}`,
		`{action: splice, name: "*Middleware%d", kind: internal}`,
		`{action: keep, service: billing-%d}`,
		`{action: keep, attributes: {server.address: "*.internal%d"}}`,
		`{action: splice, scope: "vendor%d.*"}`,
	}
	var rules []string
	for i := range n - 1 {
		rules = append(rules, fmt.Sprintf(misses[i%len(misses)], i))
	}
	return "[" + strings.Join(append(rules, spliceJob), ", ") + "]"
}

func (l load) idle() bool    { return l.shape.Spans == 0 }
func (l load) timed() bool   { return l.shape.OpenRuns > 0 }
func (l load) sampled() bool { return l.percent != 0 }

func (l load) compression() string {
	if l.gzipOut {
		return "gzip"
	}
	return "none"
}

// daemonSettings is what tracefixd needs beyond its defaults.
func (l load) daemonSettings(sinks []string) rig.Settings {
	settings := rig.Settings{
		"otlp.endpoint":    "http://" + sinks[0],
		"otlp.compression": l.compression(),
		"splice.rules":     "[" + spliceJob + "]",
	}
	if l.sampled() {
		settings["sampler.rate"] = fmt.Sprint(float64(l.percent) / 100)
	}
	if l.timed() { // the defaults, on the workload's clock
		settings["splice.hold"] = l.shape.Compressed(5 * time.Minute).String()
		settings["splice.remember"] = l.shape.Compressed(15 * time.Minute).String()
	}
	if l.keepErrors {
		settings["sampler.keep"] = "{errors: true}"
	}
	if l.content != "" {
		settings["semconv.content"] = l.content
	}
	if l.second {
		settings["destinations.second"] = fmt.Sprintf(`{endpoint: "http://%s", compression: %s}`, sinks[1], l.compression())
	}
	return settings.With(l.settings)
}
