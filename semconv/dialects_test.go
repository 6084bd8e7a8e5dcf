package semconv

import (
	"fmt"
	"strings"
	"testing"

	"tracefixd/span"
)

func TestTypes(t *testing.T) {
	const get = `"http.request.method":"GET","url.full":"https://shop.test/a"`
	checkExamples(t, plain, []example{
		{"outgoing call", newSpan("http", "GET", `{`+get+`}`, client), wants("type=http", "dialect=none", "name=GET", "!tracefix.dialect")},
		{"incoming request", newSpan("http", "GET /a", `{`+get+`}`, server), wants("type=other", "!tracefix.")},
		{"middleware", newSpan("express", "router", `{`+get+`,"http.route":"/a"}`), wants("type=other")},
		{"database call", newSpan("pg", "SELECT", `{"server.address":"db"}`, client), wants("type=other")},
		{"call with baggage", newSpan("http", "GET", `{`+get+`,"gen_ai.conversation.id":"c","session.id":"s"}`, client), wants("type=http", "dialect=none", `gen_ai.conversation.id="c"`)},
		{"model call over HTTP", newSpan("x", "POST", `{`+get+`,"gen_ai.operation.name":"chat","gen_ai.request.model":"m"}`, client), wants("type=llm", "name=chat m")},
		{"tracer that is merely called ai", newSpan("ai", "warm up", `{}`), wants("type=other", "dialect=none")},
		{"custom operation", newSpan("x", "moderate", `{"gen_ai.operation.name":"moderate"}`), wants("type=other", "name=moderate", `tracefix.type="other"`)},
		{"framework entry point", newSpan("x", "invoke_graph g", `{"gen_ai.operation.name":"invoke_graph"}`), wants("type=agent", "name=invoke_graph g")},
		{"retrieval", newSpan("x", "retrieval docs", `{"gen_ai.operation.name":"retrieval"}`, client), wants("name=retrieval", "kind=internal")},
		{"type from a decoder", newSpan("funkai", "each", `{"funkai.step.type":"each"}`, func(s *span.Span) { s.Type = span.TypeStep }), wants("type=step", "name=each", "dialect=gen_ai", `funkai.step.type="each"`)},
		{"handled exception", newSpan("x", "t", `{"gen_ai.operation.name":"execute_tool"}`, event("exception", `{"exception.type":"E"}`)), wants("status=unset", "name=t", "!error.type")},
	})
}

