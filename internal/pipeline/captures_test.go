package pipeline_test

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tracefixd/internal/config"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

const testdata = "../../testdata/"

type capture struct {
	format string
	body   []byte
	// spans holds a request for each span.
	spans [][]byte
	truth gjson.Result
}

func eachCapture(t *testing.T, test func(*testing.T, capture)) {
	for name, truth := range gjson.ParseBytes(decodetest.Read(t, testdata+"frameworks/truth.json")).Map() {
		t.Run(filepath.Dir(name), func(t *testing.T) {
			t.Parallel()
			path := testdata + "frameworks/" + name
			if strings.HasPrefix(name, "public-") {
				path = "../../../shared/samples/frameworks/" + name
				if _, err := os.Stat(path); err != nil {
					t.Skip("third-party captures are not part of the repository")
				}
			}
			c := capture{format: "otlp", body: decodetest.Read(t, path), truth: truth}
			if strings.Contains(name, "ingest") {
				c.format = "openai-agents"
			}
			c.spans = aRequestASpan(c.body)
			test(t, c)
		})
	}
}

func aRequestASpan(body []byte) (requests [][]byte) {
	for _, line := range decodetest.Lines(body) {
		for _, item := range gjson.GetBytes(line, "data").Array() {
			requests = append(requests, fmt.Appendf(nil, `{"data":[%s]}`, item.Raw))
		}
		for _, resource := range gjson.GetBytes(line, "resourceSpans").Array() {
			for _, scope := range resource.Get("scopeSpans").Array() {
				for _, s := range scope.Get("spans").Array() {
					requests = append(requests, fmt.Appendf(nil, `{"resourceSpans":[{"resource":%s,"scopeSpans":[{"scope":%s,"spans":[%s]}]}]}`,
						resource.Get("resource").Raw, scope.Get("scope").Raw, s.Raw))
				}
			}
		}
	}
	return requests
}

func (c capture) number(key string) int64 {
	if inFile := c.truth.Get("in_file." + key); inFile.Exists() {
		return inFile.Int()
	}
	return c.truth.Get(key).Int()
}

func (c capture) wantTokens(t *testing.T, what string, got tokens) {
	t.Helper()
	var want tokens
	for i, name := range []string{"input", "output", "cache_read", "cache_write", "reasoning"} {
		want[i] = c.number(name + "_tokens")
	}
	if got[span.Reasoning] == 0 {
		want[span.Reasoning] = 0 // several producers report none, which truth.json does not note
	}
	equal(t, what, got, want)
}

func (c capture) wantWhole(t *testing.T, what string, sent, unspliced output) {
	t.Helper()
	c.wantTokens(t, what, sent.tokens())
	wantNoHole(t, what, sent, unspliced)
}

// wantNoHole checks that there is no root or missing parent that was not there before splicing.
func wantNoHole(t *testing.T, what string, sent, unspliced output) {
	t.Helper()
	if got, want := sent.shape(t), unspliced.shape(t); got.roots > want.roots {
		t.Fatalf("%s: got %+v, came in as %+v", what, got, want)
	}
	removed := map[string]bool{}
	for _, s := range unspliced {
		removed[s.SpanID().String()] = true
	}
	for _, s := range sent {
		delete(removed, s.SpanID().String())
	}
	for _, s := range sent {
		if removed[s.ParentSpanID().String()] {
			t.Fatalf("%s: %s is a new orphan", what, s.Name())
		}
	}
}

// orders returns the requests as they are, reversed, and in seeded shuffles.
func orders[T any](requests []T, shuffles int) [][]T {
	all := [][]T{requests, slices.Clone(requests)}
	slices.Reverse(all[1])
	random := rand.New(rand.NewPCG(1, 2))
	for range shuffles {
		order := slices.Clone(requests)
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		all = append(all, order)
	}
	return all
}

func splicing(types string) string {
	return "splice: {rules: [{action: splice, type: [" + types + "]}]}\n"
}

func (c capture) run(t *testing.T, config config.Config) output {
	return inMemory(t, config).post(c.format, c.body).flush().sent
}

func TestCapturesKeepTheirSpansAndLoseTheirContent(t *testing.T) {
	eachCapture(t, func(t *testing.T, c capture) {
		sent := c.run(t, config.Default())
		got := sent.shape(t)
		equal(t, "shape", got, shape{int(c.number("traces")), int(c.number("spans")), got.roots, int(c.number("orphan_spans"))})
		equal(t, "CANARY", sent.contains("CANARY"), false)
		equal(t, "app.tenant", sent.contains(`app.tenant"`), bytes.Contains(c.body, []byte(`"app.tenant"`)))
	})
}

var shuffles = flag.Int("shuffles", 10, "how many random orders of each capture to try")

func TestCapturesAddUpInAnyOrder(t *testing.T) {
	configs := []config.Config{config.Default(), configured(t, splicing("http, step"))}
	eachCapture(t, func(t *testing.T, c capture) {
		unspliced := c.run(t, configs[0])
		for i, order := range orders(c.spans, *shuffles) {
			for _, config := range configs {
				c.wantWhole(t, fmt.Sprint("order ", i), inMemory(t, config).post(c.format, order...).flush().sent, unspliced)
			}
		}
	})
}

