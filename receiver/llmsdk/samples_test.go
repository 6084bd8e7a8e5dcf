package llmsdk

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

const (
	toolCall = "A(L120 h get_weather L160 h)"
	nested   = "A(L200 h ask_researcher(A(L80 h search L130 h)) L260 h save_note L300 h)"
)

var scenarios = []struct {
	name, tree string
	messages   int
	old        bool
}{
	{"01-tool-call", toolCall, 2, true},
	{"02-parallel-tools", "A(L50 h get_events get_transit get_weather L190 h)", 2, true},
	{"03-nested-agent", nested, 4, true},
	{"04-http-retry", "A(L40 h! h! h)", 2, true},
	{"05-failing-tool", "A(L90 h refund! L125 h)", 2, true},
	{"06-lazy-tools", "A(L150 h tool_search L240 h call_tool L290 h)", 2, false},
	{"07-traceparent", "^" + toolCall, 2, false},
	{"08-content-full", toolCall, 2, false},
	{"09-mcp-media", "A(L110 h docs__search(mcp) L150 h docs__search(mcp!) L190 h) | mcp | media(h)", 2, true},
	{"10-model-error", "A!(L70 h get_ticket h!)", 1, false},
	{"11-streaming", toolCall, 2, false},
	{"12-parallel-agents", "A(L100 h fact_review(A(L60 h)) style_review(A(L50)) L170 h)", 6, false},
	{"13-nested-unlinked", nested, 4, false},
}

const unlinked = "A(L200 h ask_researcher L260 h save_note L300 h) | A(L80 h search L130 h)"

func TestEveryFormGivesTheTrueTreeAndTheSameIDs(t *testing.T) {
	for _, c := range scenarios {
		t.Run(c.name, func(t *testing.T) {
			var first []string
			together := daemon(t)
			for _, form := range []string{".otlp.json", ".snapshot.json", ".ontrace.ndjson"} {
				body, want := sample(t, "v3.3.1/"+c.name+form), c.tree
				if form == ".snapshot.json" {
					want = strings.Replace(want, "call_tool", "convert_currency", 1)
				}
				d := daemon(t).Post(body)
				if form == ".ontrace.ndjson" {
					d.Expire(span.WaitMoment)
				}
				wantTree(t, d.Sent, want)
				if spans, _ := d.Waiting(); spans > 0 {
					t.Errorf("%s: %d spans wait after a whole run", form, spans)
				}
				if first == nil {
					first = identities(d.Sent)
				}
				if diff := cmp.Diff(first, identities(d.Sent)); diff != "" {
					t.Errorf("%s differs from the OTLP form:\n%s", form, diff)
				}
				together.Post(body)
			}
			wantTree(t, together.Finish(), c.tree)
		})
	}
}

func TestALineARequest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range scenarios {
		t.Run(c.name, func(t *testing.T) {
			lines, want := decodetest.Lines(sample(t, "v3.3.1/"+c.name+".ontrace.ndjson")), c.tree
			inOrder := daemon(t).Post(lines...).Expire(span.WaitMoment, span.WaitMoment)
			wantTree(t, inOrder.Sent, want)
			wantMessages(t, inOrder.Sent, c.messages)
			sent := identities(inOrder.Sent)
			if diff := cmp.Diff(sent, identities(inOrder.Post(lines...).Finish())); diff != "" {
				t.Errorf("a replay differs:\n%s", diff)
			}
			for range 30 {
				shuffled := slices.Concat(lines, lines[:random.IntN(len(lines))])
				random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
				got := daemon(t).Post(shuffled...).Expire(span.WaitMoment, span.WaitMoment).Sent
				if diff := cmp.Diff(sent, identities(got)); diff != "" {
					t.Fatalf("another order differs:\n%s", diff)
				}
				wantMessages(t, got, c.messages)
			}
		})
	}
}

