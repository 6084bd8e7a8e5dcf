// Package verify sends a broken agent run through a daemon, reads it back from
// the backend, and checks what was stored.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

// Options are the flags of the verify command.
type Options struct {
	URL        string            `help:"The daemon's OTLP/HTTP address." default:"http://127.0.0.1:4318"`
	Token      string            `help:"The bearer token that the daemon asks of senders." env:"TRACEFIXD_TOKEN"`
	Backend    string            `help:"What the daemon forwards to: tempo or jaeger." enum:"tempo,jaeger" default:"tempo"`
	QueryURL   string            `help:"The backend's query API (default: http://127.0.0.1:3200 for Tempo, :16686 for Jaeger)." placeholder:"URL"`
	Header     map[string]string `help:"A header for the query API, such as X-Scope-OrgID=team. May be repeated." mapsep:"none" placeholder:"NAME=VALUE"`
	CAFile     string            `help:"PEM authorities to trust in place of the system's." name:"ca-file" placeholder:"FILE"`
	CertFile   string            `help:"A client certificate, for mutual TLS." placeholder:"FILE"`
	KeyFile    string            `help:"The client certificate's key." placeholder:"FILE"`
	SampleRate float64           `help:"The daemon's sampler.rate, from 0.01 to 1. Below 1, enough runs are sent for one to be kept." default:"1"`
	Skip       []string          `help:"Checks that the config is not meant to pass: spliced, content, search." enum:"spliced,content,search" placeholder:"CHECK"`
	Timeout    time.Duration     `help:"How long to wait in all. Tempo's search lags by about 30s." default:"90s"`
}

const (
	pollInterval  = 250 * time.Millisecond
	minSampleRate = 0.01
	// missChance is how often sampling may drop every run that was sent.
	missChance = 1e-4
)

// Run prints the stored trace and a line for each check. Its error names the checks that failed.
func Run(ctx context.Context, o Options, out io.Writer) error {
	if !(o.SampleRate >= minSampleRate && o.SampleRate <= 1) {
		return fmt.Errorf("--sample-rate: expected a number from %g to 1", minSampleRate)
	}
	daemon, backend, err := connect(o)
	if err != nil {
		return err
	}
	defer daemon.client.CloseIdleConnections()
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout, fmt.Errorf("gave up after %s (--timeout)", o.Timeout))
	defer cancel()

	enoughRuns := math.Ceil(math.Log(missChance) / math.Log1p(-o.SampleRate))
	runs := newRuns(max(1, int(enoughRuns)), time.Now())
	if err := send(ctx, daemon, runs); err != nil {
		return fmt.Errorf("send the run to the daemon (--url): %w", err)
	}
	fmt.Fprintf(out, "Sent a broken run of %d spans. Waiting for it in %s.\n\n", len(script), backend.name)
	found, err := backend.await(ctx, runs)
	if err != nil {
		return fmt.Errorf("read the run from %s (--query-url): %w", backend.name, err)
	}
	found.print(out)

	all := checks(found)
	if backend.searchable {
		all = append(all, check{"search", "a TraceQL search by GenAI attributes finds the trace", func() error {
			return backend.awaitSearch(ctx, found.run)
		}})
	}
	return report(out, all, o.Skip)
}

func report(out io.Writer, all []check, skip []string) error {
	var failed []string
	for _, c := range all {
		verdict, detail := "ok", c.claim
		if slices.Contains(skip, c.name) || c.name == "search" && len(failed) > 0 { // no use waiting for it
			verdict = "skip"
		} else if err := c.test(); err != nil {
			verdict, detail = "FAIL", err.Error()
			failed = append(failed, c.name)
		}
		fmt.Fprintf(out, "%-4s  %-8s %s\n", verdict, c.name, detail)
	}
	if len(failed) > 0 {
		return errors.New("failed checks: " + strings.Join(failed, ", "))
	}
	return nil
}

// poll calls try until it is done, fails for good, or ctx ends.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	var lastBusy error
	for {
		done, err := try()
		switch {
		case done:
			return nil
		case ctx.Err() != nil: // err only says that it was cut short
		case err != nil && !errors.Is(err, errBusy):
			return err
		default:
			lastBusy = err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), lastBusy)
		}
	}
}
