package semconv

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/receiver/otlpin"
	"tracefixd/semconv/content"
	"tracefixd/setting"
	"tracefixd/span"
)

const canary = "CANARY"

var (
	plain      = New(DefaultConfig())
	withEvents = configured(func(c *Config) { c.Content = ContentEvents })
)

func configured(change func(*Config)) *Mapper {
	config := DefaultConfig()
	change(&config)
	return New(config)
}

func globs(patterns ...string) (all setting.Globs) {
	for _, pattern := range patterns {
		all = append(all, setting.MustGlob(pattern))
	}
	return all
}

// readFile skips the test for a third party's file that is not beside the repository.
func readFile(t testing.TB, path string) []byte {
	t.Helper()
	body, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && strings.Contains(path, "public-") {
		t.Skip("not present:", path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func decodeFile(t testing.TB, path string) []*span.Span {
	t.Helper()
	bodies := [][]byte{readFile(t, path)}
	if strings.HasSuffix(path, ".jsonl") {
		bodies = decodetest.Lines(bodies[0])
	}
	return decodetest.Distinct(decodetest.New(t, otlpin.JSON).Post(bodies...).Sent)
}

func capture(t testing.TB, name string) []*span.Span {
	t.Helper()
	root := "../testdata"
	if strings.HasPrefix(name, "public-") {
		root = "../../shared/samples"
	}
	return decodeFile(t, filepath.Join(root, "frameworks", name, "traces.otlp.jsonl"))
}

// truth is what happened in a capture, by the names of truth.json. What it cannot show is absent.
type truth map[string]int64

func eachCapture(t *testing.T, check func(t *testing.T, spans []*span.Span, want truth)) {
	var files map[string]map[string]json.RawMessage
	if err := json.Unmarshal(readFile(t, "../testdata/frameworks/truth.json"), &files); err != nil {
		t.Fatal(err)
	}
	for file, facts := range files {
		name, isOTLP := strings.CutSuffix(file, "/traces.otlp.jsonl")
		if !isOTLP {
			continue
		}
		t.Run(name, func(t *testing.T) {
			if inFile := facts["in_file"]; inFile != nil {
				if err := json.Unmarshal(inFile, &facts); err != nil {
					t.Fatal(err)
				}
			}
			want := truth{}
			for key, raw := range facts {
				var n *int64
				if json.Unmarshal(raw, &n) == nil && n != nil {
					want[key] = *n
				}
			}
			check(t, capture(t, name), want)
		})
	}
}

// mapped takes a copy of s through the stage as the pipeline does.
func mapped(m *Mapper, s *span.Span) *span.Span {
	out := s.Clone()
	m.Map(out, new(Scratch))
	out.TidyText()
	return out
}

func mapAll(m *Mapper, spans []*span.Span) (out []*span.Span) {
	for _, s := range spans {
		out = append(out, mapped(m, s))
	}
	return out
}

// sent returns a mapped span as the next daemon would decode it, with its tokens counted.
func sent(t testing.TB, s *span.Span) *span.Span {
	t.Helper()
	out := s.Clone()
	edit := span.Edit{ID: s.ID, Parent: s.Parent}
	if s.Tokens.Role.IsSource() || s.Tentative {
		edit.Counted = s.Tokens.Usage
	}
	edit.Apply(out)
	out.Type, out.Tokens, out.Repairs, out.ParentElsewhere = span.TypeOther, span.Tokens{}, 0, false
	return out
}

func checkSecondPass(t testing.TB, m *Mapper, s *span.Span) {
	t.Helper()
	first := mapped(m, s)
	once := sent(t, first)
	second := mapped(m, once)
	if diff := cmp.Diff(describe(once), describe(sent(t, second))); diff != "" {
		t.Errorf("a second pass changed %s:\n%s", s.Name, diff)
	}
	if second.Type != first.Type || second.Dialect != first.Dialect || len(second.Stripped) > 0 {
		t.Errorf("%s: %s in %s came back as %s in %s, and lost %q", s.Name, first.Type, first.Dialect, second.Type, second.Dialect, second.Stripped)
	}
	if settled := second.Tokens.Role == span.RoleFinal; settled != (first.Dialect != NoDialect) {
		t.Errorf("%s in %s came back with role %d", s.Name, first.Dialect, second.Tokens.Role)
	}
}

func spelledAttrs(attrs span.Attrs) (lines []string) {
	for _, a := range attrs {
		list := content.Spelled(span.Array(span.Attrs{a})) // in which a string has its quotes
		lines = append(lines, a.Key+"="+list[1:len(list)-1])
	}
	return lines
}

// describe lists everything of s that is sent, a fact a line.
func describe(s *span.Span) []string {
	lines := []string{"name=" + s.Name, "kind=" + s.Kind.String(), "status=" + s.Status.String(), "message=" + s.StatusMessage, "tracestate=" + s.TraceState}
	lines = append(lines, spelledAttrs(s.Attrs)...)
	for _, e := range s.Events {
		lines = append(lines, "event="+e.Name)
		for _, line := range spelledAttrs(e.Attrs) {
			lines = append(lines, "event:"+line)
		}
	}
	for _, l := range s.Links {
		for _, line := range spelledAttrs(l.Attrs) {
			lines = append(lines, "link:"+line)
		}
	}
	return lines
}

// factsOf adds to describe what the later stages are told.
func factsOf(s *span.Span) []string {
	role := [...]string{"unknown", "wrapper", "call", "total", "settled", "copy", "round", "single"}[s.Tokens.Role]
	lines := append(describe(s), "type="+s.Type.String(), "dialect="+s.Dialect, "role="+role, fmt.Sprint("top=", s.ParentElsewhere))
	for c, n := range s.Tokens.All() {
		lines = append(lines, fmt.Sprintf("%s=%d", span.CounterNames[c], n))
	}
	for _, repair := range s.Repairs.Names() {
		lines = append(lines, "repair="+repair)
	}
	if s.Tentative {
		lines = append(lines, "tentative")
	}
	return lines
}

// wantFacts checks that s has each line, and no line that contains what follows a "!".
func wantFacts(t *testing.T, s *span.Span, wants ...string) {
	t.Helper()
	lines := factsOf(s)
	for _, want := range wants {
		unwanted, negated := strings.CutPrefix(want, "!")
		if negated && slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, unwanted) }) ||
			!negated && !slices.Contains(lines, want) {
			t.Errorf("want %s in:\n  %s", want, strings.Join(lines, "\n  "))
		}
	}
}

