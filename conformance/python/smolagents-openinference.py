# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openai==3.77.0",
#   "openinference-instrumentation-smolagents==0.1.43",
#   "opentelemetry-exporter-otlp-proto-http==1.46.1",
#   "opentelemetry-sdk==1.46.1",
#   "smolagents==1.26.0",
# ]
# ///
"""An agent of smolagents, traced by OpenInference."""

from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from smolagents import OpenAIModel, ToolCallingAgent, tool

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
SmolagentsInstrumentor().instrument(tracer_provider=provider)


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city.

    Args:
        city: Its name.
    """
    return shop.get_weather(city)


@tool
def lookup_order(order_id: str) -> str:
    """Find an order.

    Args:
        order_id: Its number.
    """
    return shop.lookup_order(order_id)


model = OpenAIModel("gpt-5-mini", api_base=shop.OPENAI_URL, api_key=shop.API_KEY)
# The scripted model never calls final_answer, so the agent asks for the answer after one step.
agent = ToolCallingAgent(name="support", model=model, tools=[get_weather, lookup_order], max_steps=1, verbosity_level=0)
print(agent.run(shop.QUESTION))