func TestTypesByEvidence(t *testing.T) {
	const usage = `"gen_ai.request.model":"m","gen_ai.usage.input_tokens":5,"gen_ai.usage.output_tokens":2`
	const get = `"http.request.method":"GET","url.full":"https://shop.test/a"`
	checkExamples(t, plain, []example{
		{"foreign operation", newSpan("x", "ask", `{"gen_ai.operation.name":"ask",`+usage+`}`), wants("name=chat m", "tentative")},
		{"foreign operation that failed", newSpan("x", "c", `{"gen_ai.operation.name":"call_llm","gen_ai.request.model":"m"}`, failed("")), wants("name=chat m")},
		{"foreign embedding", newSpan("x", "e", `{"gen_ai.operation.name":"aembed_documents",`+usage+`}`), wants("name=embeddings m")},
		{"chain with usage", newSpan("x", "c", `{"openinference.span.kind":"CHAIN","llm.model_name":"m","llm.token_count.prompt":5}`), wants("name=chat m", "tentative")},
		{"step with usage and no model", newSpan("x", "c", `{"gen_ai.operation.name":"step","gen_ai.usage.input_tokens":5}`), wants("type=step", "role=copy")},
		{"model server", newSpan("x", "llm_request", `{`+usage+`}`, server), wants("type=llm", "kind=server", "role=call")},
		{"request with its usage", newSpan("x", "POST /ask", `{"http.route":"/ask",`+usage+`}`, server), wants("type=other", "role=wrapper")},
		{"agent by its name", newSpan("x", "invoke_agent a", `{"gen_ai.agent.name":"a",`+usage+`}`), wants("type=agent", "role=wrapper")},
		{"unknown keys", newSpan("x", "ask", `{"acme.model":"m","acme.prompt_tokens":"9","acme.completion_tokens":2,"acme.cached_tokens":4,"acme.limit.total_tokens":99}`), wants("name=chat m", "input_tokens=9", "output_tokens=2", "cache_read.input_tokens=4", "acme.completion_tokens=2")},
		{"unknown usage object", newSpan("x", "ask", `{"acme.model":"m","acme.usage":"{\"input_tokens\":9,\"output_tokens\":2,\"cache_read_input_tokens\":4}"}`), wants("name=chat m", "input_tokens=13")},
		{"usage as a map", newSpan("x", "ask", `{"model":"m","usage":{"prompt_tokens":9,"completion_tokens":2}}`), wants("name=chat m", "input_tokens=9")},
		{"usage as a repr", newSpan("x", "ask", `{"model":"m","token_usage":"{'prompt_tokens': 9, 'completion_tokens': 2, 'cached_tokens': None}"}`), wants("input_tokens=9", "!cache_read")},
		{"usage only in the response", newSpan("x", "c", `{"openinference.span.kind":"LLM","output.value":"{\"text\":\"CANARY\",\"usage\":{\"prompt_tokens\":9}}"}`), wants("input_tokens=9", "role=call", "!"+canary)},
		{"model in metadata", newSpan("x", "Chat Completion", `{"x.metadata":"{\"model\":\"m\"}","x.metrics":"{\"prompt_tokens\":9,\"completion_tokens\":2}"}`), wants("name=chat m")},
		{"embedding with only a total", newSpan("x", "e", `{"gen_ai.operation.name":"embeddings","gen_ai.usage.total_tokens":9}`), wants("input_tokens=9")},
		{"operation in common words", newSpan("x", "t", `{"gen_ai.operation.name":"tool","tool.name":"find"}`), wants("name=execute_tool find")},
		{"named after its tool", newSpan("x", "tool.find", `{"gen_ai.tool.name":"find"}`), wants("name=execute_tool find")},
		{"counts without a model", newSpan("x", "lex", `{"input_tokens":9,"output_tokens":2}`), wants("dialect=none")},
		{"a car", newSpan("x", "quote", `{"car.model":"m","span.type":"web","tool.name":"wrench","usage":"private"}`), wants("dialect=none")},
		{"a model that is text", newSpan("x", "ask", `{"span.type":"llm","x.model":"CANARY is what\nthey asked for"}`), wants("name=chat", "!"+canary)},
		{"unknown kind", newSpan("x", "find", `{"acme.span.kind":"Tool"}`), wants("name=execute_tool find")},
		{"tool by name and id", newSpan("x", "run", `{"tool.name":"t","tool.call.id":"c"}`), wants("name=execute_tool t", `gen_ai.tool.call.id="c"`)},
		{"tool by name and arguments", newSpan("x", "run", `{"gen_ai.tool.name":"t","gen_ai.tool.call.arguments":"CANARY"}`), wants("name=execute_tool t", "!"+canary)},
		{"a tool's HTTP call", newSpan("x", "GET", `{`+get+`,"gen_ai.tool.name":"t","gen_ai.tool.call.id":"c"}`, client), wants("type=http")},
		{"inside a tool", newSpan("x", "parse", `{"gen_ai.tool.name":"t"}`), wants("type=other")},
		{"ASGI by name", newSpan("x", "GET /a websocket send", `{}`), wants("type=step", "dialect=none")},
		{"ASGI with baggage", newSpan("x", "send", `{"asgi.event.type":"http.request","gen_ai.system":"openai"}`), wants("type=step")},
		{"prompt template", newSpan("x", "ChatPromptTemplate", `{"langfuse.observation.type":"span"}`), wants("type=step")},
		{"429 without a status", newSpan("http", "GET", `{`+get+`,"http.response.status_code":429}`, client), wants(`tracefix.error.cause="rate_limit"`, `error.type="429"`, "status=unset")},
		{"error.type without a status", newSpan("x", "c", `{"gen_ai.operation.name":"chat","error.type":"429"}`), wants(`tracefix.error.cause="rate_limit"`, "status=error")},
	})
}