func wantMessages(t *testing.T, spans []*span.Span, want int) {
	t.Helper()
	got := 0
	for _, s := range spans {
		for _, e := range s.Events {
			got++
			input := e.Name == "message.input" && s.Type == span.TypeAgent
			output := e.Name == "message.output" && s.Type == span.TypeLLM && e.Time-s.End <= tick
			if !input && !output || e.Attrs.Get("message.chars") == nil {
				t.Errorf("%s has the event %v", label(s), e)
			}
		}
	}
	if got != want {
		t.Errorf("%d messages, want %d", got, want)
	}
}

// Every span times out before the next comes, which leaves only memos to go by.
func TestTimeouts(t *testing.T) {
	differs := map[string]string{
		"09-mcp-media":       "A(L110 h docs__search mcp L150 h mcp! docs__search L190 h) | mcp | h(media)",
		"12-parallel-agents": "A(L100 h fact_review(A(A(L50 L60 h))) style_review L170 h)",
		"13-nested-unlinked": unlinked,
	}
	for _, c := range scenarios {
		t.Run(c.name, func(t *testing.T) {
			want, ok := differs[c.name]
			if !ok {
				want = c.tree
			}
			wantTree(t, postSlowly(daemon(t), decodetest.Lines(sample(t, "v3.3.1/"+c.name+".ontrace.ndjson"))...).Finish(), want)
		})
	}
}

func TestOldVersionIsStitched(t *testing.T) {
	runID := regexp.MustCompile(`^[0-9a-f-]{36}:[0-9a-f-]{36}$`)
	for _, c := range scenarios {
		if !c.old {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			snapshot := daemon(t).Post(sample(t, "v2.0.1/"+c.name+".snapshot.json")).Sent
			otlp := daemon(t).Post(sample(t, "v2.0.1/"+c.name+".otlp.json")).Sent
			wantTree(t, snapshot, c.tree)
			if diff := cmp.Diff(identities(snapshot), identities(otlp)); diff != "" {
				t.Errorf("the forms differ:\n%s", diff)
			}
			seen := map[span.ID]bool{}
			for _, s := range otlp {
				inRun := runID.MatchString(s.TraceText)
				if seen[s.ID] || s.TraceID != traceID(s.TraceText) || s.Type == span.TypeAgent && !inRun || s.Type == span.TypeTool && s.Repairs&span.RepairStitched == 0 {
					t.Errorf("%s: id %s in %q, repairs %v", label(s), s.ID, s.TraceText, s.Repairs.Names())
				}
				seen[s.ID] = true
			}
		})
	}
}

func TestFilteredFiles(t *testing.T) {
	for name, want := range map[string]string{
		"03-nested-agent.only-agent-tool":    "A(ask_researcher(A(search)) save_note)",
		"03-nested-agent.only-agent-llm":     "A(L200 A(L80 L130) L260 L300)",
		"03-nested-agent.only-agent-message": "A(A)",
		"03-nested-agent.only-tool-llm":      "L200 ask_researcher(L80 search L130) L260 save_note L300",
		"07-traceparent.only-agent-tool":     "A(get_weather)",
	} {
		body := sample(t, "v3.3.1/"+name+".ndjson")
		for _, d := range []*decodetest.Daemon{daemon(t).Post(body), daemon(t).Post(decodetest.Lines(body)...)} {
			wantTree(t, d.Expire(span.WaitMoment).Sent, want)
			events := 0
			for _, s := range d.Sent {
				events += len(s.Events)
			}
			if events != bytes.Count(body, []byte(`"type":"message"`)) {
				t.Errorf("%s: %d messages", name, events)
			}
		}
	}
}

func TestIDVectors(t *testing.T) {
	vectors := decodetest.Lines(sample(t, "id-vectors.ndjson"))
	if len(vectors) != 30 {
		t.Fatalf("%d vectors", len(vectors))
	}
	for _, line := range vectors {
		v := gjson.ParseBytes(line).Map()
		want := v["otlpTraceId"].Str + v["otlpSpanId"].Str + v["otlpParentSpanId"].Str
		spell := func(s *span.Span) string {
			return strings.TrimSuffix(s.TraceID.String()+s.ID.String()+s.Parent.String(), span.ID{}.String())
		}
		r := newRecord(1)
		if r.setIDs(v["traceId"].Str, v["spanId"].Str, v["parentSpanId"].Str); spell(r.Span) != want {
			t.Errorf("%s: got %s", line, spell(r.Span))
		}
		d := daemon(t)
		err := d.Try(append([]byte(`{"type":"llm","startTime":1798868826025,"endTime":1798868826026,`), line[1:]...))
		if sent := d.Finish(); err != nil || r.TraceID.IsZero() != (len(d.Rejected) == 1) || len(sent) == 1 && spell(sent[0]) != want {
			t.Errorf("%s: error %v, rejected %v, sent %v", line, err, d.Rejected, sent)
		}
	}
}

