# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "haystack-ai==3.4.1",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-haystack==2.0.0",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""A Haystack agent, with Haystack's OpenTelemetry tracer."""

from haystack import tracing
from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import tool
from haystack.utils import Secret
from haystack_integrations.tracing.opentelemetry import OpenTelemetryTracer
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
tracing.enable_tracing(OpenTelemetryTracer(trace.get_tracer("haystack")))
tracing.tracer.is_content_tracing_enabled = True  # the token counts are in the replies

model = OpenAIChatGenerator(model="gpt-5-mini", api_base_url=shop.OPENAI_URL, api_key=Secret.from_token(shop.API_KEY))
tools = [tool(shop.get_weather), tool(shop.lookup_order)]
agent = Agent(chat_generator=model, system_prompt=shop.INSTRUCTIONS, tools=tools)
print(agent.run(messages=[ChatMessage.from_user(shop.QUESTION)])["last_message"].text)