func TestTokens(t *testing.T) {
	chat := func(usage string, changes ...func(*span.Span)) *span.Span {
		s := newSpan("x", "chat", `{"gen_ai.operation.name":"chat"}`, changes...)
		for _, a := range attrsOf(usage) {
			s.Attrs.Add(span.UsagePrefix+a.Key, a.Value)
		}
		return s
	}
	from := func(scope, version string) func(*span.Span) {
		return func(s *span.Span) { s.Origin.Scope, s.Origin.ScopeVersion = scope, version }
	}
	claude := func(s *span.Span) { s.Attrs.AddStr(KeyProviderName, "anthropic") }
	const agent = `"gen_ai.operation.name":"invoke_agent","gen_ai.usage.input_tokens":5`
	checkExamples(t, plain, []example{
		{"absent stays absent", chat(`{"output_tokens":0,"total_tokens":9}`), wants("output_tokens=0", "!input_tokens", "!total", "!stripped")},
		{"cache alone makes no input", chat(`{"cache_read.input_tokens":7}`), wants("cache_read.input_tokens=7", "!input_tokens=0")},
		{"cache included", chat(`{"input_tokens":100,"cache_read.input_tokens":100}`), wants("input_tokens=100")},
		{"cache above input", chat(`{"input_tokens":100,"cache_read.input_tokens":60,"cache_creation.input_tokens":50}`), wants("input_tokens=210", "cache_write.input_tokens=50")},
		{"total shows cache left out", chat(`{"input_tokens":100,"output_tokens":5,"cache_read_input_tokens":60,"total_tokens":165}`), wants("input_tokens=160", "output_tokens=5")},
		{"total shows reasoning left out", chat(`{"input_tokens":9,"output_tokens":50,"reasoning_tokens":20,"cache_read_input_tokens":4,"total_tokens":79}`), wants("input_tokens=9", "output_tokens=70")},
		{"total shows reasoning twice", chat(`{"input_tokens":9,"output_tokens":70,"reasoning_tokens":20,"total_tokens":59}`), wants("output_tokens=50")},
		{"total shows cache twice", chat(`{"input_tokens":160,"output_tokens":5,"cached_tokens":60,"total_tokens":105}`), wants("input_tokens=100", "output_tokens=5")},
		{"total shows writes left out", chat(`{"input_tokens":100,"output_tokens":5,"cached_tokens":60,"cache_write_tokens":7,"total_tokens":112}`), wants("input_tokens=107", "output_tokens=5")},
		{"only the total shows reasoning", chat(`{"input_tokens":9,"output_tokens":5,"total_tokens":114}`), wants("output_tokens=105", "!reasoning")},
		{"only the total shows Claude's cache", chat(`{"input_tokens":9,"output_tokens":5,"total_tokens":114}`, claude), wants("input_tokens=109", "output_tokens=5")},
		{"Anthropic's own spelling", chat(`{"input_tokens":90,"cache_read_input_tokens":5}`, claude), wants("input_tokens=95")},
		{"Claude in the conventions' spelling", chat(`{"input_tokens":90,"cache_read.input_tokens":5}`, claude), wants("input_tokens=90")},
		{"a scope that copies Claude's count", chat(`{"input_tokens":90,"cache_read.input_tokens":5}`, claude, from("agent_framework", "1.9.0")), wants("input_tokens=95")},
		{"that scope, mended", chat(`{"input_tokens":90,"cache_read.input_tokens":5}`, claude, from("agent_framework", "1.26.0")), wants("input_tokens=90")},
		{"no overflow", chat(`{"input_tokens":1,"cache_read.input_tokens":9223372036854775807,"cache_write.input_tokens":9}`), wants("input_tokens=9223372036854775807")},
		{"current name wins", chat(`{"prompt_tokens":1,"input_tokens":2.0}`), wants("input_tokens=2")},
		{"no counts", chat(`{"input_tokens":-1,"output_tokens":"CANARY","prompt_tokens":1.5}`), wants("!_tokens=", "!"+canary)},
		{"counts from a decoder", chat(`{"input_tokens":1,"cache_read.input_tokens":7}`, func(s *span.Span) { s.Tokens.Set(span.Input, 3); s.Tokens.Role = span.RoleTotal }), wants("input_tokens=3", "role=total")},
		{"agent in process", newSpan("x", "a", `{`+agent+`}`), wants("role=wrapper", "kind=internal", "name=invoke_agent")},
		{"remote agent", newSpan("x", "a", `{`+agent+`,"server.address":"agents.test"}`, client), wants("role=wrapper", "kind=client")},
		{"agent that may be remote", newSpan("x", "a", `{`+agent+`}`, client), wants("role=wrapper", "kind=client")},
		{"framework's client agent", newSpan("strands.telemetry.tracer", "a", `{`+agent+`}`, client), wants("role=wrapper", "kind=internal")},
	})
}

