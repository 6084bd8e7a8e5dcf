package openaiagents

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// describeCall reads a response or a generation. A generation's output is a
// list of messages, or of one whole reply of the Chat Completions or Responses API.
func describeCall(s *span.Span, d *spanData) {
	decode.Chat.Describe(s, d.Model.Str)
	readModelConfig(s, d)
	var reply struct{ ID, Model, Usage, Choices, Output decode.Record }
	decode.Fields(d.Output.Get("0"), &reply)
	id, output := d.ResponseID.Str, text(d.Output)
	switch {
	case reply.Choices.IsArray():
		id, output = reply.ID.Str, reply.Choices.Get("#.message").Raw
		if reason := reply.Choices.Get("0.finish_reason").Str; reason != "" {
			s.Attrs.Add("gen_ai.response.finish_reasons", span.Strings(reason))
		}
	case reply.Output.IsArray():
		id, output = reply.ID.Str, reply.Output.Raw
	}
	if id != "FAKE_ID" && id != "__fake_id__" { // what the SDKs call a reply put together from a stream
		s.Attrs.AddStr("gen_ai.response.id", id)
	}
	s.Attrs.AddStr("gen_ai.response.model", reply.Model.Str)
	decode.Input.Of(text(d.Input)).AddTo(s)
	decode.Output.Of(output).AddTo(s)
	var usage span.Usage
	readUsage(&usage, reply.Usage, true)
	readUsage(&usage, d.Usage, true)
	s.Tokens = decode.CallTokens(&usage, s.ID)
}

func readModelConfig(s *span.Span, d *spanData) {
	var config struct {
		Temperature, TopP, FrequencyPenalty, PresencePenalty, MaxTokens, Provider, ModelImpl decode.Record
	}
	decode.Fields(d.ModelConfig, &config)
	name := "openai"
	if prefix, _, prefixed := strings.Cut(d.Model.Str, "/"); prefixed && config.ModelImpl.Exists() {
		name = prefix // adapters such as LiteLLM name models "provider/model"
	}
	s.Attrs.AddStr("gen_ai.provider.name", cmp.Or(config.Provider.Str, name))
	addNumber := func(key string, value decode.Record) {
		if value.Type == gjson.Number {
			s.Attrs.Add(key, span.Double(value.Num))
		}
	}
	addNumber("gen_ai.request.temperature", config.Temperature)
	addNumber("gen_ai.request.top_p", config.TopP)
	addNumber("gen_ai.request.frequency_penalty", config.FrequencyPenalty)
	addNumber("gen_ai.request.presence_penalty", config.PresencePenalty)
	if n, ok := decode.Count(config.MaxTokens); ok {
		s.Attrs.Add("gen_ai.request.max_tokens", span.Int(n))
	}
}

// counters has each spelling of a count. Input includes the cache in all of them.
var counters = map[string]span.Counter{
	"input_tokens": span.Input, "prompt_tokens": span.Input,
	"output_tokens": span.Output, "completion_tokens": span.Output,
	"cached_tokens": span.CacheRead, "cached_input_tokens": span.CacheRead,
	"cache_write_tokens": span.CacheWrite, "cache_write_input_tokens": span.CacheWrite,
	"reasoning_tokens": span.Reasoning,
}

// readUsage also searches the objects of details, which the exporters nest in several ways.
func readUsage(usage *span.Usage, object decode.Record, top bool) {
	if object.Type != gjson.JSON {
		return
	}
	object.ForEach(func(key, value decode.Record) bool {
		if c, known := counters[strings.ToLower(key.Str)]; !known {
			readUsage(usage, value, false)
		} else if top || c > span.Output {
			decode.SetCount(usage, c, value)
		}
		return true
	})
}

// sumTokens reads the usage of a span that covers others.
func sumTokens(usage decode.Record, role span.Role) (tokens span.Tokens) {
	readUsage(&tokens.Usage, usage, true)
	if tokens.Reported != 0 {
		tokens.Role = role
	}
	return tokens
}
