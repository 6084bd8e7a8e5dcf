# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "agno==3.1.10",
#   "anthropic==2.25.0",
#   "openinference-instrumentation-agno==1.0.15",
#   "opentelemetry-exporter-otlp-proto-http==1.46.1",
#   "opentelemetry-sdk==1.46.1",
# ]
# ///
"""An Agno agent on Anthropic's API, traced by OpenInference. Anthropic's SDK adds spans of its own."""

from agno.agent import Agent
from agno.models.anthropic import Claude
from openinference.instrumentation.agno import AgnoInstrumentor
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
AgnoInstrumentor().instrument()

agent = Agent(
    name="support",
    model=Claude(id="claude-haiku-4-5", api_key=shop.API_KEY, client_params={"base_url": shop.MODEL_URL}),
    instructions=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    telemetry=False,
)
print(agent.run(shop.QUESTION).content)
