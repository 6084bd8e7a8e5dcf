# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "google-genai==2.34.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-instrumentation-google-genai==1.3b0",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""Google's Gen AI SDK, which calls the tools itself, traced by OpenTelemetry's own instrumentation."""

import os

from google.genai import Client
from google.genai.types import GenerateContentConfig, HttpOptions, HttpRetryOptions
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.google_genai import GoogleGenAiSdkInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
GoogleGenAiSdkInstrumentor().instrument()

http = HttpOptions(base_url=shop.MODEL_URL, retry_options=HttpRetryOptions(attempts=2))
client = Client(api_key=shop.API_KEY, http_options=http)
config = GenerateContentConfig(system_instruction=shop.INSTRUCTIONS, tools=[shop.get_weather, shop.lookup_order])

# The agent is this program's own, and so is its span.
with trace.get_tracer("shop").start_as_current_span("support", attributes=shop.AGENT_ATTRIBUTES):
    print(client.models.generate_content(model="gemini-2.5-flash", contents=shop.QUESTION, config=config).text)
