# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openinference-instrumentation-pydantic-ai==0.1.30",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
#   "pydantic-ai-slim[anthropic]==2.85.0",
# ]
# ///
"""A Pydantic AI agent on Anthropic's API. OpenInference adds its attributes to Pydantic AI's spans."""

from openinference.instrumentation.pydantic_ai import OpenInferenceSpanProcessor
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(OpenInferenceSpanProcessor())
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
Agent.instrument_all()


def lookup_order(order_id: str) -> str:
    """Find an order."""
    try:
        return shop.lookup_order(order_id)
    except LookupError as error:
        raise ModelRetry(str(error)) from error  # any other error would end the run


model = AnthropicModel("claude-haiku-4-5", provider=AnthropicProvider(base_url=shop.MODEL_URL, api_key=shop.API_KEY))
agent = Agent(model, name="support", instructions=shop.INSTRUCTIONS, tools=[shop.get_weather, lookup_order])
print(agent.run_sync(shop.QUESTION).output)
