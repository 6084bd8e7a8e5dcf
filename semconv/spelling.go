package semconv

import (
	"strings"

	"tracefixd/span"
)

const (
	providerAnthropic = "anthropic"
	providerBedrock   = "aws.bedrock"
)

// providerSpellings lists each provider's other names. Those under "" are frameworks, not providers.
var providerSpellings = map[string][]string{
	"openai":             {"open_ai"},
	providerAnthropic:    {},
	providerBedrock:      {"aws", "bedrock", "amazon-bedrock", "amazon_bedrock", "aws_bedrock", "bedrock_converse"},
	"azure.ai.inference": {"az.ai.inference", "azure_ai"},
	"azure.ai.openai":    {"az.ai.openai", "azure", "azure-openai", "azure_openai", "azureopenai"},
	"gcp.gemini":         {"gemini", "googleai", "google.generative-ai", "google_genai", "google-gla"},
	"gcp.vertex_ai":      {"vertex_ai", "vertexai", "vertex", "google.vertex", "google_vertexai", "google-vertex"},
	"gcp.gen_ai":         {"google"},
	"cohere":             {},
	"deepseek":           {},
	"groq":               {},
	"ibm.watsonx.ai":     {"watsonx"},
	"mistral":            {"mistral_ai", "mistralai"},
	"perplexity":         {},
	"x_ai":               {"xai"},
	"moonshot_ai":        {"moonshot", "moonshotai"},
	"ollama":             {},
	"":                   {"langchain", "strands-agents", "gcp.vertex.agent", "crewai"},
}

var finishSpellings = map[string][]string{
	"stop":           {"end_turn", "stop_sequence", "complete", "completed", "eos"},
	"length":         {"max_tokens", "max_output_tokens", "model_length"},
	"tool_call":      {"tool_calls", "tool-calls", "tool_use", "function_call"},
	"content_filter": {"content-filter", "content_filtered", "safety", "blocked", "guardrail_intervened"},
	"error":          {},
}

var providers, finishes = bySpelling(providerSpellings), bySpelling(finishSpellings)

func bySpelling(spellings map[string][]string) map[string]string {
	names := make(map[string]string)
	for name, others := range spellings {
		names[name] = name
		for _, other := range others {
			names[other] = name
		}
	}
	return names
}

// providerNamed also reads "<provider>.<api>", as the Vercel AI SDK writes it.
func providerNamed(text string) string {
	if name, ok := providers[text]; ok {
		return name
	}
	for rest := strings.ToLower(text); rest != ""; rest = rest[:max(0, strings.LastIndexByte(rest, '.'))] {
		if name, ok := providers[rest]; ok {
			return name
		}
	}
	for _, api := range [...]string{".chat", ".responses", ".messages", ".completion", ".embedding"} {
		text = strings.TrimSuffix(text, api)
	}
	return text
}

func (r *reading) normaliseProvider() {
	if !r.has(providerName) {
		return
	}
	if name := providerNamed(r.text(providerName)); name != "" {
		r.set(providerName, span.Str(name))
	} else {
		r.unset(providerName)
	}
}

func finishNamed(text string) string {
	if name, ok := finishes[strings.TrimPrefix(strings.ToLower(text), "finishreason.")]; ok {
		return name
	}
	return text
}

func (r *reading) normaliseFinishReasons() {
	if r.has(finishReasons) {
		reasons := r.values[finishReasons].Items
		for i := range reasons {
			reasons[i].Str = finishNamed(reasons[i].Str)
		}
	}
}
