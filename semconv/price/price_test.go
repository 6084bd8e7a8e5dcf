package price

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"tracefixd/setting"
	"tracefixd/span"
)

// oracleCounters maps the names of genai-prices to ours.
var oracleCounters = map[string]string{
	"input_tokens": "input_tokens", "output_tokens": "output_tokens",
	"cache_read_tokens": "cache_read.input_tokens", "cache_write_tokens": "cache_write.input_tokens",
	"output_reasoning_tokens": "reasoning.output_tokens",
	"input_audio_tokens":      "audio.input_tokens", "output_audio_tokens": "audio.output_tokens",
	"input_image_tokens": "image.input_tokens", "output_image_tokens": "image.output_tokens",
	"cache_audio_read_tokens": "audio.cache_read.input_tokens", "cache_image_read_tokens": "image.cache_read.input_tokens",
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func isClose(a, b float64) bool { return math.Abs(a-b) <= 1e-12*max(a, b) }

func TestEveryModelCostsWhatItsSourceSays(t *testing.T) {
	file := must(os.Open("testdata/oracle.jsonl.gz"))
	defer file.Close()
	decoder := json.NewDecoder(must(gzip.NewReader(file)))
	var named []map[string]int64
	must(0, decoder.Decode(&named))
	usages := make([]span.Usage, len(named))
	for i, counts := range named {
		for name, count := range counts {
			usages[i].Set(counterNamed(oracleCounters[name]), count)
		}
	}

	list, compared, asked := NewList(nil), 0, map[string][]string{}
	for decoder.More() {
		var c struct {
			Provider, Model, Service string
			At                       int64
			USD                      []*float64 // none if it is not sold by the token
		}
		must(0, decoder.Decode(&c))
		asked[c.Provider] = append(asked[c.Provider], strings.ToLower(c.Model))
		call := Call{Provider: c.Provider, RequestModel: c.Model, Service: c.Service, Unix: c.At, Usage: &usages[0]}
		if _, ok := list.Cost(&call); ok != (len(c.USD) > 0) {
			t.Errorf("%s, %s: has a price: %t", c.Provider, c.Model, ok)
		}
		for i, want := range c.USD {
			if want == nil {
				continue
			}
			call.Usage = &usages[i]
			cost, _ := list.Cost(&call)
			compared++
			if got := cost.Input + cost.Output; !isClose(got, *want) {
				t.Errorf("%s, %s, %q at %d, %v: %g, want %g", c.Provider, c.Model, c.Service, c.At, named[i], got, *want)
				break
			}
		}
	}

	models := 0
	for _, p := range providers() {
	lines:
		for line := range strings.Lines(p.models) {
			models++
			names, _, _ := strings.Cut(line, "\t")
			for _, name := range asked[p.id] {
				if match(names).holds(name) {
					continue lines
				}
			}
			t.Errorf("%s: the record has no case for %s", p.id, names)
		}
	}
	t.Logf("%d costs of %d models", compared, models)
}

var newYear = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC).Unix()

func usage(input, cacheRead, output int64) (u *span.Usage) {
	u = &span.Usage{}
	u.Set(span.Input, input)
	u.Set(span.CacheRead, cacheRead)
	u.Set(span.Output, output)
	return u
}

// costOf prices "provider request-model response-model", in which - is an empty name. It returns -1 for no price.
func costOf(list *List, call string) float64 {
	words := strings.Split(strings.ReplaceAll(" "+call+" - ", " - ", "  "), " ")[1:]
	cost, ok := list.Cost(&Call{
		Provider: words[0], RequestModel: words[1], ResponseModel: words[2], Unix: newYear, Usage: usage(1e5, 2e4, 1e4),
	})
	if !ok {
		return -1
	}
	return cost.Input + cost.Output
}

