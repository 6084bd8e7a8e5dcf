package content

import "strings"

// BySpelling inverts a table of names and their other spellings. A name spells itself too.
func BySpelling(spellings map[string][]string) map[string]string {
	names := make(map[string]string)
	for name, others := range spellings {
		names[name] = name
		for _, other := range others {
			names[other] = name
		}
	}
	return names
}

// FinishSpellings lists the other names of each finish reason.
var FinishSpellings = map[string][]string{
	"stop":           {"end_turn", "stop_sequence", "complete", "completed", "eos"},
	"length":         {"max_tokens", "max_output_tokens", "model_length"},
	"tool_call":      {"tool_calls", "tool-calls", "tool_use", "tool_execution", "function_call"},
	"content_filter": {"content-filter", "content_filtered", "safety", "blocked", "guardrail_intervened"},
	"error":          {},
}

var finishes = BySpelling(FinishSpellings)

// FinishNamed returns the conventions' name for a finish reason, if they have one.
func FinishNamed(text string) string {
	if name, ok := finishes[strings.TrimPrefix(strings.ToLower(text), "finishreason.")]; ok {
		return name
	}
	return text
}
