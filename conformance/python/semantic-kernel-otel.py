# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
#   "semantic-kernel==1.45.0",
# ]
# ///
"""A Semantic Kernel agent, with its own OpenTelemetry spans."""

import asyncio
import os

# Semantic Kernel reads this when it is imported.
os.environ["SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE"] = "true"
from openai import AsyncOpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import kernel_function

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)

kernel = Kernel()
kernel.add_functions("shop", [kernel_function(shop.get_weather), kernel_function(shop.lookup_order)])
client = AsyncOpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
service = OpenAIChatCompletion(ai_model_id="gpt-5-mini", async_client=client)
agent = ChatCompletionAgent(name="support", instructions=shop.INSTRUCTIONS, service=service, kernel=kernel)
print(asyncio.run(agent.get_response(shop.QUESTION)))
