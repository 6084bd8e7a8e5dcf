# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "google-adk==2.17.1",
#   "opentelemetry-exporter-otlp-proto-http==1.45.2",
#   "opentelemetry-sdk==1.45.2",
# ]
# ///
"""Google's ADK, streamed, with its own OpenTelemetry spans: an agent transfers to a sub-agent, then an editor runs."""

import asyncio
import os

from google.adk.agents import Agent, RunConfig, SequentialAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai.types import HttpRetryOptions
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
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
os.environ["ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS"] = "true"

os.environ["GOOGLE_API_KEY"] = shop.API_KEY
model = Gemini(model="gemini-2.5-flash", base_url=shop.MODEL_URL, retry_options=HttpRetryOptions(attempts=2))
support = Agent(
    name="support",
    model=model,
    instruction=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    on_tool_error_callback=lambda error, **_: {"error": str(error)},  # tells the model of a tool's failure
)
triage = Agent(name="triage", model=model, sub_agents=[support])
desk = SequentialAgent(name="desk", sub_agents=[triage, Agent(name="editor", model=model)])
asyncio.run(InMemoryRunner(desk).run_debug(shop.QUESTION, run_config=RunConfig(streaming_mode=StreamingMode.SSE)))
