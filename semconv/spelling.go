package semconv

import (
	"strings"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

const (
	providerAnthropic = "anthropic"
	providerBedrock   = "aws.bedrock"
)

// providerSpellings lists each provider's other names. Those under "" are frameworks and placeholders.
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
	"":                   {"langchain", "strands-agents", "gcp.vertex.agent", "crewai", "spring_ai", "langgraph", "agno", "unknown"},
}

var providers = content.BySpelling(providerSpellings)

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

func (r *reading) normaliseFinishReasons() {
	if r.has(finishReasons) {
		reasons := r.values[finishReasons].Items
		for i := range reasons {
			reasons[i].Str = content.FinishNamed(reasons[i].Str)
		}
	}
}
