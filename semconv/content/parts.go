package content

import (
	"cmp"
	"strings"

	"tracefixd/span"
)

const (
	partText         = "text"
	partReasoning    = "reasoning"
	partToolCall     = "tool_call"
	partToolResponse = "tool_call_response"
	partMedia        = "media" // becomes blob, uri or file
	partOwn          = "own"   // the conventions' own, with no other spelling
)

var partTypes = BySpelling(map[string][]string{
	partText:         {"input_text", "output_text", "summary_text", "refusal"},
	partReasoning:    {"thinking", "redacted_thinking"},
	partToolCall:     {"tool-call", "tool_use", "function_call", "function"},
	partToolResponse: {"tool-result", "tool_result", "function_call_output"},
	partOwn:          {"server_tool_call", "server_tool_call_response", "compaction", "transcription"},
	partMedia: {
		"image", "image_url", "input_image", "audio", "input_audio", "video", "document", "file", "input_file", "blob", "uri",
	},
})

// partMarks are members that only a part, or a list of calls, is likely to have.
var partMarks = []string{"type", "text", "toolUse", "toolResult"}

// Gemini, Genkit, Bedrock and OpenInference name a part's type by the member that holds it.
var (
	callMembers     = []string{"tool_call", "function_call", "functionCall", "toolRequest", "toolUse"}
	responseMembers = []string{"function_response", "functionResponse", "toolResponse", "toolResult"}
	mediaMembers    = []string{"inline_data", "inlineData", "file_data", "fileData", "media"}
)

// appendParts appends the conventions' form of a text, a part or a list of them.
func appendParts(parts span.Attrs, v span.Value) span.Attrs {
	for _, item := range elements(v) {
		if part := readPart(item.Value); !isNothing(part) {
			parts.Add("", part)
		}
	}
	return parts
}

func readPart(v span.Value) span.Value {
	if isNothing(v) {
		return v
	}
	if call := member(v, callMembers...); !isNothing(call) {
		return toolCall(call)
	}
	v = unwrapped(v, "message_content")
	switch name := memberText(v, "type"); partTypes[name] {
	case partText:
		return textPart(partText, memberText(v, "content", "text", "refusal"))
	case partReasoning:
		return textPart(partReasoning, reasoningIn(v))
	case partToolCall:
		return toolCall(v)
	case partToolResponse:
		return readToolResponse(v)
	case partMedia:
		return mediaPart(name, v)
	case partOwn:
		return v
	default:
		return readUntypedPart(v)
	}
}

func readUntypedPart(v span.Value) span.Value {
	if response := member(v, responseMembers...); !isNothing(response) {
		return readToolResponse(response)
	}
	if media := member(v, mediaMembers...); !isNothing(media) {
		return mediaPart("", media)
	}
	thought := member(v, "thought")
	switch text := member(v, "text"); {
	case text.Kind == span.StringValue && thought.Bool():
		return textPart(partReasoning, text.Str)
	case text.Kind == span.StringValue:
		return textPart(partText, text.Str)
	case memberText(v, "reasoning") != "":
		return textPart(partReasoning, memberText(v, "reasoning"))
	case member(v, "type").Kind == span.StringValue:
		return v // a provider's own type, which the conventions allow
	default:
		return textPart(partText, Spelled(v))
	}
}

// unwrapped returns the named member of v if there is one, and else v.
func unwrapped(v span.Value, names ...string) span.Value {
	if inner := member(v, names...); inner.Kind == span.MapValue {
		return inner
	}
	return v
}

func textPart(partType, text string) span.Value {
	if text == "" {
		return span.Value{}
	}
	return object(textEntry("type", partType), textEntry("content", text))
}

func reasoningIn(v span.Value) string {
	if text := memberText(v, "content", "text", "thinking", "reasoning"); text != "" {
		return text
	}
	var summaries []string
	for _, summary := range elements(member(v, "summary")) {
		summaries = append(summaries, memberText(summary.Value, "text"))
	}
	return strings.Join(summaries, "\n")
}

