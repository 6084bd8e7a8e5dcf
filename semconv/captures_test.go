package semconv

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// calls returns the usage of each model call, with twins merged.
func calls(spans []*span.Span) map[[2]int64]*span.Usage {
	byCounts := map[[2]int64]*span.Usage{}
	for _, s := range spans {
		if s.Tokens.Role != span.RoleCall {
			continue
		}
		key := [2]int64{s.Tokens.Get(span.Input), s.Tokens.Get(span.Output)}
		if byCounts[key] == nil {
			byCounts[key] = new(span.Usage)
		}
		for c, n := range s.Tokens.All() {
			byCounts[key].Set(c, n)
		}
	}
	return byCounts
}

func TestCapturesAddUpToTheTruth(t *testing.T) {
	eachCapture(t, func(t *testing.T, spans []*span.Span, want truth) {
		spans = mapAll(plain, spans)
		var sum span.Usage
		for _, usage := range calls(spans) {
			sum.AddAll(usage)
		}
		got := truth{"model_calls": int64(len(calls(spans))), "tool_calls": 0}
		for _, s := range spans {
			if s.Type == span.TypeTool {
				got["tool_calls"]++
			}
		}
		for c, name := range []string{"input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens"} {
			// Several producers report no reasoning count, which truth.json does not note.
			if counter := span.Counter(c); sum.Has(counter) || counter != span.Reasoning {
				got[name] = sum.Get(counter)
			}
		}
		for name, n := range got {
			if n != want[name] {
				t.Errorf("%s: got %d, want %d", name, n, want[name])
			}
		}
	})
}

func TestTwinsDifferInSourceAndAgreeInResponse(t *testing.T) {
	for _, name := range []string{"openinference-anthropic", "openinference-langchain-double", "openllmetry-anthropic"} {
		twins := slices.DeleteFunc(mapAll(plain, capture(t, name)), func(s *span.Span) bool {
			return s.Tokens.Role != span.RoleCall || s.Tokens.Get(span.Input) != 1200
		})
		if len(twins) != 2 {
			t.Fatalf("%s has %d spans of the first call", name, len(twins))
		}
		a, b := twins[0].Tokens, twins[1].Tokens
		if a.Source == b.Source || a.Response|b.Response == 0 || a.Response != 0 && b.Response != 0 && a.Response != b.Response {
			t.Errorf("%s: %+v and %+v", name, a, b)
		}
	}
}

func TestCapturesKeepTheirAgentAndFailedTool(t *testing.T) {
	eachCapture(t, func(t *testing.T, spans []*span.Span, _ truth) {
		var kept []string
		for _, s := range mapAll(plain, spans) {
			if s.Type != span.TypeHTTP && s.Type != span.TypeStep {
				kept = append(kept, fmt.Sprint(s.Type, " ", s.Name, " ", s.Status == span.StatusError))
			}
			if failed := s.Status == span.StatusError; s.Dialect != NoDialect && failed != (s.Attrs.Str(KeyErrorType) != "") {
				t.Errorf("%s: status %s, error.type %q", s.Name, s.Status, s.Attrs.Str(KeyErrorType))
			}
		}
		want := []string{"agent invoke_agent support false", "tool execute_tool get_weather false", "tool execute_tool lookup_order true"}
		switch name := filepath.Base(t.Name()); {
		case name == "genkit":
			want[0] = "agent invoke_workflow support false"
		case strings.HasPrefix(name, "openllmetry"):
			want = want[:2] // it never exports a tool that throws
		case name == "public-crewai":
			want = []string{"agent invoke_workflow false", "agent invoke_agent Weather Forecaster false"}
		case name == "public-google-adk":
			want = []string{"agent invoke_agent helm_agent false", "tool execute_tool helm_list_releases false"}
		case name == "public-strands":
			want = []string{"agent invoke_agent Strands Agents false", "tool execute_tool code_interpreter true"}
		}
		for _, line := range want {
			if !slices.Contains(kept, line) {
				t.Errorf("want %q in %q", line, kept)
			}
		}
	})
}

func TestNoContentIsLeft(t *testing.T) {
	eachCapture(t, func(t *testing.T, spans []*span.Span, _ truth) {
		for _, s := range mapAll(plain, spans) {
			wantFacts(t, s, "!"+canary, "!Helm AI Agent", "!New York", "!session_name is now")
		}
		for _, s := range mapAll(withEvents, spans) {
			s.Events = nil
			wantFacts(t, s, "!"+canary, "!Helm AI Agent", "!New York")
		}
	})
}