// parsed returns the tree in a JSON text, and any other text as it is.
func parsed(text string) span.Value {
	if !json.Valid([]byte(text)) {
		return span.Str(text)
	}
	return span.FromJSON(text, &span.JSONLimits{Values: len(text), Depth: 24})
}

// attrsOf reads attributes from a JSON object.
func attrsOf(object string) span.Attrs {
	tree := parsed(object)
	if tree.Kind != span.MapValue {
		panic("not a JSON object: " + object)
	}
	return tree.Items
}

// newSpan returns an internal span with a parent.
func newSpan(scope, name, attrs string, changes ...func(*span.Span)) *span.Span {
	s := &span.Span{
		Origin: span.NewOrigin("shop", scope), TraceID: span.TraceID{1}, ID: span.ID{2}, Parent: span.ID{1},
		Name: name, Kind: span.KindInternal, Start: 1e18, End: 1e18 + 1, Attrs: attrsOf(attrs),
	}
	for _, change := range changes {
		change(s)
	}
	return s
}

func client(s *span.Span) { s.Kind = span.KindClient }
func server(s *span.Span) { s.Kind = span.KindServer }
func root(s *span.Span)   { s.Parent = span.ID{} }

func failed(message string) func(*span.Span) {
	return func(s *span.Span) { s.Status, s.StatusMessage = span.StatusError, message }
}

func event(name, attrs string) func(*span.Span) {
	return func(s *span.Span) {
		s.Events = append(s.Events, span.Event{Time: s.Start, Name: name, Attrs: attrsOf(attrs)})
	}
}

// example is a span, and facts about it once it is mapped, as wantFacts takes them.
type example struct {
	about string
	span  *span.Span
	want  []string
}

func wants(facts ...string) []string { return facts }

func checkExamples(t *testing.T, m *Mapper, examples []example) {
	for _, e := range examples {
		t.Run(e.about, func(t *testing.T) {
			wantFacts(t, mapped(m, e.span), e.want...)
			checkSecondPass(t, m, e.span)
		})
	}
}
