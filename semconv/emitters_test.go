package semconv

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// emitterFiles have content marked with the canary, most of them in vocabularies that no dialect knows.
func emitterFiles(t *testing.T) []string {
	files, err := filepath.Glob("../testdata/emitters/*.jsonl")
	if err != nil || len(files) == 0 {
		t.Fatal("no files:", err)
	}
	return files
}

// leaks returns what is sent of a file and holds the canary.
func leaks(t *testing.T, m *Mapper, file string) (lines []string) {
	for _, s := range mapAll(m, decodeFile(t, file)) {
		origin := *s.Origin
		origin.Tidy()
		m.MapOrigin(&origin)
		lines = slices.Concat(lines, describe(s), s.Stripped, spelledAttrs(origin.Resource), spelledAttrs(origin.ScopeAttrs))
	}
	return slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, canary) })
}

func TestNoEmitterLeaks(t *testing.T) {
	keepsAll := configured(func(c *Config) { c.Content, c.Keep = ContentEvents, globs("*") })
	for _, file := range emitterFiles(t) {
		if lines := leaks(t, plain, file); len(lines) > 0 {
			t.Errorf("%s: %q", file, lines)
		}
		for _, s := range decodeFile(t, file) {
			for _, m := range []*Mapper{plain, withEvents, keepsAll} {
				checkSecondPass(t, m, s)
			}
		}
	}
}

// byShapeAlone returns a Mapper to which every key that a dialect lists as content is unlisted.
func byShapeAlone() *Mapper {
	m := New(DefaultConfig())
	forget := func(e *entry) {
		for id, by := range e.rules {
			if by != nil && by.action == actContent {
				e.rules[id] = &passRule
			}
		}
	}
	for _, l := range listRules() {
		forget(m.table.entry(strings.Replace(l.pattern, "*", "\x00", 1)))
	}
	return m
}

func TestShapeAloneStopsNineInTen(t *testing.T) {
	m, files := byShapeAlone(), emitterFiles(t)
	if got := m.table.entry("llm.input_messages.0").rules[idNotAI].slot; got != content.NoSlot {
		t.Fatal("a dialect's row is still on")
	}
	clean := 0
	for _, file := range files {
		if lines := leaks(t, m, file); len(lines) > 0 {
			t.Logf("%s: %q", file, lines)
		} else {
			clean++
		}
	}
	t.Logf("%d of %d files are clean", clean, len(files))
	if clean*10 < len(files)*9 {
		t.Fail()
	}
}

func TestFailuresOfEmitters(t *testing.T) {
	for file, want := range map[string][]string{
		"auto-instrumentations":   {"429 rate_limit", "500 server"},
		"claude-code-error-class": {"server_overload server"},
		"voltagent":               {"_OTHER rate_limit", "VoltAgentError timeout"},
	} {
		var got []string
		for _, s := range mapAll(plain, decodeFile(t, "../testdata/emitters/"+file+".jsonl")) {
			if s.Status == span.StatusError {
				got = append(got, s.Attrs.Str(KeyErrorType)+" "+s.Attrs.Str(KeyErrorCause))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
	retried := mapped(plain, decodeFile(t, "../testdata/emitters/claude-code-error-class.jsonl")[0])
	wantFacts(t, retried, "event:attempt=2", `event:client_request_id="r2"`)
}

func TestErrorTextCanBeKeptInEveryCapture(t *testing.T) {
	const marker = "CANARY_TOOLERROR"
	m := configured(func(c *Config) { c.Keep = globs(KeyStatusMessage, "exception.*") })
	hasMarker := func(s *span.Span) bool {
		return s.Status == span.StatusError && strings.Contains(strings.Join(describe(s), "\n"), marker)
	}
	eachCapture(t, func(t *testing.T, spans []*span.Span, _ truth) {
		for _, s := range spans {
			out := mapped(m, s)
			s.Status = out.Status
			if hasMarker(s) && out.Type == span.TypeTool && !hasMarker(out) {
				t.Errorf("no error text in %q", describe(out))
			}
		}
	})
}
