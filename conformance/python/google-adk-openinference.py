# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "google-adk==2.17.1",
#   "openinference-instrumentation-google-adk==1.1.2",
#   "opentelemetry-exporter-otlp-proto-http==1.45.2",
#   "opentelemetry-sdk==1.45.2",
# ]
# ///
"""An agent of Google's ADK on Gemini's API, traced by OpenInference."""

import asyncio
import os

from google.adk.agents import Agent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai.types import HttpRetryOptions
from openinference.instrumentation.google_adk import GoogleADKInstrumentor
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
GoogleADKInstrumentor().instrument()

os.environ["GOOGLE_API_KEY"] = shop.API_KEY
agent = Agent(
    name="support",
    model=Gemini(model="gemini-2.5-flash", base_url=shop.MODEL_URL, retry_options=HttpRetryOptions(attempts=2)),
    instruction=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    on_tool_error_callback=lambda error, **_: {"error": str(error)},  # tells the model of a tool's failure
)
asyncio.run(InMemoryRunner(agent).run_debug(shop.QUESTION))
