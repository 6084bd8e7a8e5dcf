package main

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tracefixd/otlp/backendtest"
)

func overBoth(t *testing.T, test func(*site)) {
	t.Parallel()
	for _, protocol := range []string{"grpc", "http"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, settings{"otlp.protocol": protocol}))
		})
	}
}

func (s *site) awaitFailures(more int) {
	s.Helper()
	want := s.figures().sum("export_failures_total") + more
	s.await("failed exports", func() bool { return s.figures().sum("export_failures_total") >= want })
}

func TestOutageIsLoggedWhenItStartsChangesAndEnds(t *testing.T) {
	overBoth(t, func(s *site) {
		s.backend.SetDown(true)
		sent := s.start().sendRuns(10)
		s.awaitFailures(2)
		s.backend.Always(backendtest.Reply{Status: http.StatusUnauthorized, Message: "no such tenant"})
		s.backend.SetDown(false)
		contains(s, s.awaitLog("for another reason"), "check otlp.headers: no such tenant")
		s.awaitFailures(1)
		equal(s, "waiting", s.figures().sum("spans_waiting"), 10*len(wholeRun))
		status, _ := s.get("/readyz")
		equal(s, "/readyz while the store has room", status, http.StatusOK)

		s.backend.Always(backendtest.Reply{})
		equal(s, "forwarded", s.drained().sum("spans_forwarded_total"), 10*len(wholeRun))
		s.wantWhole(sent)
		equal(s, "lines about the backend", strings.Count(s.log(), "to the backend"), 3)
		contains(s, s.log(), "delivering to the backend again")
	})
}

func TestStopSendsWhatWaits(t *testing.T) {
	t.Parallel()
	s := newSite(t, settings{"splice.rules": rules, "splice.hold": "1h"}).start()
	r := newRuns(10)
	s.send(r.request(levels[2], 0))
	s.stop()
	equal(t, "traces sent on the way out", len(s.arrived()), 10)

	// Their pins outlive the process.
	equal(t, "recovered", s.start().figures().sum("spans_recovered_total"), 0)
	s.send(r.request(levels[1], 0))
	s.send(r.request(levels[0], 0))
	equal(t, "pinned", s.drained().sum(`spans_kept_total{reason="pinned"`), 20)
	s.wantWhole(r)
}

func TestTheNextStartCountsTheUsageThatAStopReleases(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil).start()
	s.sendRuns(1)
	s.send(newRuns(10).request(levels[2], 0))
	equal(t, "before the stop", s.meteredInputTokens(), tokensInRun)
	s.stop()
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	s.configure(settings{"admin.listen": taken.Addr().String()})
	output, _ := s.command().CombinedOutput()
	contains(t, string(output), "admin.listen")
	s.configure(settings{"admin.listen": "127.0.0.1:0"})
	equal(t, "after it, and a start that failed", s.start().meteredInputTokens(), 10*tokensInRun)
	s.kill()
	equal(t, "after another start", s.start().meteredInputTokens(), 0)

	s.stop()
	s.writeInStore("usage.json", []byte(`[{"labels":`))
	s.start().awaitLog("the usage metrics will lack")
}

func TestStopDuringAnOutageKeepsTheQueue(t *testing.T) {
	t.Parallel()
	s := newSite(t, settings{"otlp.drain_timeout": "200ms"})
	s.backend.SetDown(true)
	sent := s.start().sendRuns(10)
	s.stop()
	contains(t, s.log(), "the rest is on disk")

	s.backend.SetDown(false)
	equal(t, "recovered", s.start().drained().sum("spans_recovered_total"), 10*len(wholeRun))
	s.wantWhole(sent)
	s.stop()
	equal(t, "recovered after a drain", s.start().figures().sum("spans_recovered_total"), 0)
	equal(t, "spans at the backend", len(s.backend.Spans()), 10*len(wholeRun))
}

func TestBackendsObjectionsAreCounted(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil).start()
	s.backend.Always(backendtest.Reply{Rejected: 2})
	s.sendRuns(1)
	equal(t, "backend_rejected", s.drained().dropped("backend_rejected"), 2)

	s.backend.Answer(func(r *backendtest.Request) (reply backendtest.Reply) {
		for _, span := range r.Spans {
			if span.Name == "ping" {
				reply.Status = http.StatusBadRequest
			}
		}
		return reply
	})
	s.wantWholeOnceDrained(s.sendRuns(3))
	equal(t, "backend_refused", s.figures().dropped("backend_refused"), 3)

	// What is set aside can be read, and sent again.
	saved := s.setAside()
	equal(t, "files set aside", len(saved), 3)
	tree := must(s.command(append([]string{"fix", "--format", "otlp-proto"}, saved...)...).Output())
	equal(t, "spans in them", strings.Count(string(tree), "ping"), 3)
	s.backend.Always(backendtest.Reply{})
	before := len(s.backend.Spans())
	s.stop()
	s.configure(settings{"store.dir": s.path("another"), "splice.hold": "0s"})
	s.start().send(must(os.ReadFile(saved[0])))
	s.drained()
	equal(t, "spans sent again", len(s.backend.Spans())-before, 1)
}

func TestSpanThatAlwaysGetsA500IsSetAside(t *testing.T) {
	overBoth(t, func(s *site) {
		poisoned := newRuns(1)
		s.backend.Answer(func(r *backendtest.Request) (reply backendtest.Reply) {
			for _, span := range r.Spans {
				if span.Name == "ping" && span.Trace == poisoned.traceID(0) {
					reply.Status = http.StatusInternalServerError
				}
			}
			return reply
		})
		s.start().send(poisoned.request(wholeRun, 0))
		s.wantWholeOnceDrained(poisoned, s.sendRuns(120))
		equal(s, "backend_refused", s.figures().dropped("backend_refused"), 1)
		equal(s, "files set aside", len(s.setAside()), 1)
	})
}

func TestReasonForAPartialSuccessIsLoggedWithoutWhatItQuotes(t *testing.T) {
	overBoth(t, func(s *site) {
		s.backend.Always(backendtest.Reply{Rejected: 1, Message: `span "glue" is older than the retention`})
		s.start().sendRuns(1)
		contains(s, s.awaitLog("dropped some of its spans"), "span … is older than the retention")
	})
}

func (s *site) wantWholeOnceDrained(all ...runs) {
	s.Helper()
	s.drained()
	s.wantWhole(all...)
}

func (s *site) setAside() []string {
	return must(filepath.Glob(filepath.Join(s.storeDir(), "set-aside", "*")))
}