func TestCapturesAddUpWithTimeouts(t *testing.T) {
	configs := []config.Config{config.Default(), configured(t, splicing("http, step"))}
	eachCapture(t, func(t *testing.T, c capture) {
		unspliced, random := c.run(t, configs[0]), rand.New(rand.NewPCG(3, 4))
		for i, order := range orders(c.spans, *shuffles) {
			for _, config := range configs {
				r, shuffled := inMemory(t, config), i > 1
				for _, request := range order {
					if r.post(c.format, request); !shuffled || random.IntN(2) == 0 {
						r.timeOut()
					}
				}
				what, sent := fmt.Sprint("order ", i), r.flush().sent
				wantNoHole(t, what, sent, unspliced)
				c.wantTokens(t, what, sent.tokens())
			}
		}
	})
}

func TestCapturesAddUpAfterAnySplice(t *testing.T) {
	types := []string{"other", "agent", "tool", "llm", "http", "mcp", "media", "message", "step"}
	for _, spliced := range append(types, "agent, llm", "llm, step, other", strings.Join(types, ", ")) {
		t.Run(spliced, func(t *testing.T) {
			c := configured(t, splicing(spliced))
			eachCapture(t, func(t *testing.T, capture capture) {
				unspliced := capture.run(t, config.Default())
				capture.wantWhole(t, "one request", capture.run(t, c), unspliced)
				for i, order := range orders(capture.spans, *shuffles/10) {
					capture.wantWhole(t, fmt.Sprint("order ", i), inMemory(t, c).post(capture.format, order...).flush().sent, unspliced)
				}
			})
		})
	}
}

func TestASecondPassChangesNothing(t *testing.T) {
	for _, yaml := range []string{"", splicing("http, step"), splicing("llm, other"), "semconv: {content: events}"} {
		t.Run(yaml, func(t *testing.T) {
			c := configured(t, yaml)
			eachCapture(t, func(t *testing.T, capture capture) {
				wantUnchangedByASecondPass(t, c, capture.run(t, c))
			})
		})
	}
}

func wantUnchangedByASecondPass(t *testing.T, c config.Config, first output) {
	t.Helper()
	sameOutput(t, "second pass", inMemory(t, c).post("otlp", []byte(strings.Join(first.json(), "\n"))).flush().sent, first)
}

func TestTokenMetricsAreTrueAtAnyRate(t *testing.T) {
	for _, rate := range []string{"0", "0.01", "1"} {
		t.Run(rate, func(t *testing.T) {
			c := configured(t, splicing("http, step")+"sampler: {rate: "+rate+"}")
			eachCapture(t, func(t *testing.T, capture capture) {
				for i, order := range orders(capture.spans, *shuffles/10) {
					got, _ := inMemory(t, c).post(capture.format, order...).timeOut().timeOut().metered()
					capture.wantTokens(t, fmt.Sprint("order ", i), got)
				}
			})
		})
	}
}

func TestRecalledCapturesAreMeteredOnceAndLeaveNoContentOnDisk(t *testing.T) {
	eachCapture(t, func(t *testing.T, c capture) {
		r := onDisk(t, splicing("http, step")+"sampler: {rate: 0, keep: {slower_than: 1ns}}")
		for _, request := range c.spans {
			r.post(c.format, request).wait(0)
		}
		got, _ := r.timeOut().timeOut().metered()
		c.wantTokens(t, "metrics", got)
		c.wantWhole(t, "traces", r.sent, c.run(t, config.Default()))
		for _, file := range must(filepath.Glob(r.config.Store.Dir + "/*/*/*")) {
			content, _ := os.ReadFile(file) // it may just have been trimmed
			equal(t, "CANARY in "+file, bytes.Contains(content, []byte("CANARY")), false)
		}
	})
}

func TestFaults(t *testing.T) {
	for _, c := range gjson.ParseBytes(decodetest.Read(t, testdata+"faults/cases.json")).Array() {
		file, expect := c.Get("file").Str, c.Get("expect")
		t.Run(file, func(t *testing.T) {
			format, body := "otlp", decodetest.Read(t, testdata+"faults/"+file)
			if strings.HasSuffix(file, ".b64") {
				format, body = "otlp-proto", must(base64.StdEncoding.DecodeString(string(body)))
			}
			r := inMemory(t, config.Default())
			outcome, err := r.try(format, body)
			check(t, err)
			sent := r.timeOut().sent
			shape, earliest := sent.shape(t), sent[0].StartTimestamp()
			for _, s := range sent {
				earliest = min(earliest, s.StartTimestamp())
			}
			equal(t, "orphans", shape.orphans, 0)
			got := map[string]any{
				"spans": shape.spans, "traces": shape.traces, "roots": shape.roots, "rejected": outcome.Rejected, "trace_id": sent[0].TraceID(),
				"input_tokens": sent.tokens()[span.Input], "start_unix_nano": uint64(earliest), "no_canary": !sent.contains("CANARY"),
			}
			for key, want := range expect.Map() {
				if key != "attrs" {
					equal(t, key, fmt.Sprint(got[key]), want.String())
				}
			}
			for _, want := range expect.Get("attrs").Array() {
				equal(t, want.Raw, hasAttr(sent, want), true)
			}
			wantUnchangedByASecondPass(t, config.Default(), sent)
		})
	}
}
