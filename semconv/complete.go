package semconv

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/semconv/price"
	"tracefixd/span"
	"tracefixd/span/view"

	"github.com/cespare/xxhash/v2"
)

// Complete sets what depends on the attributes of a mapped span as they will be sent: its cost, its ToolHash, and the
// context that it hands down. Call it once: for a part, when that is mended. inherit lists more keys of the context.
// Afterwards s may point into scratch, until its next use.
func (m *Mapper) Complete(s *span.Span, inherit []string, scratch *Scratch) {
	var call price.Call
	var tool string
	context, blank := scratch.context[:0], -1
	s.NamesAgent, s.CallsTool = false, s.Type == span.TypeTool
	s.Tokens.WrapsClient = wrapsClient(s)
	s.Tokens.IsEarly = s.Tokens.WrapsClient && endsEarly(s)
	for i := range s.Attrs {
		a, isContext := &s.Attrs[i], false
		switch a.Key {
		case KeyProviderName:
			call.Provider = a.Str
		case KeyRequestModel:
			call.RequestModel = a.Str
		case KeyResponseModel:
			call.ResponseModel = a.Str
		case KeyToolName:
			tool = a.Str
		case "openai.request.service_tier":
			call.Service = cmp.Or(call.Service, a.Str)
		case "openai.response.service_tier":
			call.Service = a.Str
		case "mcp.method.name":
			s.CallsTool = s.CallsTool || s.Type == span.TypeMCP && a.Str == "tools/call"
		case span.KeyConversation, keySessionID, "user.id":
			isContext = true
		case KeyAgentName:
			s.NamesAgent = true
			if s.Type == span.TypeAgent || s.Tentative && s.Otherwise == span.TypeAgent {
				context = a.AppendContext(context)
			}
			continue
		}
		switch {
		case !isContext && !slices.Contains(inherit, a.Key):
		case !isBlank(&a.Value):
			context = a.AppendContext(context)
		case s.Inherits:
			blank = i
		}
	}
	if blank >= 0 { // it makes way for a value from above
		s.Attrs = slices.Delete(s.Attrs, blank, blank+1)
		m.Complete(s, inherit, scratch)
		return
	}
	scratch.context, s.Context = context, span.Context(view.String(context))
	if s.CallsTool {
		s.Tool = tool
	}
	if IsMetered(s) {
		s.Tokens.Scope = ScopeOf(s)
		s.Tokens.Family = familyOf(cmp.Or(call.RequestModel, call.ResponseModel))
	}
	if s.ToolHash != 0 && s.CallsTool {
		addToolToHash(s, tool)
	} else {
		s.ToolHash = 0
	}
	if s.Inherits {
		m.price(s, &call)
	}
}

// ScopeOf returns the value for Tokens.Scope.
func ScopeOf(s *span.Span) uint32 { return uint32(xxhash.Sum64String(s.Origin.Scope)) | 1 }

// IsMetered reports whether a mapped span may be a GenAI operation, or has tokens.
func IsMetered(s *span.Span) bool {
	isPlain := s.Type == span.TypeOther && s.Dialect == NoDialect
	return s.Tokens.Reported != 0 || !isPlain && s.Type != span.TypeHTTP && s.Type != span.TypeStep
}

// families are words in the names of models. A span.Family is a position here, from 1, so add only at the end.
var families = [...]string{"gpt", "claude", "gemini", "grok", "deepseek", "qwen", "llama", "mistral"}

func familyOf(model string) span.Family {
	name := strings.ToLower(model[strings.LastIndexByte(model, '/')+1:])
	return span.Family(1 + slices.IndexFunc(families[:], func(word string) bool { return strings.Contains(name, word) }))
}
