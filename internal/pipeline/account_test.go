package pipeline_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"tracefixd/internal/status/account"
	"tracefixd/span"
	"tracefixd/splice"
)

// rigAccount keeps the events and the latest summary of each run, once runs is made.
type rigAccount struct {
	sync.Mutex
	runs map[span.TraceID]account.Run
	book account.Book
}

func (a *rigAccount) write(entries []account.Entry) {
	a.Lock()
	defer a.Unlock()
	if a.runs == nil {
		return
	}
	a.book.Read(entries)
	for _, entry := range entries {
		a.runs[entry.ID] = *entry.Run
	}
}

func TestRunsHaveTheTotalsOfTheirTracesSampledOrNot(t *testing.T) {
	eachCapture(t, func(t *testing.T, c capture) {
		var ofSampled string
		for _, yaml := range []string{splicing("http, step"), "sampler: {rate: 0}", "sampler: {rate: 0, keep: {errors: true}}"} {
			r := onDisk(t, yaml)
			r.account.runs = map[span.TraceID]account.Run{}
			half := len(c.spans) / 2
			r.post(c.format, c.spans[:half]...)
			r.kill()
			r.post(c.format, c.spans[half:]...).flush()

			var sums splice.Sums
			var failures int
			described := map[string]bool{}
			for _, run := range r.account.runs {
				sums.Add(run.Sums)
				described[fmt.Sprint(run.Title, run.Service, run.Conversation, run.Start, run.End, run.Sums)] = true
				if run.Is(account.HasAI) && strings.HasPrefix(run.Title, "POST") {
					t.Errorf("a run is titled %s", run.Title)
				}
			}
			for _, trace := range r.account.book.Take(func(*account.Trace) bool { return true }) {
				failures += trace.Failures()
			}
			equal(t, yaml+": tokens", [2]int64{sums.Input, sums.Output}, [2]int64{c.number("input_tokens"), c.number("output_tokens")})
			if ofSampled == "" {
				ofSampled = fmt.Sprint(described)
				equal(t, "failures, as fix counts them", sums.Failures, int64(failures))
			}
			equal(t, yaml, fmt.Sprint(described), ofSampled)
		}
	})
}
