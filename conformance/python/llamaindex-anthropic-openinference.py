# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "anthropic==0.125.0",
#   "llama-index-core==0.14.26",
#   "llama-index-llms-anthropic==0.13.2",
#   "openinference-instrumentation-llama-index==4.6.1",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""LlamaIndex streams from Claude, under OpenInference."""

import asyncio

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.anthropic import Anthropic
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
LlamaIndexInstrumentor().instrument()


async def main() -> None:
    agent = FunctionAgent(
        name="support",
        llm=Anthropic(model="claude-haiku-4-5", base_url=shop.MODEL_URL, api_key=shop.API_KEY),
        system_prompt=shop.INSTRUCTIONS,
        tools=[shop.get_weather, shop.lookup_order],
    )
    print(await agent.run(shop.QUESTION))


asyncio.run(main())
