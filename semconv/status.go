package semconv

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// A span's status can be wrong either way: OK for a tool that has failed, or an error for a run that only pauses.

// failedResult matches what CrewAI, MCP's servers and OpenAI Agents tell the model when a tool has raised, also as the first text of an object.
var failedResult = regexp.MustCompile(`^(?:\W|result|type|(?:input_)?text)*(?:Error executing tool|An error occurred while running the tool)`)

// hasFailedResult reports whether a tool's result is such a message, or one of LangChain's that says it has failed.
func (r *reading) hasFailedResult() bool {
	for i, by := range r.rules {
		if by.slot != content.ToolResult && by.slot != content.Output {
			continue
		}
		result := r.span.Attrs[i].Str
		if strings.Contains(head(result), "rror") && failedResult.MatchString(head(result)) || isFailedToolMessage(result) {
			return true
		}
	}
	return false
}

// isFailedToolMessage looks in each of the wrappings that tracers give the message.
func isFailedToolMessage(json string) bool {
	if !strings.Contains(json, `"error"`) {
		return false
	}
	for _, message := range gjson.GetMany(json, "@this", "data", "kwargs", "output", "output.kwargs") {
		if message.Get("status").Str == "error" && message.Get("tool_call_id").Exists() {
			return true
		}
	}
	return false
}

var (
	// controlFlow matches the exceptions by which LangGraph and Pydantic AI hand a run over, or pause it.
	controlFlow = regexp.MustCompile(
		`^(langgraph\.errors\.|pydantic_ai\.exceptions\.)?(ParentCommand|GraphInterrupt|NodeInterrupt|GraphBubbleUp|ApprovalRequired|CallDeferred)$`)
	startsAsError = regexp.MustCompile(`^[\w.]*(Error|Exception)\b`)
)

// isErrorClass is false for a generic one, in which LangSmith wraps any exception.
func isErrorClass(class string) bool {
	return startsAsError.MatchString(class) && !content.IsGeneric(class)
}

// clearControlFlow takes the failure from a span that such an exception has ended.
func (r *reading) clearControlFlow() {
	s := r.span
	if !r.rewrites() || !controlFlow.MatchString(r.errorClass) || startsAsError.MatchString(s.StatusMessage) {
		return
	}
	last := lastException(s)
	if last != nil && isErrorClass(last.Attrs.Str(keyExceptionType)) {
		return
	}
	if s.Repairs&span.RepairHiddenFailure == 0 {
		s.Repairs |= span.RepairControlFlow
	}
	s.Repairs &^= span.RepairHiddenFailure
	s.Status, s.StatusMessage, r.failed = span.StatusUnset, "", false
	r.unset(errorType)
	if strings.HasSuffix(r.errorClass, "Interrupt") || strings.HasSuffix(r.errorClass, "ApprovalRequired") {
		r.notePause()
	}
}

// notePause makes no call of a tool that stops to ask for approval. It runs anew if that is given.
func (r *reading) notePause() {
	if r.is(opTool) {
		r.become(opOther)
		r.unset(operationName)
		r.span.Type = span.TypeOther
	}
}
