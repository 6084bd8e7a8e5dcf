package semconv

import "testing"

// These are spans of real Python emitters that the conformance suite has no recording of, cut to what matters.
func TestPythonEmitters(t *testing.T) {
	const (
		chat     = `"gen_ai.operation.name":"chat"`
		agent    = `"gen_ai.operation.name":"invoke_agent"`
		uncached = `"gen_ai.usage.input_tokens":816,"gen_ai.usage.cache_read.input_tokens":384`
		llama    = "llamaindex.opentelemetry.tracer"
	)
	checkExamples(t, plain, []example{
		{"CrewAI's failed tool under MLflow", newSpan("x", "t", `{"mlflow.spanType":"TOOL","mlflow.spanOutputs":"{\"result\": \"Error executing tool: CANARY\"}"}`), wants("status=error", "!"+canary)},
		{"a tool's failure as its result", newSpan("x", "t", `{"openinference.span.kind":"TOOL","output.value":"An error occurred while running the tool. CANARY"}`), wants("status=error")},
		{"a result that tells of one", newSpan("x", "t", `{"openinference.span.kind":"TOOL","output.value":"The log says: Error executing tool"}`), wants("!status=error")},
		{"a pause for approval", newSpan("x", "t", `{"gen_ai.operation.name":"execute_tool","error.type":"pydantic_ai.exceptions.ApprovalRequired"}`), wants("!status=error", "!error.type", "type=other")},
		{"a tool that awaits approval", newSpan("pydantic-ai", "execute_tool f", `{"gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"f","pydantic_ai.tool.deferral.name":"ApprovalRequired"}`), wants("type=other", "name=execute_tool f")},
		{"an agent that only its span names", newSpan("x", "invoke_agent planner", `{`+agent+`}`), wants("name=invoke_agent planner")},
		{"a node that its author calls an agent", newSpan("x", "billing_agent", `{"openinference.span.kind":"AGENT","metadata":"{\"langgraph_node\":\"billing_agent\"}"}`), wants("name=invoke_agent billing_agent")},
		{"a failed tool message", newSpan("x", "t", `{"openinference.span.kind":"TOOL","output.value":"{\"data\":{\"tool_call_id\":\"c\",\"status\":\"error\"}}"}`), wants("status=error")},
		{"the status of something else", newSpan("x", "t", `{"openinference.span.kind":"TOOL","output.value":"{\"status\":\"error\"}"}`), wants("!status=error")},
		{"an application's own exception", newSpan("x", "t", `{"gen_ai.operation.name":"execute_tool","error.type":"bank.ApprovalRequired"}`), wants("status=error")},
		{"a failure after a pause", newSpan("x", "t", `{`+agent+`,"error.type":"GraphInterrupt"}`, event("exception", `{"exception.type":"TimeoutError"}`)), wants("status=error")},
		{"a stream that is left", newSpan("x", "t", `{`+agent+`,"error.type":"GeneratorExit"}`), wants(`tracefix.error.cause="cancelled"`)},
		{"an agent two graphs deep", newSpan("x", "billing_agent", `{"openinference.span.kind":"AGENT","metadata":"{\"langgraph_node\":\"billing\",\"checkpoint_ns\":\"a:1\"}"}`), wants("type=agent")},
		{"an application's span in Agent Framework's scope", newSpan("agent_framework", "charge_card", `{}`), wants("type=other")},
		{"Azure's placeholder", newSpan("x", "c", `{`+chat+`,"gen_ai.request.model":"chat","gen_ai.response.model":"m"}`), wants("name=chat m")},
		{"embeddings at Bedrock", newSpan("x", "c", `{"gen_ai.operation.name":"text_completion","gen_ai.request.model":"amazon.titan-embed-text-v2:0"}`), wants("name=embeddings amazon.titan-embed-text-v2:0")},
		{"Weave's turn", newSpan("weave.openai_agents", "support turn 1", `{"weave.openai_agents.turn.number":1}`), wants("type=step")},
		{"ADK's failed tool", newSpan("gcp.vertex.agent", "t", `{"gen_ai.operation.name":"execute_tool","gcp.vertex.agent.tool_response":"{\"status\":\"error\"}"}`), wants("status=error")},
		{"a pause under Langfuse", newSpan("x", "f", `{"langfuse.observation.type":"tool","langfuse.observation.status_message":"(Interrupt(value='CANARY'),)"}`), wants("type=other", "!"+canary)},
		{"a pause under OpenInference", newSpan("x", "f", `{"openinference.span.kind":"TOOL"}`, event("exception", `{"exception.type":"langgraph.errors.GraphInterrupt"}`)), wants("type=other")},
		{"an MCP tool's failure in OpenAI Agents", newSpan("x", "f", `{"openinference.span.kind":"TOOL","output.value":"{'type': 'text', 'text': 'Error executing tool f'}"}`), wants("status=error")},
		{"a routing function", newSpan("x", "route_agent", `{"openinference.span.kind":"AGENT","metadata":"{\"langgraph_node\":\"triage\"}"}`), wants("type=step")},
		{"CrewAI's delegation", newSpan("x", "t", `{"openinference.span.kind":"TOOL","tool.name":"Delegate work to coworker"}`), wants("name=execute_tool Delegate work to coworker")},
		{"a question as a tool's name", newSpan("x", "t", `{"openinference.span.kind":"TOOL","tool.name":"Where is my CANARY order?"}`), wants("!" + canary)},
		{"OpenLLMetry's retriever", newSpan("x", "r", `{"gen_ai.operation.name":"vector_db_retrieve","traceloop.span.kind":"task"}`), wants("name=retrieval")},
		{"Agno's workflow", newSpan("x", "report.run", `{"openinference.span.kind":"CHAIN","agno.workflow.steps_count":2}`), wants("name=invoke_workflow report")},
		{"Semantic Kernel's runtime", newSpan("agent_runtime InProcessRuntime", "agent_runtime ack", `{}`), wants("type=step")},
		{"DSPy's model", newSpan("x", "LM.__call__", `{"openinference.span.kind":"LLM","llm.model_name":"m"}`), wants("name=chat m")},
		{"DSPy's tool", newSpan("x", "find.__call__", `{"openinference.span.kind":"TOOL"}`), wants("name=execute_tool find")},
		{"DSPy's tool under MLflow", newSpan("x", "Tool.find", `{"mlflow.spanType":"TOOL"}`), wants("name=execute_tool find")},
		{"a tool with a dot", newSpan("x", "tests.run", `{"openinference.span.kind":"TOOL"}`), wants("name=execute_tool tests.run")},
		{"AgentOps' agent", newSpan("agentops", "support.agent", `{"agentops.span.kind":"agent"}`), wants("name=invoke_agent support")},
		{"botocore", newSpan("opentelemetry.instrumentation.botocore.bedrock-runtime", "c", `{`+chat+`,"gen_ai.system":"aws.bedrock",`+uncached+`}`), wants("input_tokens=1200")},
		{"Agno on Claude", newSpan("openinference.instrumentation.agno", "c", `{"openinference.span.kind":"LLM","llm.provider":"Anthropic",`+uncached+`}`), wants("input_tokens=1200")},
		{"Agno on GPT", newSpan("openinference.instrumentation.agno", "c", `{"openinference.span.kind":"LLM","llm.provider":"OpenAI",`+uncached+`}`), wants("input_tokens=816")},
		{"Agno's failed tool", newSpan("x", "t", `{"traceloop.span.kind":"tool","traceloop.entity.output":"status='failure' result=None error='CANARY'"}`), wants("status=error", "!"+canary)},
		{"OpenLIT on Gemini", newSpan("openlit.instrumentation.google_ai_studio", "c", `{`+chat+`,"gen_ai.usage.output_tokens":48,"gen_ai.usage.reasoning_tokens":32}`), wants("output_tokens=80")},
		{"OpenLIT's graph node", newSpan("openlit.instrumentation.langgraph", "invoke_agent model", `{`+agent+`,"gen_ai.agent.name":"model"}`), wants("type=step", "!gen_ai.agent.name")},
		{"OpenLIT's turn", newSpan("openlit.instrumentation.openai_agents", "invoke_agent", `{`+agent+`}`), wants("type=step")},
		{"OpenLLMetry's crew", newSpan("x", "crewai.workflow", `{`+agent+`,"crewai.crew.name":"shop"}`), wants("name=invoke_agent shop")},
		{"OpenLLMetry's task", newSpan("x", "CANARY asks for an order.task", `{`+agent+`,"traceloop.span.kind":"task"}`), wants("type=step", "!"+canary)},
		{"OpenLLMetry's workflow", newSpan("x", "w", `{"traceloop.span.kind":"workflow","traceloop.workflow.name":"shop"}`), wants("name=invoke_workflow shop")},
		{"Logfire's request for a stream", newSpan("logfire.openai", "c", `{`+chat+`,"gen_ai.request.model":"m"}`), wants("type=step")},
		{"Laminar's session", newSpan("x", "f", `{"lmnr.span.type":"TOOL","lmnr.association.properties.session_id":"s"}`), wants(`gen_ai.conversation.id="s"`)},
		{"LangGraph's thread under MLflow", newSpan("x", "model", `{"mlflow.spanType":"CHAIN","metadata":"{\"thread_id\":\"s\"}"}`), wants(`gen_ai.conversation.id="s"`)},
		{"Gemini under MLflow", newSpan("x", "c", `{"mlflow.spanType":"LLM","mlflow.llm.provider":"gemini","mlflow.chat.tokenUsage":"{\"input_tokens\":9,\"cache_read_input_tokens\":0}","mlflow.spanOutputs":"{\"usage_metadata\":{\"thoughts_token_count\":3}}"}`), wants("reasoning.output_tokens=3")},
		{"cache only in the response", newSpan("x", "c", `{"openinference.span.kind":"LLM","llm.token_count.prompt":9,"output.value":"{\"usage\":{\"prompt_tokens\":9,\"prompt_tokens_details\":{\"cached_tokens\":4}}}"}`), wants("input_tokens=9", "cache_read.input_tokens=4")},
		{"another call's usage in the response", newSpan("x", "c", `{"openinference.span.kind":"LLM","llm.token_count.prompt":9,"output.value":"{\"raw\":\"Usage(prompt_tokens=7, cached_tokens=4)\"}"}`), wants("!cache_read")},
		{"Monocle's framework call", newSpan("x", "invoke", `{"monocle_apptrace.version":"1","span.type":"inference.framework","entity.1.type":"inference.openai","entity.2.type":"model.llm.m","entity.2.name":"m"}`, event("metadata", `{"prompt_tokens":9}`)), wants("name=chat m", "input_tokens=9")},
		{"LlamaIndex's model", newSpan(llama, "OpenAI.chat", `{}`, event("LLMChatStartEvent", `{"model_dict.model_name":"m"}`), event("LLMChatEndEvent", `{"response.raw.usage.prompt_tokens":9}`)), wants("name=chat m", "input_tokens=9")},
		{"LlamaIndex's tool", newSpan(llama, "FunctionTool.acall", `{"llamaindex.step.input_summary":"ToolCall(tool_name='find', tool_kwargs={'a': 'CANARY'})"}`), wants("name=execute_tool find", "!"+canary)},
		{"BeeAI's event", newSpan("openinference.instrumentation.beeai", "error", `{"openinference.span.kind":"TOOL","metadata.path":"tool.f.error"}`), wants("type=step", "name=error")},
		{"traceAI's node", newSpan("x", "model", `{"gen_ai.span.kind":"CHAIN"}`), wants("type=step")},
		{"traceAI's agent", newSpan("x", "support", `{"gen_ai.span.kind":"CHAIN","lc_agent_name":"support"}`), wants("name=invoke_agent support")},
		{"Splunk's node", newSpan("x", "step model", `{"gen_ai.step.type":"chain"}`), wants("type=step")},
		{"Datadog's graph", newSpan("", "langgraph.graph.state.CompiledStateGraph.support", `{"span.type":"llm","gen_ai.operation.name":"agent"}`), wants("name=invoke_agent support")},
		{"a task that is a tool's call", newSpan("x", "Agent.task", `{"traceloop.span.kind":"task","tool.name":"find","tool.arguments":"{}"}`), wants("name=execute_tool find")},
		{"a task inside a tool", newSpan("x", "Agent.task", `{"traceloop.span.kind":"task","tool.name":"find"}`), wants("type=step")},
		{"a task named by its description", newSpan("x", "Refund CANARY order.task", `{"traceloop.span.kind":"task","crewai.task.description":"Refund CANARY order"}`), wants("name=task", "!CANARY")},
		{"a step named by its input", newSpan("x", "Refund CANARY", `{"openinference.span.kind":"CHAIN","input.value":"Refund CANARY"}`), wants("!CANARY")},
		{"an agent named by its input", newSpan("x", "Refund CANARY", `{"openinference.span.kind":"AGENT","input.value":"Refund CANARY"}`), wants("name=invoke_agent", "!CANARY")},
		{"a name that Logfire repeats", newSpan("x", "Load the order", `{"openinference.span.kind":"CHAIN","logfire.msg":"Load the order"}`), wants("name=Load the order")},
		{"an agent described by its name", newSpan("x", "Research Agent", `{"openinference.span.kind":"AGENT","agent.description":"Research Agent"}`), wants("name=invoke_agent Research Agent")},
		{"Datadog's kind alone", newSpan("", "find", `{"_dd.llmobs.span_kind":"tool"}`), wants("name=execute_tool find")},
		{"Datadog's node", newSpan("", "tools", `{"span.type":"llm","gen_ai.operation.name":"task"}`), wants("type=step")},
		{"Datadog's tool", newSpan("", "find", `{"span.type":"llm","gen_ai.operation.name":"tool"}`), wants("name=execute_tool find")},
		{"Datadog's span around a failed call", newSpan("", "c", `{"span.type":"llm","gen_ai.operation.name":"workflow","gen_ai.request.model":"m"}`), wants("type=step")},
		{"Datadog's span around a call", newSpan("", "c", `{"span.type":"llm","gen_ai.operation.name":"workflow","gen_ai.request.model":"m","_dd.llmobs.input_tokens":9}`), wants("name=chat m", "input_tokens=9")},
		{"Datadog's call", newSpan("", "c", `{"span.type":"llm","gen_ai.operation.name":"llm","gen_ai.request.model":"m","gen_ai.provider.name":"unknown"}`), wants("name=chat m", "!gen_ai.provider.name")},
		{"a task that is no AI span", newSpan("x", "send", `{"queue.span.kind":"task"}`), wants("type=other")},
		{"LlamaIndex's agent", newSpan(llama, "FunctionAgent.run", `{}`, root), wants("name=invoke_workflow FunctionAgent")},
	})
}

func TestADroppedKeyGivesNoHint(t *testing.T) {
	m := configured(func(c *Config) { c.Drop = globs("app.*") })
	s := newSpan("x", "c", `{"gen_ai.operation.name":"chat","app.conversation_id":"CANARY"}`)
	checkExamples(t, m, []example{{"conversation", s, wants("!" + canary)}})
}
