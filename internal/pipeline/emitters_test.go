package pipeline_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

// Every case must hold in any order. One without rules of its own must hold with and without http and step spliced.
func TestEmitters(t *testing.T) {
	for _, c := range gjson.ParseBytes(decodetest.Read(t, testdata+"emitters/cases.json")).Array() {
		file := c.Get("file").Str
		t.Run(file, func(t *testing.T) {
			body := decodetest.Read(t, testdata+"emitters/"+file)
			format, requests := "otlp", aRequestASpan(body)
			if strings.HasSuffix(file, ".b64") {
				format, requests = "otlp-proto", nil
				for _, line := range decodetest.Lines(body) {
					requests = append(requests, must(base64.StdEncoding.DecodeString(string(line))))
				}
			}
			configs := []string{"", splicing("http, step")}
			if rules := c.Get("rules"); rules.Exists() {
				configs = []string{"splice: {rules: " + rules.Raw + "}"}
			}
			for _, yaml := range configs {
				config := configured(t, yaml)
				all := orders(requests, *shuffles/2)
				if format == "otlp" {
					all = append(all, [][]byte{body})
				}
				for i, order := range slices.Backward(all) {
					sent := inMemory(t, config).post(format, order...).flush().sent
					wantCase(t, fmt.Sprint(yaml, "order ", i), sent, c.Get("expect"), format == "otlp" && i == len(all)-1)
					wantUnchangedByASecondPass(t, config, sent)
				}
			}
		})
	}
}

// wantCase checks which span has which count, and how many spans stay, only for a request that holds the whole trace.
func wantCase(t *testing.T, what string, sent output, expect gjson.Result, isWhole bool) {
	t.Helper()
	shape, counts := sent.shape(t), sent.tokens()
	var names []string
	var removedFailures, failedTools int
	types := map[string]int{}
	for _, s := range sent {
		spanType := typeOf(s)
		types[spanType]++
		names = append(names, spanType+" "+s.Name())
		if spanType == "tool" && s.failed() {
			failedTools++
		}
		for _, e := range s.Events().All() {
			if e.Name() == span.EventRemovedFailure {
				removedFailures++
			}
		}
	}
	got := map[string]any{
		"traces": shape.traces, "roots": shape.roots, "no_canary": !sent.contains("CANARY"),
		"input_tokens": counts[span.Input], "output_tokens": counts[span.Output],
		"cache_read_tokens": counts[span.CacheRead], "reasoning_tokens": counts[span.Reasoning],
		"models": types["llm"], "tools": types["tool"], "failed_tools": failedTools,
	}
	if isWhole {
		got["spans"], got["removed_failures"] = shape.spans, removedFailures
	}
	for key, value := range got {
		if want := expect.Get(key); want.Exists() {
			equal(t, what+": "+key, fmt.Sprint(value), want.String())
		}
	}
	for _, want := range expect.Get("names").Array() {
		equal(t, fmt.Sprintf("%s: %s in %q", what, want, names), slices.Contains(names, want.Str), true)
	}
	if without := expect.Get("without"); without.Exists() {
		equal(t, what+": "+without.Str, sent.contains(without.Str), false)
	}
	for _, want := range expect.Get("attrs").Array() {
		equal(t, what+": "+want.Raw, !isWhole && want.Get("type").Str == "int" || hasAttr(sent, want), true)
	}
}

func hasAttr(sent output, want gjson.Result) bool {
	return slices.ContainsFunc(sent, func(s sentSpan) bool {
		value, ok := s.Attributes().Get(want.Get("key").Str)
		isOfType := ok && strings.HasPrefix(want.Get("type").Str, strings.ToLower(value.Type().String()))
		return isOfType && value.AsString() == want.Get("value").String()
	})
}

// typeOf reads a sent span's type as a user would.
func typeOf(s sentSpan) string {
	switch operation := s.attr("gen_ai.operation.name"); {
	case s.attr("tracefix.type") != "":
		return s.attr("tracefix.type")
	case s.attr("mcp.method.name") != "":
		return "mcp"
	case operation == "execute_tool":
		return "tool"
	case strings.HasPrefix(operation, "invoke_"):
		return "agent"
	case operation == "chat" || operation == "rerank" || operation == "embeddings":
		return "llm"
	default:
		return "other"
	}
}
