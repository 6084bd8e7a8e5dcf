package metrics

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tracefixd/semconv"
	"tracefixd/span"
)

const inputTokens = "gen_ai_client_inference_usage_input_tokens_total"

func call(operation, model string, input int64) *span.Span {
	s := &span.Span{Type: span.TypeLLM}
	s.Attrs.Add(semconv.KeyOperationName, span.Str(operation))
	s.Attrs.Add(semconv.KeyRequestModel, span.Str(model))
	if input > 0 {
		s.Tokens.Set(span.Input, input)
	}
	return s
}

func observe(u *Usage, s *span.Span) {
	u.Observe(string(AppendLabels(nil, s, "shop")), "", &s.Tokens.Usage, time.Second, false)
}

func TestUsageCountsCallsAndTokens(t *testing.T) {
	u := NewUsage(10)
	failed, twin := call("chat", "small", 0), call("chat", "big", 0)
	failed.Status = span.StatusError
	for _, s := range []*span.Span{call("chat", "big", 100), call("chat", "big", 20), call("chat", "small", 3), failed, call("execute_tool", "", 0)} {
		observe(u, s)
	}
	twin.Tokens.Set(span.CacheRead, 50)
	u.Observe(string(AppendLabels(nil, twin, "shop")), "", &twin.Tokens.Usage, time.Second, true)

	want := map[string]float64{
		inputTokens + "{chat,big,shop}":                                              120,
		inputTokens + "{chat,small,shop}":                                            3,
		"gen_ai_client_inference_usage_cache_read_input_tokens_total{chat,big,shop}": 50,
		"gen_ai_client_inference_duration_seconds{chat,big,shop}":                    2,
		"gen_ai_client_inference_duration_seconds{chat,small,shop}":                  1,
		"gen_ai_client_inference_duration_seconds{_OTHER,chat,small,shop}":           1,
		"gen_ai_execute_tool_duration_seconds{execute_tool,shop}":                    1,
	}
	if diff := cmp.Diff(want, scrape(t, u)); diff != "" {
		t.Error(diff)
	}
	var models []string
	for _, m := range u.Models() {
		models = append(models, fmt.Sprint(m.Name, " ", m.Calls, m.Failures, m.Tokens.Get(span.Input)))
	}
	if got := strings.Join(models, ", "); got != "big 2 0 120, small 2 1 3" {
		t.Errorf("models: %s", got)
	}
	if labels := AppendLabels(nil, &span.Span{Type: span.TypeHTTP}, "shop"); labels != nil {
		t.Errorf("an HTTP call has labels %q", labels)
	}
}

func TestOverflowBoundsSeriesAndKeepsSums(t *testing.T) {
	u := NewUsage(5)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 500 {
				observe(u, call("chat", fmt.Sprint("\xff", i, strings.Repeat("語", 100)), 1))
				observe(u, call(fmt.Sprint("operation", i), "model", 1))
			}
		})
	}
	group.Wait()
	if got := scrape(t, u); sum(got, inputTokens) != 4000 || len(got) != 2*(5+2) {
		t.Errorf("%v", got)
	}
}
