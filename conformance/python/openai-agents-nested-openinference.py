# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openai-agents==0.30.0",
#   "openinference-instrumentation-openai==0.1.81",
#   "openinference-instrumentation-openai-agents==2.6.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""The OpenAI Agents SDK, streamed, with an agent in a tool, under two of OpenInference's instrumentations."""

import asyncio

from agents import Agent, OpenAIResponsesModel, Runner, function_tool
from openai import AsyncOpenAI
from openinference.instrumentation.openai import OpenAIInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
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
OpenAIAgentsInstrumentor().instrument()
OpenAIInstrumentor().instrument()

model = OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
forecaster = Agent(name="forecaster", model=model)


async def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return str((await Runner.run(forecaster, shop.get_weather(city))).final_output)


async def main() -> None:
    tools = [function_tool(get_weather), function_tool(shop.lookup_order)]
    run = Runner.run_streamed(
        Agent(name="support", instructions=shop.INSTRUCTIONS, model=model, tools=tools), shop.QUESTION
    )
    async for _ in run.stream_events():
        pass
    print(run.final_output)


asyncio.run(main())
