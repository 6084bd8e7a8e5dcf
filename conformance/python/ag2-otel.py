# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "ag2[openai,tracing]==1.2.1",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""An AG2 agent, with its own OpenTelemetry spans. It reports each call's usage a second time, in a span of its own."""

import asyncio

from ag2 import Agent
from ag2.config import OpenAIConfig
from ag2.middleware import TelemetryMiddleware
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
telemetry = TelemetryMiddleware(tracer_provider=provider, agent_name="support")

agent = Agent(
    "support",
    prompt=shop.INSTRUCTIONS,
    config=OpenAIConfig("gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY),
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[telemetry],
)
print(asyncio.run(agent.ask(shop.QUESTION)).body)
