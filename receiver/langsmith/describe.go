package langsmith

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/view"
)

// describe gives s the run's name, attributes and status. It reports false if there are too many attributes.
func (d *decoder) describe(s *span.Span, r *run) bool {
	var extra struct{ Metadata, ToolCallID, InvocationParams decode.Record }
	decode.Fields(gjson.Parse(r.extra), &extra)
	kind := strings.ToLower(r.runType)
	s.Name, s.Kind = cmp.Or(r.name, kind, "run"), span.KindInternal
	d.addMetadata(s, extra.Metadata)
	// A chain's outputs repeat the usage of the model in it, and an update need not say which of the two it is.
	if kind == "llm" || kind == "embedding" || kind == "" {
		if hasUsage := describeReply(s, gjson.Parse(r.outputs)); hasUsage && kind == "" {
			kind = "llm"
		}
		if s.Attrs.Get(metadataPrefix+"ls_model_name") == nil {
			s.Attrs.AddStr("gen_ai.request.model", extra.InvocationParams.Get("model").Str)
		}
	}
	s.Attrs.Add("langsmith.span.kind", span.Str(kind))
	s.Attrs.AddStr("langsmith.trace.session_name", r.project)
	s.Attrs.AddStr("langsmith.span.tags", joinTags(r.tags))
	s.Attrs.AddStr("gen_ai.tool.call.id", extra.ToolCallID.Str)
	s.Attrs.AddStr("gen_ai.prompt", r.inputs)
	s.Attrs.AddStr("gen_ai.completion", r.outputs)
	if r.failure != "" {
		s.Status, s.StatusMessage = span.StatusError, r.failure
	}
	return len(s.Attrs) <= d.options.MaxAttributes
}

const metadataPrefix = "langsmith.metadata."

func (d *decoder) addMetadata(s *span.Span, metadata decode.Record) {
	if !metadata.IsObject() {
		return
	}
	d.keys = d.keys[:0]
	metadata.ForEach(func(key, value decode.Record) bool {
		if value.Type != gjson.Null {
			start := len(d.keys)
			d.keys = append(append(d.keys, metadataPrefix...), key.Str...)
			s.Attrs.Add(view.String(d.keys[start:]), attributeValue(value))
		}
		return len(s.Attrs) <= d.options.MaxAttributes
	})
}

// attributeValue returns a scalar with its type, and anything else as JSON.
func attributeValue(value decode.Record) span.Value {
	switch {
	case value.IsBool():
		return span.Bool(value.Bool())
	case value.Type != gjson.Number:
		return span.Str(value.String())
	case float64(value.Int()) == value.Num:
		return span.Int(value.Int())
	}
	return span.Double(value.Num)
}

func joinTags(list string) string {
	var tags []string
	decode.Elements(gjson.Parse(list), func(tag decode.Record) { tags = append(tags, tag.Str) })
	return strings.Join(tags, ", ")
}

// describeReply reads a model's outputs: LangChain's generations, or a provider's response as a wrapper traces it.
func describeReply(s *span.Span, outputs decode.Record) (hasUsage bool) {
	var reply struct{ Generations, LLMOutput, UsageMetadata, Usage, Model decode.Record }
	var message struct{ UsageMetadata, ResponseMetadata decode.Record }
	var response struct{ ID, ModelName, FinishReason, StopReason decode.Record }
	decode.Fields(outputs, &reply)
	generation := reply.Generations.Get("0")
	if generation.IsArray() {
		generation = generation.Get("0")
	}
	decode.Fields(generation.Get("message.kwargs"), &message)
	decode.Fields(message.ResponseMetadata, &response)
	s.Attrs.AddStr("gen_ai.response.id", response.ID.Str)
	s.Attrs.AddStr("gen_ai.response.model", cmp.Or(response.ModelName.Str, reply.Model.Str))
	s.Attrs.AddStr("gen_ai.response.finish_reasons", cmp.Or(response.FinishReason.Str, response.StopReason.Str))

	usage := cmp.Or(
		s.Attrs.Str(metadataPrefix+"usage_metadata"), reply.UsageMetadata.Raw, message.UsageMetadata.Raw,
		decode.Field(reply.LLMOutput, "token_usage").Raw, reply.Usage.Raw,
	)
	s.Attrs.AddStr("langsmith.usage_metadata", usage)
	return usage != ""
}