func TestClaudesCacheIsAddedOnAnyEvidence(t *testing.T) {
	call := func(attrs string, changes ...func(*span.Span)) *span.Span {
		return newSpan("x", "c", `{"gen_ai.operation.name":"chat",`+attrs+`}`, changes...)
	}
	const input = `"gen_ai.usage.input_tokens":100,`
	const raw = input + `"gen_ai.usage.cache_read_input_tokens":30`
	added, included := wants("input_tokens=130"), wants("input_tokens=100", "cache_read.input_tokens=30")
	checkExamples(t, plain, []example{
		{"only a write", call(input + `"gen_ai.system":"anthropic","gen_ai.usage.cache_creation_input_tokens":30`), added},
		{"in a cloud", call(raw + `,"gen_ai.system":"vertex_ai","gen_ai.response.model":"Claude-x"`), added},
		{"no vendor named", call(raw + `,"gen_ai.request.model":"m"`), added},
		{"Bedrock's spelling", call(`"a.inputTokens":100,"a.cacheWriteInputTokens":30`), added},
		{"an object with only a write", call(`"usage":{"input_tokens":100,"cache_creation_input_tokens":30}`), added},
		{"an object with a plain sum", call(`"usage":{"input_tokens":100,"output_tokens":5,"cache_read_input_tokens":30,"total_tokens":105}`), added},
		{"on an event", call(`"a":1`, event("usage", `{"input_tokens":100,"cache_read_input_tokens":30}`)), added},
		{"only in the response", call(input + `"gen_ai.system":"anthropic","a.reply":"{\"usage\":{\"input_tokens\":100,\"cache_read_input_tokens\":30}}"`), added},

		{"another provider", call(raw + `,"gen_ai.system":"openai"`), included},
		{"another maker's model", call(raw + `,"gen_ai.request.model":"o3-mini"`), included},
		{"through a gateway", call(raw + `,"gen_ai.system":"openrouter","gen_ai.request.model":"anthropic/claude-x"`), included},
		{"in OpenAI's words", call(`"a.model":"claude-x","a.prompt_tokens":100,"a.cache_read_input_tokens":30`), included},
		{"in the conventions' words", call(`"a.model":"claude-x","a.input_tokens":100,"a.cache_read.input_tokens":30`), included},
	})
}

