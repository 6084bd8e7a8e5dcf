# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openai-agents==0.30.0",
#   "openinference-instrumentation-openai-agents==2.6.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""The OpenAI Agents SDK's own tracing, with OpenInference as a second processor."""

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_trace_processors
from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor
from openai import AsyncOpenAI
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd.
# Without an api_key of its own, the exporter would send your OpenAI key.
exporter = BackendSpanExporter(endpoint="http://localhost:4318/v1/traces/ingest", api_key="unused")
set_trace_processors([BatchTraceProcessor(exporter)])
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider, exclusive_processor=False)

model = OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
tools = [function_tool(shop.get_weather), function_tool(shop.lookup_order)]
agent = Agent(name="support", instructions=shop.INSTRUCTIONS, model=model, tools=tools)
print(Runner.run_sync(agent, shop.QUESTION).final_output)
