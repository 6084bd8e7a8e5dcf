package semconv

import (
	"slices"
	"strings"

	"tracefixd/span"
	"tracefixd/span/view"
)

// nameSubject takes a span's name for that of its agent or tool, as frameworks with typed spans mean it.
func (r *reading) nameSubject(name string) {
	op := r.operation
	if op != nil && (op.subject == agentName || op.subject == toolName) && !strings.HasPrefix(name, op.name) && !r.repeatsContent(name) {
		r.offerText(op.subject, withoutTrimmings(name, op.subject))
	}
}

// trimmings are what tracers put after the name of an agent or tool: its kind, or the method that runs it.
var trimmings = map[field][]string{
	agentName: {"agent", "workflow", "__call__", "run", "arun", "forward", "aforward", "run_sync", "run_stream", "on_messages", "on_messages_stream"},
	toolName:  {"tool", "__call__", "acall"},
}

func withoutTrimmings(name string, subject field) string {
	dot := strings.LastIndexByte(name, '.')
	verb, bracketed, _ := strings.Cut(name, " [")
	switch {
	case strings.HasSuffix(bracketed, "]") && (verb == "agent_run" || verb == "invocation"): // Google ADK's
		return bracketed[:len(bracketed)-1]
	case dot <= 0:
		return name
	case slices.Contains(trimmings[subject], name[dot+1:]):
		return name[:dot]
	case subject == toolName && strings.EqualFold(name[:dot], "tool"), strings.HasSuffix(name[:dot], ".CompiledStateGraph"):
		return name[dot+1:]
	}
	return name
}

func (r *reading) writeName() {
	s, original := r.span, r.span.Name
	if verb, subject := r.conventionalName(); verb != "" {
		r.name = append(r.name[:0], verb...)
		if subject != "" {
			r.name = append(append(r.name, ' '), subject...)
		}
		s.Name = view.String(r.name)
	}
	switch {
	case s.Name == original:
		s.Name = original
	case !r.nameIsSubstitute && !r.config.Drop.Match(KeyOriginalName):
		s.Attrs.Set(KeyOriginalName, span.Str(original))
	}
}

// conventionalName returns an empty verb for a span that keeps its name.
func (r *reading) conventionalName() (verb, subject string) {
	op := r.operation
	switch {
	case r.span.Type == span.TypeStep:
		return "", ""
	case r.isMCP() && r.has(toolName):
		return r.text(mcpMethod), r.text(toolName)
	case r.isMCP():
		return r.text(mcpMethod), r.text(promptName)
	case op == nil:
		return "", ""
	case op.subject < firstWritten:
		return op.name, ""
	case op.subject == requestModel && !r.has(requestModel):
		return op.name, r.text(responseModel)
	case op.subject == toolName && !r.has(toolName) && !r.config.Drop.Match(KeyToolName):
		return "", "" // its own name says more than the bare operation
	case op.subject == agentName && !r.has(agentName) && !r.config.Drop.Match(KeyAgentName) && strings.HasPrefix(r.span.Name, op.name+" "):
		return "", ""
	default:
		return op.name, r.text(op.subject)
	}
}
