package openaiagents

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// spanData is an item's span_data. Only the fields named here are read: any other may be content.
type spanData struct {
	Type, Name, Input, Output, Usage, Model, ModelConfig, ResponseID, Data, Turn, AgentName decode.Record
	Tools, Handoffs, OutputType, FromAgent, ToAgent, Triggered, Server, Result, MCPData     decode.Record
}

// read returns the span's type. Tasks and turns travel inside custom spans.
func (d *spanData) read(value decode.Record) string {
	decode.Fields(value, d)
	kind := strings.ToLower(d.Type.Str)
	if kind != "custom" {
		return kind
	}
	inner := strings.ToLower(decode.Field(d.Data, "sdk_span_type").Str)
	if inner != "task" && inner != "turn" {
		return kind
	}
	decode.Fields(d.Data, d)
	return inner
}

// describe fills s from its span_data, and returns what is left of the budget for nested values.
func describe(s *span.Span, value decode.Record, budget int) int {
	var d spanData
	kind := d.read(value)
	name := d.Name.Str
	s.Attrs.AddStr("openai_agents.span_type", kind)
	switch kind {
	case "task":
		decode.InvokeWorkflow.Describe(s, name)
		s.Tokens = sumTokens(d.Usage, span.RoleWrapper)
	case "agent":
		decode.InvokeAgent.Describe(s, name)
		s.Attrs.AddStr("openai_agents.output_type", d.OutputType.Str)
		addNames(s, "openai_agents.tools", d.Tools, &budget)
		addNames(s, "openai_agents.handoffs", d.Handoffs, &budget)
	case "turn":
		describeStep(s, kind, "")
		if turn, ok := decode.Count(d.Turn); ok {
			s.Attrs.Add("openai_agents.turn", span.Int(turn))
		}
		s.Attrs.AddStr("gen_ai.agent.name", d.AgentName.Str)
		s.Tokens = sumTokens(d.Usage, span.RoleTotal)
	case "response", "generation":
		describeCall(s, &d)
	case "function":
		decode.ExecuteTool.Describe(s, name)
		s.Attrs.AddStr("openai_agents.mcp_server", decode.Field(gjson.Parse(text(d.MCPData)), "server").Str)
		decode.Arguments.Of(text(d.Input)).AddTo(s)
		decode.Result.Of(text(d.Output)).AddTo(s)
	case "handoff":
		describeStep(s, kind, d.ToAgent.Str)
		s.Attrs.AddStr("openai_agents.from_agent", d.FromAgent.Str)
		s.Attrs.AddStr("openai_agents.to_agent", d.ToAgent.Str)
	case "guardrail":
		describeStep(s, kind, name)
		s.Attrs.Add("openai_agents.triggered", span.Bool(d.Triggered.Bool()))
	case "mcp_tools":
		s.Name, s.Kind, s.Type = "tools/list", span.KindClient, span.TypeMCP
		s.Attrs.AddStr("mcp.method.name", s.Name)
		s.Attrs.AddStr("openai_agents.mcp_server", d.Server.Str)
		addNames(s, "openai_agents.tools", d.Result, &budget)
	case "transcription", "speech":
		s.Name, s.Kind, s.Type = strings.TrimSpace(kind+" "+d.Model.Str), span.KindClient, span.TypeMedia
		s.Attrs.AddStr("gen_ai.request.model", d.Model.Str)
	case "custom":
		describeStep(s, cmp.Or(name, kind), "")
	default:
		describeStep(s, kind, name)
	}
	return budget
}

func describeStep(s *span.Span, kind, subject string) {
	s.Name, s.Kind, s.Type = kind, span.KindInternal, span.TypeStep
	if subject != "" {
		s.Name += " " + subject
	}
}

// addNames adds the strings of a list, if it has any.
func addNames(s *span.Span, key string, list decode.Record, budget *int) {
	var names span.Attrs
	list.ForEach(func(_, name decode.Record) bool {
		*budget--
		names.AddStr("", name.Str)
		return *budget >= 0
	})
	if len(names) > 0 {
		s.Attrs.Add(key, span.Array(names))
	}
}

// text returns a string as it is, and anything else as JSON.
func text(value decode.Record) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}