var callIDMembers = []string{"call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "ref", "id"}

func toolCall(v span.Value) span.Value {
	v = unwrapped(v, "tool_call")
	function := unwrapped(v, "function")
	return object(
		textEntry("type", partToolCall),
		textEntry("id", memberText(v, callIDMembers...)),
		textEntry("name", cmp.Or(memberText(function, "name", "toolName"), "unknown")),
		span.Attr{Key: "arguments", Value: parsed(member(function, "arguments", "args", "input"))},
	)
}

func readToolResponse(v span.Value) span.Value {
	response := member(v, "response", "result", "output", "content")
	if len(response.Items) == 2 && has(response, "value") && memberText(response, "type") != "" {
		response = member(response, "value") // the Vercel AI SDK's {type, value}
	}
	return toolResponse(memberText(v, callIDMembers...), response)
}

func toolResponse(id string, response span.Value) span.Value {
	part := object(textEntry("type", partToolResponse), textEntry("id", id))
	if isNothing(response) {
		response = span.Str("") // the schema requires one
	}
	part.Items.Add("response", response)
	return part
}

// toolValue takes a tool's arguments or result out of what frameworks wrap them in.
func toolValue(v span.Value) span.Value {
	if len(v.Items) == 1 && has(member(v, "output"), "lc") {
		v = v.Items[0].Value
	}
	args, kwargs := member(v, "args"), member(v, "kwargs")
	switch {
	case len(v.Items) == 2 && args.Kind == span.ArrayValue && len(args.Items) == 0 && kwargs.Kind == span.MapValue:
		return kwargs
	case has(v, "lc") && has(kwargs, "content"):
		return parsed(member(kwargs, "content"))
	default:
		return v
	}
}

// mediaPart reads an image, a sound or a file, given by its data, its address or its id.
func mediaPart(typeName string, v span.Value) span.Value {
	holders := []string{"source", "image_url", "image", "input_audio", "file"}
	source := unwrapped(unwrapped(v, holders...), holders...)
	mime := memberText(source, "mime_type", "mimeType", "media_type", "mediaType", "contentType")
	address := memberText(source, "uri", "url", "file_uri", "fileUri", "image_url")
	data := member(source, "content", "data", "file_data", "image")
	if isNothing(data) {
		data = span.Str(address)
	}
	body := span.Attr{Key: "content", Value: data}
	partType := "blob"
	header, payload, _ := strings.Cut(data.Str, ",")
	_, isURL := SplitURL(data.Str)
	switch id := memberText(source, "file_id"); {
	case data.Kind == span.StringValue && strings.HasPrefix(header, "data:"):
		mime, _, _ = strings.Cut(strings.TrimPrefix(header, "data:"), ";")
		body.Str = payload
	case address != "" || isURL:
		partType, body.Key = "uri", "uri"
	case id != "":
		partType, body = "file", textEntry("file_id", id)
	case data.Kind != span.BytesValue:
		body = textEntry("content", Spelled(data))
	}
	medium := cmp.Or(memberText(v, "modality"), modality(typeName+" "+mime))
	part := object(textEntry("type", partType), textEntry("modality", medium), textEntry("mime_type", mime))
	part.Items = append(part.Items, body)
	return part
}

func modality(hint string) string {
	for _, name := range [...]string{"image", "audio", "video"} {
		if strings.Contains(hint, name) {
			return name
		}
	}
	return "document"
}

// appendTools appends the conventions' form of a tool definition, a tool's name, or a list of them.
func appendTools(tools span.Attrs, v span.Value) span.Attrs {
	for _, item := range elements(parsed(v)) {
		tool := parsed(item.Value)
		if schema := member(member(tool, "tool"), "json_schema"); !isNothing(schema) {
			tool = parsed(schema)
		}
		if group := member(tool, "function_declarations", "functionDeclarations"); group.Kind == span.ArrayValue {
			tools = appendTools(tools, group)
			continue
		}
		toolType := cmp.Or(memberText(tool, "type"), "function")
		tool = unwrapped(tool, "function")
		name := cmp.Or(memberText(tool, "name", "type"), tool.Str)
		if name == "" {
			continue
		}
		parameters := parsed(member(tool, "parameters", "input_schema", "inputSchema", "parameters_json_schema"))
		if parameters.Kind != span.MapValue {
			parameters = span.Value{}
		}
		tools.Add("", object(textEntry("type", toolType), textEntry("name", name),
			textEntry("description", memberText(tool, "description")), span.Attr{Key: "parameters", Value: parameters}))
	}
	return tools
}