func TestCountsInAnySpelling(t *testing.T) {
	var examples []example
	for _, keys := range []string{
		"InputTokens OutputTokens", "tokens.input tokens.output", "tokens.prompt tokens.completion", "tokens_in tokens_out",
		"inputTokenCount outputTokenCount", "token_count.input token_count.output", "prompt_eval_count eval_count",
		"usage.input usage.output", "request_tokens response_tokens", "input-tokens output-tokens",
		"num_prompt_tokens num_generated_tokens", "token_usage.input token_usage.output",
	} {
		in, out, _ := strings.Cut(keys, " ")
		attrs := fmt.Sprintf(`{"a.modelName":"m","a.%s":"100","a.%s":5}`, in, out)
		examples = append(examples, example{keys, newSpan("x", "ask", attrs), wants("name=chat m", "input_tokens=100", "output_tokens=5")})
	}
	for _, usage := range []string{
		`{"input":100,"output":50,"cached":20,"reasoning":30}`,
		`{"promptTokens":100,"completionTokens":50,"promptTokensDetails":{"cachedTokens":20},"completionTokensDetails":{"reasoningTokens":30}}`,
		`{"token_usage":{"prompt_tokens":100,"completion_tokens":50,"prompt_cache_hit_tokens":20,"completion_tokens_details":{"reasoning_tokens":30}}}`,
		`{"inputTokens":{"total":100,"cacheRead":20},"outputTokens":{"total":50,"reasoning":30}}`,
		`{'is_byok': False, 'prompt_tokens': 100, 'completion_tokens': 50, 'cached_tokens': 20, 'thinking_tokens': 30}`,
		`Usage(input_tokens=100, tier=None, output_tokens=50, input_tokens_details=Details(cached_tokens=20), reasoning_tokens=30)`,
	} {
		want := wants("input_tokens=100", "output_tokens=50", "cache_read.input_tokens=20", "reasoning.output_tokens=30")
		inKey, onEvent := newSpan("x", "c", `{"gen_ai.operation.name":"chat"}`), newSpan("x", "c", `{"gen_ai.operation.name":"chat"}`)
		inKey.Attrs.AddStr("a.tokenUsage", usage)
		onEvent.Events = []span.Event{{Name: "done", Time: onEvent.Start, Attrs: span.Attrs{{Key: "usage", Value: span.Str(usage)}}}}
		examples = append(examples, example{usage, inKey, want}, example{"on an event " + usage, onEvent, want})
	}
	const chat = `"gen_ai.operation.name":"chat",`
	checkExamples(t, plain, append(examples, []example{
		{"in any response", newSpan("x", "c", `{`+chat+`"a.result":"{\"llm_output\":{\"token_usage\":{\"prompt_tokens\":9}}}"}`), wants("input_tokens=9")},
		{"not in a request", newSpan("x", "c", `{`+chat+`"a.request":"{\"usage\":{\"prompt_tokens\":9}}"}`), wants("!input_tokens")},
		{"details as keys", newSpan("x", "c", `{`+chat+`"a.input_token_details.cache_read":4,"a.output_tokens.reasoning":2}`), wants("cache_read.input_tokens=4", "reasoning.output_tokens=2")},
		{"prices and parts", newSpan("x", "c", `{`+chat+`"a.price.input_tokens":3,"a.Max.OutputTokens":9,"a.audio.tokens.input":1}`), wants("!gen_ai.usage", "role=call")},
		{"a total of milliseconds", newSpan("x", "c", `{`+chat+`"metrics":{"prompt_tokens":9,"completion_tokens":2,"total":1500}}`), wants("output_tokens=2")},
		{"a disk", newSpan("x", "df", `{"disk.usage.input":1,"disk.usage.output":2,"disk.usage":"{\"input\":1,\"output\":2}"}`), wants("dialect=none")},
	}...))
}

func TestOperationsAndToolsInOtherWords(t *testing.T) {
	named := func(operation string) *span.Span {
		const facts = `"gen_ai.tool.name":"t","gen_ai.agent.name":"a","gen_ai.request.model":"m","gen_ai.usage.input_tokens":5`
		return newSpan("x", "work", fmt.Sprintf(`{"gen_ai.operation.name":%q,%s}`, operation, facts))
	}
	tool := wants("name=execute_tool t", "!"+canary)
	checkExamples(t, plain, []example{
		{"invoke_tool", named("invoke_tool"), tool},
		{"tool.call", named("tool.call"), tool},
		{"ExecuteTool", named("ExecuteTool"), tool},
		{"function_call", named("function_call"), tool},
		{"agent_run", named("agent_run"), wants("name=invoke_agent a", "role=wrapper")},
		{"invoke_model", named("invoke_model"), wants("name=chat m", "role=call")},
		{"camel case", newSpan("x", "work", `{"toolName":"t","toolCallId":"c"}`), tool},
		{"arguments", newSpan("x", "work", `{"tool_name":"t","tool_args":"CANARY"}`), tool},
		{"a result", newSpan("x", "work", `{"gen_ai.tool.name":"t","gen_ai.tool.call.result":"CANARY"}`), tool},
		{"a run's type", newSpan("x", "work", `{"a.runType":"tool","a.tool.name":"t"}`), tool},
	})
}

func TestInheritedUsageDoesNotMakeAnAISpan(t *testing.T) {
	s := newSpan("http", "POST /chat", `{"tracefix.usage.inherited":true,"gen_ai.usage.input_tokens":1,"gen_ai.usage.cache_read.input_tokens":9}`, server)
	wantFacts(t, mapped(plain, s), "role=settled", "type=other", "input_tokens=1", "tracefix.usage.inherited=true", "!tracefix.dialect")
}

