# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "agent-framework-core==1.26.0",
#   "agent-framework-openai==1.18.2",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""A streamed workflow of two agents in Microsoft's Agent Framework, with its own OpenTelemetry spans."""

import asyncio

from agent_framework import Agent, WorkflowBuilder
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatCompletionClient
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
enable_instrumentation(enable_sensitive_data=True)

client = OpenAIChatCompletionClient(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
support = Agent(
    client=client, name="support", instructions=shop.INSTRUCTIONS, tools=[shop.get_weather, shop.lookup_order]
)
editor = Agent(client=client, name="editor", instructions="CANARY Edit.")


async def main() -> None:
    workflow = WorkflowBuilder(name="desk", start_executor=support).add_edge(support, editor).build()
    async for _ in workflow.run(shop.QUESTION, stream=True):
        pass


asyncio.run(main())