func TestSnapshotAddsCountsAndNothingElse(t *testing.T) {
	for name, want := range map[string][]string{
		"v3.3.1/02-parallel-tools.snapshot.json": {"50 - 1200 msg_3", "190 1200 - msg_4"},
		"v2.0.1/02-parallel-tools.snapshot.json": {"50 - 1200 msg_3", "190 1200 - msg_4"},
		"v3.3.1/01-tool-call.serialize.json":     {"120 - - chatcmpl-1", "160 64 - chatcmpl-2"},
		"v3.3.1/11-streaming.snapshot.json":      {"120 - - -", "160 64 - -"},
	} {
		var got []string
		for _, s := range daemon(t).Post(sample(t, name)).Sent {
			if s.Type != span.TypeLLM {
				continue
			}
			var facts []string
			for _, key := range []string{"usage.input_tokens", "usage.cache_read.input_tokens", "usage.cache_write.input_tokens", "response.id"} {
				facts = append(facts, max(attr(s, "gen_ai."+key), "-"))
			}
			if got = append(got, strings.Join(facts, " ")); s.Attrs.Get("gen_ai.response.finish_reasons") == nil {
				t.Errorf("%s: no finish reason", name)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
	content := regexp.MustCompile(`Lisbon|Oslo|tidal|Be brief|10 EUR|sunny`)
	for _, path := range sampleFiles(t, "*/*.s*.json") {
		var sink decodetest.Sink
		if err := Format.Decode(decodetest.Read(t, path), decodetest.Options(), &sink); err != nil || len(sink.Spans) == 0 {
			t.Fatalf("%s: %v", path, err)
		}
		for _, s := range sink.Spans {
			if content.Match(s.Append(nil)) {
				t.Errorf("%s: %s holds content", path, label(s))
			}
		}
	}
}

func sampleFiles(t testing.TB, pattern string) []string {
	paths, err := filepath.Glob(samples + pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no %s: %v", pattern, err)
	}
	return paths
}

func FuzzEvents(f *testing.F) { fuzz(f, "v3.3.1/*.ndjson") }

func FuzzExport(f *testing.F) { fuzz(f, "*/*.otlp.json") }

func FuzzSnapshot(f *testing.F) { fuzz(f, "*/0[168]*.s*.json") }

func fuzz(f *testing.F, pattern string) {
	var seeds [][]byte
	for _, path := range sampleFiles(f, pattern) {
		seeds = append(seeds, decodetest.Read(f, path))
	}
	decodetest.Fuzz(f, anyForm(), seeds...)
}

// collector keeps parts without copying them, which a batch's records allow.
type collector struct {
	decodetest.Discard
	parts []*span.Span
}

func (c *collector) Span(_ int, s *span.Span) {
	if c.Spans++; s.Part != nil {
		c.parts = append(c.parts, s)
	}
}

func BenchmarkDecodeAndMend(b *testing.B) {
	format := anyForm()
	for _, path := range sampleFiles(b, "*/03-nested-agent.[os][nt][atl]*") {
		if strings.Contains(path, "only") {
			continue
		}
		b.Run(strings.TrimPrefix(path, samples), func(b *testing.B) {
			body := decodetest.Read(b, path)
			var sink collector
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				if err := format.Decode(body, decodetest.Options(), &sink); err != nil {
					b.Fatal(err)
				}
				mend(sink.parts, nil)
				sink.parts = sink.parts[:0]
			}
			b.ReportMetric(float64(b.Elapsed())/float64(sink.Spans), "ns/span")
		})
	}
}
