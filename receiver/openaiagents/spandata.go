package openaiagents

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const (
	dataType = iota
	dataName
	dataInput
	dataOutput
	dataUsage
	dataModel
	dataModelConfig
	dataResponseID
	dataCustom
	dataSDKType
	dataTurn
	dataAgentName
	dataTools
	dataHandoffs
	dataOutputType
	dataFrom
	dataTo
	dataTriggered
	dataServer
	dataResult
	dataMCP
)

var dataNames = [...]string{
	"type", "name", "input", "output", "usage", "model", "model_config", "response_id", "data", "sdk_span_type", "turn", "agent_name",
	"tools", "handoffs", "output_type", "from_agent", "to_agent", "triggered", "server", "result", "mcp_data",
}

// spanData is an item's span_data. Only the fields named here are read: any other may be content.
type spanData [len(dataNames)]decode.Record

// read returns the span's type. Tasks and turns travel inside custom spans.
func (d *spanData) read(value decode.Record) string {
	decode.Fields(value, dataNames[:], d[:])
	kind := strings.ToLower(d[dataType].Str)
	if kind != "custom" {
		return kind
	}
	inner := strings.ToLower(decode.Field(d[dataCustom], dataNames[dataSDKType]).Str)
	if inner != "task" && inner != "turn" {
		return kind
	}
	decode.Fields(d[dataCustom], dataNames[:], d[:])
	return inner
}

// describe fills s from its span_data, and returns what is left of the budget for nested values.
func describe(s *span.Span, value decode.Record, budget int) int {
	var d spanData
	kind := d.read(value)
	name := d[dataName].Str
	s.Attrs.AddStr("openai_agents.span_type", kind)
	switch kind {
	case "task":
		decode.InvokeWorkflow.Describe(s, name)
		s.Tokens = sumTokens(d[dataUsage], span.RoleWrapper)
	case "agent":
		decode.InvokeAgent.Describe(s, name)
		s.Attrs.AddStr("openai_agents.output_type", d[dataOutputType].Str)
		addNames(s, "openai_agents.tools", d[dataTools], &budget)
		addNames(s, "openai_agents.handoffs", d[dataHandoffs], &budget)
	case "turn":
		describeStep(s, kind, "")
		if turn, ok := decode.Count(d[dataTurn]); ok {
			s.Attrs.Add("openai_agents.turn", span.Int(turn))
		}
		s.Attrs.AddStr("gen_ai.agent.name", d[dataAgentName].Str)
		s.Tokens = sumTokens(d[dataUsage], span.RoleTotal)
	case "response", "generation":
		describeCall(s, &d)
	case "function":
		decode.ExecuteTool.Describe(s, name)
		s.Attrs.AddStr("openai_agents.mcp_server", decode.Field(gjson.Parse(text(d[dataMCP])), "server").Str)
		s.Attrs.AddStr("gen_ai.tool.call.arguments", text(d[dataInput]))
		s.Attrs.AddStr("gen_ai.tool.call.result", text(d[dataOutput]))
	case "handoff":
		describeStep(s, kind, d[dataTo].Str)
		s.Attrs.AddStr("openai_agents.from_agent", d[dataFrom].Str)
		s.Attrs.AddStr("openai_agents.to_agent", d[dataTo].Str)
	case "guardrail":
		describeStep(s, kind, name)
		s.Attrs.Add("openai_agents.triggered", span.Bool(d[dataTriggered].Bool()))
	case "mcp_tools":
		s.Name, s.Kind, s.Type = "tools/list", span.KindClient, span.TypeMCP
		s.Attrs.AddStr("mcp.method.name", s.Name)
		s.Attrs.AddStr("openai_agents.mcp_server", d[dataServer].Str)
		addNames(s, "openai_agents.tools", d[dataResult], &budget)
	case "transcription", "speech":
		s.Name, s.Kind, s.Type = strings.TrimSpace(kind+" "+d[dataModel].Str), span.KindClient, span.TypeMedia
		s.Attrs.AddStr("gen_ai.request.model", d[dataModel].Str)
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
