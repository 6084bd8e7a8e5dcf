package llmsdk

import (
	"cmp"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// decodeSnapshot reads snapshot() or serialize(). Positions count its spans.
func decodeSnapshot(snapshot *fields, options decode.Options, sink decode.Sink) {
	origin := snapshotOrigin(snapshot[fieldResource], options)
	b := batch{complete: true}
	var f fields
	position := 0
	snapshot[fieldSpans].ForEach(func(_, value decode.Record) bool {
		position++
		if f.read(value); f.isSpan() && !f[fieldEnd].Exists() && !f[fieldDuration].Exists() {
			sink.Reject(position, "the span has not ended; a later snapshot will bring it")
			b.running = true
			return true
		}
		b.read(position, &f, origin, options, sink)
		return true
	})
	log := readHookLog(snapshot[fieldEvents])
	b.running = b.running || log.openRuns > 0
	for _, r := range b.records {
		if r.Type == span.TypeLLM {
			log.completeCall(r)
		} else if r.Type == span.TypeTool && r.Attrs.Str(keyToolName) == lazyTool {
			log.nameLazyTool(r)
		}
	}
	b.send(sink)
}

func snapshotOrigin(resource decode.Record, options decode.Options) *span.Origin {
	origin := span.NewOrigin(options.ServiceOr(cmp.Or(decode.Field(resource, "serviceName").Str, formatName)), Scope)
	origin.Resource.AddStr("service.namespace", decode.Field(resource, "serviceNamespace").Str)
	origin.Resource.AddStr("service.instance.id", decode.Field(resource, "serviceInstanceId").Str)
	origin.Resource.AddStr("service.version", decode.Field(resource, "serviceVersion").Str)
	decode.Field(resource, "attributes").ForEach(func(name, value decode.Record) bool {
		if name.Str != "service.name" {
			origin.Resource.AddStr(name.Str, value.String()) // text, as in toOtlpTraces()
		}
		return len(origin.Resource) < options.MaxAttributes
	})
	return origin
}

// lazyTool is the tool through which an agent calls the tools it has searched for.
const lazyTool = "call_tool"

// hookLog has the few facts that are taken from a snapshot's events. The rest of them is content.
type hookLog struct {
	completions timeline[*completion]
	lazyCalls   timeline[string]
	openRuns    int
}

type completion struct {
	conversation string
	attrs        span.Attrs
}

func readHookLog(events decode.Record) *hookLog {
	log := &hookLog{}
	names := []string{"name", "time", "traceId", "ctx"}
	var values [4]decode.Record
	events.ForEach(func(_, event decode.Record) bool {
		decode.Fields(event, names, values[:])
		switch name, at, trace, ctx := values[0].Str, readTime(values[1]), values[2].Str, values[3]; name {
		case "onRunStart":
			log.openRuns++
		case "onRunComplete", "onRunError":
			log.openRuns = max(log.openRuns-1, 0) // its start may have left the log
		case "onCompletion":
			log.addCompletion(trace, at, ctx)
		case "onToolCallStart":
			if decode.Field(ctx, "toolName").Str == lazyTool {
				tool := decode.Field(decode.Field(ctx, "arguments"), "name").Str
				log.lazyCalls.add(keyOf(trace)^keyOf(decode.Field(ctx, "callId").Str), at, at, tool)
			}
		}
		return true
	})
	return log
}

// callKey tells apart the model calls of one trace, as far as their span and their event agree on anything.
func callKey(trace string, input, output int64) key {
	return keyOf(trace) ^ key(input)<<32 ^ key(output)
}

func (l *hookLog) addCompletion(trace string, at uint64, ctx decode.Record) {
	var outer [2]decode.Record
	var response [3]decode.Record
	var usage [5]decode.Record
	decode.Fields(ctx, []string{"response", "ctx"}, outer[:])
	decode.Fields(outer[0], []string{"usage", "id", "finishReason"}, response[:])
	decode.Fields(response[0], []string{"inputTokens", "outputTokens", "cachedTokens", "cacheWriteTokens", "reasoningTokens"}, usage[:])
	c := &completion{conversation: decode.Field(outer[1], "conversationId").Str}
	for counter := span.CacheRead; counter <= span.Reasoning; counter++ {
		// The SDK writes 0 where the provider reported nothing.
		if n, ok := decode.Count(usage[counter]); ok && n > 0 {
			c.attrs.Add(span.UsagePrefix+span.CounterNames[counter], span.Int(n))
		}
	}
	if id := response[1].Str; isName(id) && !strings.HasPrefix(id, "stream_") { // the SDK makes those up
		c.attrs.AddStr("gen_ai.response.id", id)
	}
	if reason := response[2].Str; isName(reason) {
		c.attrs.Add("gen_ai.response.finish_reasons", span.Strings(reason))
	}
	l.completions.add(callKey(trace, usage[span.Input].Int(), usage[span.Output].Int()), at, at, c)
}

// hookLag is how long before a span's own time its hook may have been logged.
const hookLag = 50 * tick

func (l *hookLog) completeCall(r *record) {
	k := callKey(r.TraceText, r.count(span.Input), r.count(span.Output))
	var last *completion
	for c := range l.completions.around(k, r.End, r.End-min(hookLag, r.End-r.Start+tick, r.End)) {
		last = c
	}
	if last == nil {
		return // the log keeps only the latest events
	}
	for _, attr := range last.attrs {
		r.Attrs.Set(attr.Key, attr.Value)
	}
	r.agent, r.standalone = cmp.Or(r.agent, keyOf(last.conversation)), last.conversation == ""
}

func (r *record) count(c span.Counter) int64 {
	if value := r.Attrs.Get(span.UsagePrefix + span.CounterNames[c]); value != nil && value.Kind == span.IntValue {
		return value.Int()
	}
	return 0
}

func (l *hookLog) nameLazyTool(r *record) {
	var name string
	for tool := range l.lazyCalls.around(keyOf(r.TraceText)^keyOf(r.Attrs.Str(keyCallID)), r.Start, r.Start-min(hookLag, r.Start)) {
		name = tool
	}
	if isName(name) {
		r.Attrs.Set(keyToolName, span.Str(name))
		r.Name, r.tool = "execute_tool "+name, toolKey(name)
	}
}

// isName keeps prose out: a lazy tool's name is whatever the model wrote.
func isName(text string) bool {
	const maxName = 128
	return text != "" && len(text) <= maxName && !strings.ContainsFunc(text, func(c rune) bool {
		alphanumeric := c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
		return !alphanumeric && !strings.ContainsRune("_-.:/", c)
	})
}
