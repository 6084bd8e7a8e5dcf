package main

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/otlp/backendtest"
)

func TestFilesArePrivateAndOneDaemonHasThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil).start()
	s.sendRuns(1)
	output, err := s.command().CombinedOutput()
	contains(t, string(output), "another tracefixd is using")
	if err == nil {
		t.Error("a second daemon ran")
	}
	s.wantWholeOnceDrained(s.sendRuns(1))
	files := 0
	walk(s.storeDir(), func(path string, info fs.FileInfo) {
		files++
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
	})
	if files < 4 {
		t.Errorf("only %d files", files)
	}
}

// The captures mark all that was said in them with CANARY.
func TestNoContentReachesBackendDiskOrLog(t *testing.T) {
	t.Parallel()
	canary := []byte("CANARY")
	s := newSite(t, settings{"splice.hold": "1h", "sampler.rate": 0.5, "sampler.keep": settings{"errors": true}}).start()
	s.backend.Answer(func(r *backendtest.Request) backendtest.Reply {
		if bytes.Contains(must((&ptrace.ProtoMarshaler{}).MarshalTraces(r.Traces)), canary) {
			t.Error("content reached the backend")
		}
		return backendtest.Reply{}
	})
	var shown, stored []byte
	readStore := func() {
		walk(s.storeDir(), func(path string, _ fs.FileInfo) {
			content, _ := os.ReadFile(path) // a folder has none
			stored = append(stored, bytes.TrimRight(content, "\x00")...)
		})
	}
	routes := map[string]string{
		"frameworks/*/*.otlp.jsonl": "/v1/traces", "emitters/*.jsonl": "/v1/traces",
		"frameworks/*/*.ingest.jsonl": "/v1/traces/ingest",
	}
	for _, rate := range []float64{0.5, 1} { // parked spans first, and then all
		for pattern, route := range routes {
			for _, file := range must(filepath.Glob("../../testdata/" + pattern)) {
				for line := range bytes.Lines(must(os.ReadFile(file))) {
					equal(t, file, s.post(route, line, "Content-Type", "application/json").status, http.StatusOK)
					shown = append(shown, s.post(route, line[:len(line)/2], "Content-Type", "application/json").body...)
				}
			}
		}
		readStore()
		if rate < 1 {
			s.reload(settings{"sampler.rate": 1})
		}
	}
	_, page := s.get("/")
	contains(t, page, "keep: [&#34;haystack.pipeline.input_data&#34;]")
	shown = append(shown, page+string(s.figures())...)
	s.stop()
	readStore()
	if len(s.backend.Spans()) < 100 || !bytes.Contains(stored, []byte("get_weather")) {
		t.Errorf("the test saw only %d spans, and %d bytes of the store", len(s.backend.Spans()), len(stored))
	}
	for place, content := range map[string][]byte{"store": stored, "log": []byte(s.log() + s.stdout()), "replies and pages": shown} {
		if bytes.Contains(content, canary) {
			t.Errorf("content reached the %s", place)
		}
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	overBoth(t, func(s *site) {
		s.configure(settings{
			"receiver.token": "hunter-in", "otlp.headers": settings{"Authorization": "Basic hunter-out"},
			"otlp.endpoint": s.backend.URL + "?key=hunter-query", "otlp.drain_timeout": "0s",
		})
		s.backend.Answer(func(r *backendtest.Request) backendtest.Reply {
			return backendtest.Reply{Status: http.StatusUnauthorized, Message: "unknown: " + r.HTTP.Header.Get("Authorization") + r.HTTP.RequestURI}
		})
		request := newRuns(1).request(wholeRun, 0)
		equal(s, "a wrong token", s.start().post("/v1/traces", request, "Authorization", "Bearer hunter-typo").status, http.StatusUnauthorized)
		s.send(request, "Authorization", "Bearer hunter-in")
		s.awaitLog("unknown: ")
		_, page := s.get("/")
		shown := append(must(s.command("check").CombinedOutput()), page+string(s.figures())...)

		for _, mistake := range []any{settings{"Authorization": "hunter\nout"}, "Authorization=hunter-out", []string{"hunter-out"}} {
			s.configure(settings{"otlp.headers": mistake})
			complaint, _ := s.command("check").CombinedOutput()
			contains(s, string(complaint), "otlp.headers")
			shown = append(shown, complaint...)
		}
		s.reload(nil)
		s.stop()
		for line := range strings.Lines(string(shown) + s.log()) {
			if strings.Contains(line, "hunter") {
				s.Errorf("a secret is in %q", line)
			}
		}
	})
}
