package semconv

import (
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

var langfuse = dialect{
	name:   "langfuse",
	title:  "Langfuse",
	tested: "5.11.1",
	notes: "The disjoint buckets in `langfuse.observation.usage_details` are added up. " +
		"The span's name is the agent's or tool's, and a `chain` at the top is a workflow.",
	kindKey: "langfuse.observation.type",
	kinds: []kind{
		{"generation", opChat}, {"embedding", opEmbeddings}, {"agent", opAgent}, {"tool", opTool},
		{"retriever", opRetrieval}, {"chain", opStep},
	},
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
	if r.operation == stepOperation && r.isTop() {
		r.become(opWorkflow)
	}
	r.nameSubject(r.span.Name)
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
	r.offerText(requestModel, r.text(responseModel))
}

// readLangfuseUsage takes Langfuse's buckets, or else a provider's usage object, which Langfuse also accepts.
func (r *reading) readLangfuseUsage(usage gjson.Result) {
	if !usage.Get("input").Exists() && !usage.Get("output").Exists() {
		r.readUsage(usage)
		r.cacheLeftOut = usage.Get("input_tokens").Exists() && usage.Get("cache_read_input_tokens").Exists()
		return
	}
	var sums span.Usage
	usage.ForEach(func(key, value gjson.Result) bool {
		count := scalar(value)
		if !r.fit(inputTokens, &count) {
			return true
		}
		for _, c := range langfuseCounters(key.Str) {
			sums.Add(c, count.Int())
		}
		return true
	})
	for c, n := range sums.All() {
		r.offer(field(c), span.Int(n))
	}
}

// langfuseCounters returns the counters that a bucket is a part of.
func langfuseCounters(bucket string) []span.Counter {
	has := func(word string) bool { return strings.Contains(bucket, word) }
	switch {
	case has("cache_creation") || has("cache_write"):
		return []span.Counter{span.Input, span.CacheWrite}
	case has("cache"):
		return []span.Counter{span.Input, span.CacheRead}
	case has("reasoning"):
		return []span.Counter{span.Output, span.Reasoning}
	case has("input"):
		return []span.Counter{span.Input}
	case has("output"):
		return []span.Counter{span.Output}
	default:
		return nil
	}
}
