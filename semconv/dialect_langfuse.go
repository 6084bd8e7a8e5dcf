package semconv

import (
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

var langfuse = dialect{
	name:   "langfuse",
	title:  "Langfuse",
	tested: "JavaScript 5.11.1, Python 5.4.0",
	notes: "The disjoint buckets in `langfuse.observation.usage_details` are added up. " +
		"The span's name is the agent's or tool's, and a `chain` at the top is a workflow.",
	topIsWorkflow: true,
	kindKey:       "langfuse.observation.type",
	shared: []rule{
		move(responseModel, "langfuse.observation.model.name"),
		move(conversationID, "langfuse.session.id"),
		move(userID, "langfuse.user.id"),
		move(promptName, "langfuse.observation.prompt.name"),
		move(promptVersion, "langfuse.observation.prompt.version"),
		rootMarker("langfuse.internal.is_app_root"),
		rootMarker("langfuse.internal.as_root"),
		harmless("langfuse.observation.level").failsOn("error"),
		harmless("langfuse.trace.name", "langfuse.environment", "langfuse.release", "langfuse.version",
			"langfuse.observation.completion_start_time"),
		anyShape("langfuse.trace.tags", "langfuse.observation.cost_details"),
		discard("langfuse.observation.usage_details"),
		input("langfuse.observation.input"),
		output("langfuse.observation.output"),
		errorText("langfuse.observation.status_message"),
		strip("langfuse.*"),
	},
	refine: refineLangfuse,
}

func refineLangfuse(r *reading) {
	r.doubtAgent()
	r.nameSubject(r.span.Name)
	if strings.HasPrefix(r.attr("langfuse.observation.status_message"), "(Interrupt(") {
		r.notePause()
	}
	r.readLangfuseUsage(gjson.Parse(r.attr("langfuse.observation.usage_details")))
	if !r.isModelCall() {
		return
	}
	if strings.Contains(r.text(responseModel), "embed") {
		r.become(opEmbeddings)
	}
	if strings.HasPrefix(r.span.Name, "OpenAI") {
		r.offerText(providerName, "openai")
	}
	r.readSettings(r.attr("langfuse.observation.model.parameters"))
	r.readHints(requestModel)
	r.offerText(requestModel, r.text(responseModel))
}

// readLangfuseUsage takes Langfuse's buckets, or else a provider's usage object, which Langfuse also accepts.
func (r *reading) readLangfuseUsage(usage gjson.Result) {
	if !usage.Get("input").Exists() && !usage.Get("output").Exists() {
		r.readUsage(usage)
		return
	}
	// A part can stand under several names, and cache writes by their lifetime too.
	var sums span.Usage
	var tiers int64
	usage.ForEach(func(key, value gjson.Result) bool {
		count := scalar(value)
		if !r.fit(inputTokens, &count) {
			return true
		}
		has := func(word string) bool { return strings.Contains(key.Str, word) }
		atLeast := func(c span.Counter, n int64) { sums.Set(c, max(sums.Get(c), n)) }
		switch n := count.Int(); {
		case has("total"):
			r.offer(totalTokens, count)
		case has("ephemeral") || has("_5m") || has("_1h"):
			tiers += n
			atLeast(span.CacheWrite, tiers)
		case has("cache_creation") || has("cache_write"):
			atLeast(span.CacheWrite, n)
		case has("cache"):
			atLeast(span.CacheRead, n)
		case has("reasoning") || has("thoughts"):
			atLeast(span.Reasoning, n)
		case has("input"):
			sums.Add(span.Input, n)
		case has("output"):
			sums.Add(span.Output, n)
		}
		return true
	})
	if sums.Has(span.Input) {
		sums.Add(span.Input, sums.Get(span.CacheRead))
		sums.Add(span.Input, sums.Get(span.CacheWrite))
	}
	if sums.Has(span.Output) {
		sums.Add(span.Output, sums.Get(span.Reasoning))
	}
	for c, n := range sums.All() {
		r.offer(field(c), span.Int(n))
	}
}
