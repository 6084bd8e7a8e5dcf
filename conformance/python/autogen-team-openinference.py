# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "autogen-agentchat==0.7.5",
#   "autogen-ext[openai]==0.7.5",
#   "openinference-instrumentation-autogen-agentchat==0.1.22",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""An AutoGen team of two agents that take turns, traced by OpenInference."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from openinference.instrumentation.autogen_agentchat import AutogenAgentChatInstrumentor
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
AutogenAgentChatInstrumentor().instrument()


async def main() -> None:
    client = OpenAIChatCompletionClient(model="gpt-5-mini-2025-08-07", base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
    with trace.get_tracer("shop").start_as_current_span("answer"):  # or else each create_agent is a trace of its own
        support = AssistantAgent(
            "support",
            client,
            system_message=shop.INSTRUCTIONS,
            tools=[shop.get_weather, shop.lookup_order],
            max_tool_iterations=2,
        )
        team = RoundRobinGroupChat([support, AssistantAgent("editor", client)], max_turns=2)
        print((await team.run(task=shop.QUESTION)).messages[-1].to_text())


asyncio.run(main())
