# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "livekit-agents==1.8.10",
#   "livekit-plugins-openai==1.8.9",
#   "opentelemetry-exporter-otlp-proto-http==1.45.3",
#   "opentelemetry-sdk==1.45.3",
# ]
# ///
"""One typed turn of a LiveKit agent, which traces itself."""

import asyncio

from livekit.agents import Agent, AgentSession, function_tool
from livekit.agents.telemetry import set_tracer_provider
from livekit.plugins import openai
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
set_tracer_provider(provider)


class Support(Agent):  # type: ignore[misc]  # mypy runs without LiveKit
    @function_tool
    async def get_weather(self, city: str) -> str:
        """Get the weather in a city."""
        return shop.get_weather(city)

    @function_tool
    async def lookup_order(self, order_id: str) -> str:
        """Find an order."""
        return shop.lookup_order(order_id)


async def main() -> None:
    model = openai.LLM(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
    async with AgentSession[None](llm=model) as session:
        await session.start(Support(instructions=shop.INSTRUCTIONS))
        await session.run(user_input=shop.QUESTION)
        print(session.history.messages()[-1].text_content)


asyncio.run(main())