func TestSecondPassChangesNothing(t *testing.T) {
	strict := configured(func(c *Config) {
		c.Content, c.MaxValueSize = ContentEvents, minValueSize
		c.Keep = globs("input.*", "status.message", "openinference.*", "gen_ai.system*", "url.full")
		c.Drop = globs("user.id", "gen_ai.agent.name", "gen_ai.usage.reasoning.*", "gen_ai.tool.definitions")
	})
	eachCapture(t, func(t *testing.T, spans []*span.Span, _ truth) {
		for _, s := range spans {
			for _, m := range []*Mapper{plain, withEvents, strict} {
				checkSecondPass(t, m, s)
			}
		}
	})
}

func TestScratchCarriesNothingOver(t *testing.T) {
	var scratch Scratch
	eachCapture(t, func(t *testing.T, spans []*span.Span, _ truth) {
		for _, s := range spans {
			want := factsOf(mapped(plain, s))
			plain.Map(s, &scratch)
			if got := factsOf(s); !slices.Equal(got, want) {
				t.Errorf("got %q\nwant %q", got, want)
			}
		}
	})
}

func TestFaults(t *testing.T) {
	for file, want := range map[string][]string{
		"string-token-counts":     {"input_tokens=40", "output_tokens=6", `shop.bin="01234"`},
		"cache-already-included":  {"input_tokens=930", "cache_read.input_tokens=900"},
		"cache-left-out":          {"input_tokens=930", "cache_read.input_tokens=900"},
		"claude-code-bare-tokens": {"input_tokens=2414", "output_tokens=88", `gen_ai.conversation.id="talk-23"`, "name=chat acorn-1"},
		"indexed-messages":        {"input_tokens=40", "!output_tokens", `gen_ai.operation.name="chat"`, "!" + canary},
		"quoted-conversation-id":  {`gen_ai.conversation.id="talk-17"`},
		"content-in-exception":    {`error.type="ValueError"`, "!" + canary},
		"wrapper-repeats-tokens":  {"role=call", "input_tokens=40"},
	} {
		t.Run(file, func(t *testing.T) {
			spans := mapAll(plain, decodeFile(t, "../testdata/faults/"+file+".json"))
			wantFacts(t, spans[0], "type=agent", "role=wrapper")
			wantFacts(t, spans[1], want...)
		})
	}
}

// registeredTypes reads the conventions' keys, without the deprecated ones.
func registeredTypes(t *testing.T) map[string]string {
	types := map[string]string{}
	for line := range strings.Lines(string(readFile(t, "../testdata/genai-attributes.tsv"))) {
		if columns := strings.Split(line, "\t"); columns[4] == "-" {
			types[columns[0]] = columns[1]
		}
	}
	return types
}

func TestTablesWriteOnlyRegisteredKeys(t *testing.T) {
	types := registeredTypes(t)
	check := func(key, as string) {
		if want := strings.Replace(types[key], "boolean", "bool", 1); strings.HasPrefix(key, "gen_ai.") && want != as {
			t.Errorf("%s is written as %q, and registered as %q", key, as, want)
		}
	}
	for _, f := range fields {
		check(f.key, f.as.String())
	}
	for of := range content.Query {
		check(of.Key(), "any")
	}
	for _, l := range listRules() {
		if l.rule.action == actHarmless && !strings.Contains(l.pattern, "cost") { // the producer's own, passed on
			check(l.pattern, l.rule.as.String())
		}
	}
}

func TestCapturesComeOutInRegisteredKeys(t *testing.T) {
	types := registeredTypes(t)
	kinds := map[string]span.ValueKind{
		"string": span.StringValue, "int": span.IntValue, "double": span.DoubleValue, "boolean": span.BoolValue, "string[]": span.ArrayValue,
	}
	eachCapture(t, func(t *testing.T, spans []*span.Span, _ truth) {
		for _, s := range mapAll(withEvents, spans) {
			seen := map[string]bool{}
			for _, a := range sent(t, s).Attrs {
				if seen[a.Key] || strings.HasPrefix(a.Key, "gen_ai.") && a.Kind != kinds[types[a.Key]] {
					t.Errorf("%s: %s is repeated, or is no %q", s.Name, a.Key, types[a.Key])
				}
				seen[a.Key] = true
			}
		}
	})
}
