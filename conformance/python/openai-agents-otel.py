# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openai-agents==0.30.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-instrumentation-openai-agents-v2==0.1.0",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""An agent of the OpenAI Agents SDK, traced by OpenTelemetry's instrumentation."""

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_trace_processors
from openai import AsyncOpenAI
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
set_trace_processors([])  # or the SDK sends its traces to OpenAI too
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)

model = OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
tools = [function_tool(shop.get_weather), function_tool(shop.lookup_order)]
agent = Agent(name="support", instructions=shop.INSTRUCTIONS, model=model, tools=tools)
print(Runner.run_sync(agent, shop.QUESTION).final_output)
