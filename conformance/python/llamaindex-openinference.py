# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "llama-index-core==0.14.26",
#   "llama-index-llms-openai==0.9.1",
#   "openinference-instrumentation-llama-index==4.6.1",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""A LlamaIndex agent that streams, traced by OpenInference."""

import asyncio

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
LlamaIndexInstrumentor().instrument(tracer_provider=provider)


async def main() -> None:
    with_usage = {"stream_options": {"include_usage": True}}  # or else a stream has no token counts
    agent = FunctionAgent(
        name="support",
        llm=OpenAI(model="gpt-5-mini", api_base=shop.OPENAI_URL, api_key=shop.API_KEY, additional_kwargs=with_usage),
        system_prompt=shop.INSTRUCTIONS,
        tools=[shop.get_weather, shop.lookup_order],
    )
    print(await agent.run(shop.QUESTION))


asyncio.run(main())
