package llmsdk

import (
	"cmp"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// decodeSnapshot reads snapshot() or serialize(). Positions count its spans.
func decodeSnapshot(snapshot *fields, options decode.Options, sink decode.Sink) {
	origin := snapshotOrigin(snapshot.Resource, options)
	log := readHookLog(snapshot.Events)
	b := batch{sink: sink, complete: true, log: log, running: log.openRuns > 0}
	var f fields
	position := 0
	decode.Elements(snapshot.Spans, func(value decode.Record) {
		position++
		f.read(value)
		if f.isSpan() && !f.EndTime.Exists() && !f.DurationMs.Exists() {
			sink.Reject(position, "the span has not ended; a later snapshot will bring it")
			b.running = true
			return
		}
		b.read(position, &f, origin, options)
	})
	b.send()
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
	decode.Elements(events, func(value decode.Record) {
		var event struct{ Name, Time, TraceID, Ctx decode.Record }
		decode.Fields(value, &event)
		at, trace, ctx := readTime(event.Time), event.TraceID.Str, event.Ctx
		switch event.Name.Str {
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
	})
	return log
}

// callKey tells apart the model calls of one trace, as far as their span and their event agree on anything.
func callKey(trace string, input, output int64) key {
	return keyOf(trace) ^ key(input)<<32 ^ key(output)
}

func (l *hookLog) addCompletion(trace string, at uint64, ctx decode.Record) {
	var outer struct{ Response, Ctx decode.Record }
	var response struct{ Usage, ID, FinishReason decode.Record }
	var u struct{ InputTokens, OutputTokens, CachedTokens, CacheWriteTokens, ReasoningTokens decode.Record }
	decode.Fields(ctx, &outer)
	decode.Fields(outer.Response, &response)
	decode.Fields(response.Usage, &u)
	usage := decode.ReadUsage(u.InputTokens, u.OutputTokens, u.CachedTokens, u.CacheWriteTokens, u.ReasoningTokens)
	c := &completion{conversation: decode.Field(outer.Ctx, "conversationId").Str}
	for counter, n := range usage.All() {
		// The SDK writes 0 where the provider reported nothing.
		if counter > span.Output && n > 0 {
			c.attrs.Add(span.UsagePrefix+span.CounterNames[counter], span.Int(n))
		}
	}
	if id := response.ID.Str; isName(id) && !strings.HasPrefix(id, "stream_") { // the SDK makes those up
		c.attrs.AddStr("gen_ai.response.id", id)
	}
	if reason := response.FinishReason.Str; isName(reason) {
		c.attrs.Add("gen_ai.response.finish_reasons", span.Strings(reason))
	}
	l.completions.add(callKey(trace, usage.Get(span.Input), usage.Get(span.Output)), at, at, c)
}

// hookLag is how long before a span's own time its hook may have been logged.
const hookLag = 50 * tick

// complete gives r what only the log knows of it.
func (l *hookLog) complete(r *record) {
	if r.Type == span.TypeLLM {
		l.completeCall(r)
	} else if r.Type == span.TypeTool && r.Attrs.Str(keyToolName) == lazyTool {
		l.nameLazyTool(r)
	}
}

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
	call := keyOf(r.TraceText) ^ keyOf(r.Attrs.Str(keyCallID))
	for tool := range l.lazyCalls.around(call, r.Start, r.Start-min(hookLag, r.Start)) {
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