func TestLLMSDK(t *testing.T) {
	const scope = "combycode.telemetry"
	const usage = `"gen_ai.usage.input_tokens":"500","gen_ai.usage.cache_read.input_tokens":100`
	unknownKind := func(s *span.Span) { s.Kind = span.KindUnspecified }
	checkExamples(t, plain, []example{
		{"2.0.1 call", newSpan(scope, "llm.request", `{"gen_ai.provider":"openai","gen_ai.model":"m",`+usage+`}`), wants("name=chat m", "kind=client", "input_tokens=500", `gen_ai.provider.name="openai"`, "!gen_ai.model")},
		{"anthropic", newSpan(scope, "chat m", `{"gen_ai.operation.name":"chat","gen_ai.provider.name":"anthropic",`+usage+`}`), wants("input_tokens=600")},
		{"unlabelled agent", newSpan(scope, "agent.run", `{"gen_ai.agent.name":"","agent.source":"","agent.id":"7","agent.model":"m","app.zip":"01234"}`), wants("name=invoke_agent", "type=agent", "!agent.name", "!agent.source", `gen_ai.agent.id="7"`, `app.zip="01234"`, "!stripped")},
		{"failed tool", newSpan(scope, "tool.call", `{"tool.name":"refund","tool.error":"CANARY","tool.latency_ms":"1.5"}`, failed("")), wants("name=execute_tool refund", `error.type="_OTHER"`, "tool.latency_ms=1.5", "!"+canary, "!repair")},
		{"http", newSpan(scope, "http.request", `{"http.method":"POST","http.url":"http://llm.test:81/CANARY","http.status_code":"429","llm.queue":"q"}`, unknownKind, failed("")), wants("type=http", "name=http.request", "kind=client", "http.status_code=429", `error.type="429"`, `server.address="llm.test"`, `llm.queue="q"`, "!"+canary)},
		{"mcp call", newSpan(scope, "mcp.tool_call", `{"mcp.server":"docs","mcp.tool":"search","mcp.is_error":"true"}`), wants("type=mcp", "name=tools/call search", "!operation.name", `error.type="tool_error"`, "mcp.is_error=true")},
		{"mcp connect", newSpan(scope, "mcp.connect", `{"mcp.tool_count":"3"}`), wants("type=mcp", "mcp.tool_count=3")},
		{"media", newSpan(scope, "media.generate", `{"media.type":"image"}`), wants("type=media", "kind=client")},
		{"message", newSpan(scope, "agent.run", `{}`, event("message.input", `{"message.chars":6,"gen_ai.input.messages":[{"role":"user","content":"CANARY"}]}`)), wants("event=message.input", "event:message.chars=6", "!"+canary)},
	})
}

func TestChainsThatAreAgents(t *testing.T) {
	chain := func(name, metadata string, changes ...func(*span.Span)) *span.Span {
		s := newSpan("openinference.instrumentation.langchain", name, `{"openinference.span.kind":"CHAIN"}`, changes...)
		s.Attrs.AddStr("metadata", metadata)
		return s
	}
	checkExamples(t, plain, []example{
		{"plumbing", chain("tools", `{"lc_agent_name":"a","langgraph_node":"tools"}`), wants("type=step", "name=tools", "!original_name")},
		{"agent inside a tool", chain("a", `{"lc_agent_name":"a","langgraph_node":"tools"}`), wants("type=agent", "name=invoke_agent a")},
		{"unnamed graph", chain("LangGraph", ""), wants("type=agent", "name=invoke_workflow")},
		{"executor", chain("AgentExecutor", ""), wants("name=invoke_agent")},
		{"root", chain("answer", "", root), wants("name=invoke_workflow answer")},
		{"anonymous root", chain("RunnableSequence", "", root), wants("type=step")},
	})
}

