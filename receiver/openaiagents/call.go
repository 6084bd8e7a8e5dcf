package openaiagents

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const (
	replyID = iota
	replyModel
	replyUsage
	replyChoices
	replyOutput
)

var replyNames = [...]string{"id", "model", "usage", "choices", "output"}

// describeCall reads a response or a generation. A generation's output is a
// list of messages, or of one whole reply of the Chat Completions or Responses API.
func describeCall(s *span.Span, d *spanData) {
	decode.Chat.Describe(s, d[dataModel].Str)
	readModelConfig(s, d)
	var reply [len(replyNames)]decode.Record
	decode.Fields(d[dataOutput].Get("0"), replyNames[:], reply[:])
	id, output := d[dataResponseID].Str, text(d[dataOutput])
	switch {
	case reply[replyChoices].IsArray():
		id, output = reply[replyID].Str, reply[replyChoices].Get("#.message").Raw
		if reason := reply[replyChoices].Get("0.finish_reason").Str; reason != "" {
			s.Attrs.Add("gen_ai.response.finish_reasons", span.Strings(reason))
		}
	case reply[replyOutput].IsArray():
		id, output = reply[replyID].Str, reply[replyOutput].Raw
	}
	if id != "FAKE_ID" && id != "__fake_id__" { // what the SDKs call a reply put together from a stream
		s.Attrs.AddStr("gen_ai.response.id", id)
	}
	s.Attrs.AddStr("gen_ai.response.model", reply[replyModel].Str)
	s.Attrs.AddStr("gen_ai.input.messages", text(d[dataInput]))
	s.Attrs.AddStr("gen_ai.output.messages", output)
	var usage span.Usage
	readUsage(&usage, reply[replyUsage], true)
	readUsage(&usage, d[dataUsage], true)
	s.Tokens = decode.CallTokens(&usage, s.ID)
}

var (
	configNames = [...]string{"temperature", "top_p", "frequency_penalty", "presence_penalty", "max_tokens", "provider", "model_impl"}
	configKeys  = [...]string{"gen_ai.request.temperature", "gen_ai.request.top_p", "gen_ai.request.frequency_penalty", "gen_ai.request.presence_penalty"}
)

func readModelConfig(s *span.Span, d *spanData) {
	const maxTokens, provider, adapter = len(configKeys), len(configKeys) + 1, len(configKeys) + 2
	var config [len(configNames)]decode.Record
	decode.Fields(d[dataModelConfig], configNames[:], config[:])
	name := "openai"
	if prefix, _, prefixed := strings.Cut(d[dataModel].Str, "/"); prefixed && config[adapter].Exists() {
		name = prefix // adapters such as LiteLLM name models "provider/model"
	}
	s.Attrs.AddStr("gen_ai.provider.name", cmp.Or(config[provider].Str, name))
	for i, key := range configKeys {
		if config[i].Type == gjson.Number {
			s.Attrs.Add(key, span.Double(config[i].Num))
		}
	}
	if n, ok := decode.Count(config[maxTokens]); ok {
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
	if readUsage(&tokens.Usage, usage, true); tokens.Reported != 0 {
		tokens.Role = role
	}
	return tokens
}