func TestNamesAsEmittersWriteThem(t *testing.T) {
	list := NewList(nil)
	for call, same := range map[string]string{
		"openai GPT-4o":                                         "openai gpt-4o",
		"openai gpt-4.1-mini-2031-01-01":                        "openai gpt-4.1-mini",
		"openai openai/gpt-4o":                                  "openai gpt-4o",
		"- openai:gpt-4o":                                       "openai gpt-4o",
		"- text-embedding-3-small":                              "openai text-embedding-3-small",
		"- my-proxy/team/gpt-4o":                                "openai gpt-4o",
		"portkey gpt-4o":                                        "openai gpt-4o",
		"openai router gpt-4o":                                  "openai gpt-4o",
		"openai gpt-4o-mini gpt-4o":                             "openai gpt-4o",
		"openai gpt-4o something-else":                          "openai gpt-4o",
		"azure.ai.openai my-deployment gpt-4o":                  "azure gpt-4o",
		"openai claude-sonnet-4-5":                              "anthropic claude-sonnet-4-5",
		"gateway anthropic/claude-sonnet-4-5":                   "anthropic claude-sonnet-4-5",
		"gcp.vertex_ai claude-sonnet-4-5@20250929":              "google claude-sonnet-4-5",
		"openai deepseek-chat":                                  "deepseek deepseek-chat",
		"- groq/llama-3.3-70b-versatile":                        "groq llama-3.3-70b-versatile",
		"litellm openrouter/deepseek/deepseek-chat":             "openrouter deepseek/deepseek-chat",
		"- bedrock/us.amazon.nova-pro-v1:0":                     "aws us.amazon.nova-pro-v1:0",
		"aws.bedrock us.anthropic.claude-3-haiku-20240307-v1:0": "aws us.anthropic.claude-3-haiku-20240307-v1:0",
		"anthropic us.anthropic.claude-sonnet-4-6":              "aws us.anthropic.claude-sonnet-4-6",
		"gcp.gen_ai models/gemini-2.5-flash":                    "google gemini-2.5-flash",
		"gcp.gemini gemini/gemini-2.5-flash":                    "google gemini-2.5-flash",
		"x_ai grok-3":                                           "x-ai grok-3",
		"moonshot_ai kimi-k2-thinking":                          "moonshotai kimi-k2-thinking",
	} {
		if got, want := costOf(list, call), costOf(list, same); got != want || want <= 0 {
			t.Errorf("%s costs %g, and %s %g", call, got, same, want)
		}
	}
}

func TestUnknownAndSelfHostedModelsHaveNoPrice(t *testing.T) {
	list := NewList(nil)
	for _, call := range []string{
		"openai acme-1", "openai -", "- -", "ollama deepseek-r1", "ollama gpt-oss-20b", "vllm openai/gpt-oss-20b",
		"- ollama/deepseek-r1", "openai ollama/gpt-oss-20b", "groq deepseek-chat", "openai whisper-1",
		"openai " + strings.Repeat("openai/", 1e5) + "gpt-4o",
	} {
		if got := costOf(list, call); got != -1 {
			t.Errorf("%.40s costs %g", call, got)
		}
	}
}

func TestConfiguredPricesWin(t *testing.T) {
	globs := func(text string) setting.Globs { return setting.Globs{setting.MustGlob(text)} }
	usd := func(n float64) Rate { return Rate{rate{n}} }
	list := NewList([]Price{
		{Provider: globs("azure*"), Model: globs("prod-*"), Input: usd(10), CacheRead: usd(0), Output: usd(100)},
		{Model: globs("llama*"), Input: usd(10), Output: usd(0)},
	})
	for call, want := range map[string]float64{
		"azure.ai.openai prod-eu gpt-4o": 1.8, "openai prod-eu": -1, "ollama Llama3": 1,
		"openai gpt-4o": costOf(NewList(nil), "openai gpt-4o"),
	} {
		if got := costOf(list, call); got != want {
			t.Errorf("%s costs %g, want %g", call, got, want)
		}
	}
}

func TestASumOfCallsIsNoLongContext(t *testing.T) {
	list := NewList(nil)
	call := Call{Provider: "google", RequestModel: "gemini-2.5-pro", Unix: newYear, Usage: usage(1e5, 0, 0)}
	one, _ := list.Cost(&call)
	call.Usage, call.IsSeveral = usage(1e6, 0, 0), true
	if ten, _ := list.Cost(&call); !isClose(ten.Input, 10*one.Input) {
		t.Errorf("one call costs %g, and ten %g", one.Input, ten.Input)
	}
}

func TestNamesSeenBeforeAllocateNothing(t *testing.T) {
	list, counts := NewList(nil), usage(10, 0, 10)
	for _, name := range []string{"gpt-4o", "acme-1"} {
		call := Call{Provider: "openai", RequestModel: name, Usage: counts}
		if allocations := testing.AllocsPerRun(10, func() { list.Cost(&call) }); allocations > 0 {
			t.Errorf("%s: %g allocations", name, allocations)
		}
	}
}

func BenchmarkCost(b *testing.B) {
	list, counts := NewList(nil), usage(10, 0, 10)
	b.Run("seen", func(b *testing.B) {
		for b.Loop() {
			list.Cost(&Call{Provider: "openai", RequestModel: "gpt-4o", Usage: counts, Unix: newYear})
		}
	})
	b.Run("new", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			list.Cost(&Call{Provider: "openrouter", RequestModel: fmt.Sprint("acme/model-", i), Usage: counts})
		}
	})
}