func TestDialectsWithoutCapture(t *testing.T) {
	const claude = "com.anthropic.claude_code.tracing"
	const noContent = "!" + canary
	checkExamples(t, plain, []example{
		{"gen_ai 1.27", newSpan("x", "ChatCompletions", `{"gen_ai.system":"az.ai.openai","gen_ai.request.model":"m","gen_ai.usage.prompt_tokens":4,"gen_ai.request.top_k":3.0,"gen_ai.request.temperature":1,"gen_ai.response.finish_reasons":["MAX_TOKENS"]}`,
			event("gen_ai.content.prompt", `{"gen_ai.prompt":"CANARY"}`), event("gen_ai.choice", `{"message":"CANARY"}`)),
			wants("name=chat m", "role=call", `gen_ai.provider.name="azure.ai.openai"`, "gen_ai.request.top_k=3", `gen_ai.response.finish_reasons=["length"]`, noContent)},
		{"gen_ai 1.41", newSpan("x", "w", `{"gen_ai.operation.name":"invoke_workflow","gen_ai.workflow.name":"w","gen_ai.provider.name":"mistral_ai"}`), wants("name=invoke_workflow w", `gen_ai.provider.name="mistral"`)},
		{"vercel 5 streaming", newSpan("ai", "s", `{"ai.operationId":"ai.streamText.doStream","ai.model.provider":"amazon-bedrock","ai.usage.inputTokens":500,"ai.usage.cachedInputTokens":100,"ai.response.msToFirstChunk":250}`), wants("input_tokens=600", `gen_ai.provider.name="aws.bedrock"`, "gen_ai.response.time_to_first_chunk=0.25")},
		{"vercel 6 without details", newSpan("ai", "s", `{"ai.operationId":"ai.generateText.doGenerate","ai.model.provider":"anthropic.messages","ai.usage.promptTokens":600,"ai.response.providerMetadata":"{\"anthropic\":{\"usage\":{\"input_tokens\":500,\"cache_read_input_tokens\":100}}}"}`), wants("input_tokens=600", "cache_read.input_tokens=100")},
		{"vercel embedding", newSpan("ai", "e", `{"ai.operationId":"ai.embedMany.doEmbed","ai.model.id":"m","ai.model.provider":"acme.embedding","ai.usage.tokens":8,"ai.values":["CANARY"]}`), wants("name=embeddings m", "role=call", `gen_ai.provider.name="acme"`, noContent)},
		{"vercel embedding wrapper", newSpan("ai", "e", `{"ai.operationId":"ai.embedMany","ai.model.id":"m","ai.usage.tokens":8}`), wants("name=embeddings m", "tentative", "role=wrapper")},
		{"openllmetry cache below input", newSpan("@traceloop/instrumentation-anthropic", "c", `{"gen_ai.operation.name":"chat","gen_ai.usage.input_tokens":500,"gen_ai.usage.cache_read.input_tokens":100}`), wants("input_tokens=600")},
		{"langfuse error level", newSpan("langfuse-sdk", "t", `{"langfuse.observation.type":"tool","langfuse.observation.level":"ERROR","langfuse.observation.status_message":"CANARY"}`), wants("status=error", "repair=hidden_failure", noContent)},
		{"langfuse anthropic buckets", newSpan("langfuse-sdk", "g", `{"langfuse.observation.type":"generation","langfuse.observation.usage_details":"{\"input\":50,\"output\":2,\"cache_read_input_tokens\":10,\"cache_creation_input_tokens\":5}"}`), wants("input_tokens=65", "cache_write.input_tokens=5")},
		{"langfuse buckets that overlap", newSpan("langfuse-sdk", "g", `{"langfuse.observation.type":"generation","langfuse.observation.usage_details":"{\"input\":50,\"output\":8,\"total\":58,\"input_cache_read\":10,\"input_cached_tokens\":10,\"output_reasoning\":3}"}`), wants("input_tokens=50", "output_tokens=8", "cache_read.input_tokens=10")},
		{"langfuse root", newSpan("langfuse-sdk", "r", `{"langfuse.observation.type":"span","langfuse.internal.is_app_root":true}`), wants("top=true", "type=other")},
		{"langfuse root without parent", newSpan("langfuse-sdk", "r", `{"langfuse.internal.is_app_root":true}`, root), wants("top=false")},
		{"langsmith prompt", newSpan("langsmith", "p", `{"langsmith.span.kind":"prompt","gen_ai.operation.name":"chat","langsmith.is_root":false}`, event("new_token", `{"token":"CANARY"}`)), wants("type=step", "top=false", "!operation.name", noContent)},
		{"mcp client", newSpan("x", "call", `{"mcp.method.name":"tools/call","gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"t","error.type":"tool_error","rpc.response.status_code":-32602,"mcp.request.argument.q":"CANARY"}`), wants("type=mcp", "name=tools/call t", "kind=client", "status=error", `rpc.status_code="-32602"`, noContent)},
		{"mcp server", newSpan("x", "read", `{"mcp.method.name":"resources/read"}`, server), wants("type=mcp", "name=resources/read", "kind=server")},
		{"tool span with mcp keys", newSpan("x", "execute_tool t", `{"mcp.method.name":"tools/call","gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"t"}`), wants("type=tool", "name=execute_tool t")},
		{"claude code tool", newSpan(claude, "claude_code.tool", `{"tool_name":"Bash","full_command":"CANARY"}`, event("tool.output", `{"stdout":"CANARY"}`)), wants("name=execute_tool Bash", noContent)},
		{"claude code waiting", newSpan(claude, "claude_code.tool.blocked_on_user", `{}`), wants("type=step")},
		{"claude code failure", newSpan(claude, "claude_code.tool.execution", `{"success":false,"error":"CANARY"}`), wants("type=other", "status=error", noContent)},
		{"claude code cache below input", newSpan(claude, "claude_code.llm_request", `{"input_tokens":"500","cache_read_tokens":"100"}`), wants("input_tokens=600")},
		{"bare keys elsewhere", newSpan("x", "count", `{"model":"m","input_tokens":3,"error":"e","prompt":"CANARY"}`), wants("dialect=none", `model="m"`, "input_tokens=3", noContent)},
		{"codex", newSpan("codex_exec", "codex.sse_event", `{"model":"m","input_token_count":"500","cached_token_count":100,"conversation.id":"c","prompt":"CANARY","user.email":"CANARY"}`), wants("name=chat m", "input_tokens=500", `gen_ai.conversation.id="c"`, noContent)},
		{"codex by event.name", newSpan("x", "handle", `{"event.name":"codex.sse_event","model":"m","input_token_count":"500","prompt":"CANARY"}`), wants("name=chat m", "input_tokens=500", noContent)},
		{"gemini cli", newSpan("x", "gemini_cli.api_response", `{"model":"m","input_token_count":9,"output_token_count":2,"thoughts_token_count":3,"response_text":"CANARY","user.email":"CANARY"}`), wants("name=chat m", "input_tokens=9", "output_tokens=5", noContent)},
		{"pydantic agent", newSpan("pydantic-ai", "a run", `{"agent_name":"a","model_name":"m","gen_ai.usage.input_tokens":4,"final_result":"CANARY","all_messages_events":"CANARY"}`), wants("name=invoke_agent a", "role=wrapper", noContent)},
		{"pydantic call", newSpan("pydantic-ai", "chat m", `{"gen_ai.operation.name":"chat","events":"CANARY","model_request_parameters":"CANARY"}`), wants("role=call", noContent)},
		{"litellm", newSpan("litellm", "litellm-completion", `{"llm.request.type":"completion","gen_ai.request.model":"m","gen_ai.usage.prompt_tokens":4,"gen_ai.prompt.0.content":"CANARY"}`), wants("name=chat m", "input_tokens=4", noContent)},
		{"litellm raw", newSpan("litellm", "RAW_GENAI_REQUEST", `{"gen_ai.request.model":"m","gen_ai.usage.prompt_tokens":4,"gen_ai.request.messages":"CANARY"}`), wants("tentative", "role=wrapper", noContent)},
		{"mlflow", newSpan("mlflow", "Completions", `{"mlflow.spanType":"\"CHAT_MODEL\"","mlflow.chat.tokenUsage":"{\"input_tokens\": 4, \"output_tokens\": 2}","mlflow.spanInputs":"{\"model\": \"m\", \"messages\": \"CANARY\"}"}`), wants("name=chat m", "input_tokens=4", noContent)},
	})
}

func TestDialectsFitTheirTables(t *testing.T) {
	if fieldCount > 64 {
		t.Errorf("%d fields do not fit facts.found", fieldCount)
	}
	for _, d := range dialects {
		for _, k := range d.kinds {
			if operations[k.operation] == nil {
				t.Errorf("%s: no operation %q", d.name, k.operation)
			}
		}
	}
}
