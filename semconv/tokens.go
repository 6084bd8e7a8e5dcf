package semconv

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
)

// moveTokens moves the counts to the span's Tokens, and says what they are to its trace.
func (r *reading) moveTokens() {
	s, tokens := r.span, &r.span.Tokens
	if r.is(opEmbeddings) && r.has(totalTokens) {
		r.offer(inputTokens, r.values[totalTokens])
	}
	var read span.Usage
	for rest := r.found & (1<<totalTokens - 1); rest != 0; rest &= rest - 1 {
		f := field(bits.TrailingZeros64(rest))
		n := r.count(f)
		if n > 0 || f < textInput || r.isSecondPass() { // providers fill unused modalities with 0
			read.Set(span.Counter(f), n)
		}
	}
	if read.Reported != 0 {
		if !r.isSecondPass() {
			r.includeParts(&read)
		}
		for c, n := range read.All() {
			if !tokens.Has(c) {
				tokens.Set(c, n)
			}
		}
	}
	if len(r.config.Drop) > 0 {
		for c := range tokens.AllTokens() {
			if r.config.Drop.Match(fields[c].key) {
				tokens.Unset(c)
			}
		}
	}
	if tokens.Role == span.RoleUnknown {
		tokens.Role = r.role()
	}
	if tokens.Reported == 0 {
		return
	}
	tokens.Source = uint32(xxhash.Sum64String(s.Origin.Scope)*31 + xxhash.Sum64String(s.Name))
	if r.has(responseID) {
		tokens.Response = max(1, uint32(xxhash.Sum64String(r.text(responseID))))
	}
}

// includeParts makes the input include the cache, and the output reasoning, once each.
func (r *reading) includeParts(u *span.Usage) {
	var parts span.Usage // adds without overflow
	parts.Add(span.Input, u.Get(span.CacheRead))
	parts.Add(span.Input, u.Get(span.CacheWrite))
	cache, reasoning := parts.Get(span.Input), u.Get(span.Reasoning)
	input, output := u.Get(span.Input), u.Get(span.Output)

	// What the producer's own total has beyond input and output shows what those lack, or have twice.
	var beyond int64
	if r.count(totalTokens) > 0 && u.Has(span.Input) && u.Has(span.Output) && input < 1<<62 && output < 1<<62 {
		beyond = r.count(totalTokens) - input - output
	}
	lacks := func(part int64) bool { return beyond == part || beyond == cache+reasoning }
	hasTwice := func(part, whole int64) bool {
		return part <= whole/2 && (beyond == -part || beyond == -cache-reasoning)
	}

	switch {
	case cache == 0 || !u.Has(span.Input):
	case hasTwice(cache, input):
		u.Set(span.Input, input-cache)
	case cache > input || lacks(cache) || (reasoning == 0 || beyond != reasoning) && r.leavesCacheOut():
		u.Add(span.Input, cache)
	}
	switch {
	case reasoning == 0 || !u.Has(span.Output):
	case hasTwice(reasoning, output) && beyond != -cache:
		u.Set(span.Output, output-reasoning)
	case reasoning > output || lacks(reasoning) && beyond != cache || r.leavesThoughtsOut():
		u.Add(span.Output, reasoning)
	}

	// The rest has no count of its own. Claude's output includes its thinking, so there it is the cache.
	rest := r.count(totalTokens) - u.Get(span.Input) - u.Get(span.Output)
	switch {
	case beyond <= 0 || rest <= 0:
	case rest == u.Get(span.CacheWrite) || rest == u.Get(span.CacheRead) || r.isClaude():
		u.Add(span.Input, rest)
	default:
		u.Add(span.Output, rest)
	}
}

// copiesClaudeUsage lists the scopes that pass on the input count of Anthropic's API under the conventions' keys.
// One that has been mended has the first version that adds the cache.
var copiesClaudeUsage = map[string][]int{
	"openlit.instrumentation.anthropic":                      nil,
	"openlit.instrumentation.bedrock":                        nil,
	"openinference.instrumentation.agno":                     nil,
	"opentelemetry.instrumentation.botocore.bedrock-runtime": nil,
	"org.springframework.boot":                               nil,
	"agent_framework":                                        {1, 24},
	"openinference.instrumentation.claude_agent_sdk":         {0, 1, 13},
}

// isOlder takes a missing version for an old one.
func isOlder(version string, than []int) bool {
	var numbers []int
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part) // a prerelease's part counts as 0
		numbers = append(numbers, n)
	}
	return slices.Compare(numbers, than) < 0
}

// leavesCacheOut reports whether the producer is one whose input count excludes the cache.
func (r *reading) leavesCacheOut() bool {
	if r.cacheLeftOut {
		return true
	}
	scope := r.span.Origin.Scope
	if mendedIn, isListed := copiesClaudeUsage[scope]; isListed {
		return r.isClaude() && (mendedIn == nil || isOlder(r.span.Origin.ScopeVersion, mendedIn))
	}
	// OpenLLMetry for Python has Anthropic's spelling, but has added the cache.
	isUnknown := r.dialect == idGenAI && !strings.HasPrefix(scope, "opentelemetry.instrumentation.")
	isCopied := r.signs&(signAnthropicUsage|signOpenAIUsage) == signAnthropicUsage
	return isUnknown && isCopied && (r.isClaude() || !r.namesOtherVendor())
}

// leavesThoughtsOut reports whether the producer passes on the output count of Gemini's API, with no total to show it.
func (r *reading) leavesThoughtsOut() bool {
	return r.span.Origin.Scope == "openlit.instrumentation.google_ai_studio" && !r.has(totalTokens)
}

// openAIFormat lists the providers that answer in OpenAI's format, also for Claude.
var openAIFormat = []string{"openai", "azure.ai.openai", "openrouter", "litellm"}

// isClaude reports whether the usage comes from Anthropic's API, also in a cloud, or from Bedrock's, which counts alike.
func (r *reading) isClaude() bool {
	provider := providerNamed(r.text(providerName))
	return provider == providerAnthropic || provider == providerBedrock ||
		strings.Contains(r.model(), "claude") && !slices.Contains(openAIFormat, provider)
}

func (r *reading) namesOtherVendor() bool {
	provider, model := r.text(providerName), r.model()
	isOfModel := func(family string) bool { return strings.Contains(model, family) }
	return providers[provider] != "" || slices.Contains(openAIFormat, provider) ||
		slices.ContainsFunc([]string{"gpt", "gemini", "grok", "deepseek", "mistral", "llama", "qwen"}, isOfModel) ||
		len(model) > 1 && model[0] == 'o' && unicode.IsDigit(rune(model[1]))
}

func (r *reading) model() string {
	return strings.ToLower(cmp.Or(r.text(responseModel), r.text(requestModel), r.text(someModel)))
}

func (r *reading) role() span.Role {
	switch {
	case r.isSecondPass():
		return span.RoleFinal
	case r.span.Tentative:
		return span.RoleWrapper
	case r.isModelCall() || r.operation == nil && r.span.Type == span.TypeLLM:
		return span.RoleCall
	case r.span.Type == span.TypeStep:
		return span.RoleCopy
	default:
		return span.RoleWrapper
	}
}
