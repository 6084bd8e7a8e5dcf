# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "crewai==1.15.44",
#   "openinference-instrumentation-crewai==1.1.21",
#   "openinference-instrumentation-openai==0.1.81",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""A CrewAI crew, traced by OpenInference. The model calls come from its instrumentation of OpenAI's SDK."""

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
CrewAIInstrumentor().instrument(tracer_provider=provider)
OpenAIInstrumentor().instrument(tracer_provider=provider)

agent = Agent(
    role="support",
    goal=shop.INSTRUCTIONS,
    backstory="CANARY You know the shop well.",
    llm=LLM(model="openai/gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY),
    tools=[tool(shop.get_weather), tool(shop.lookup_order)],
)
task = Task(description=shop.QUESTION, expected_output="CANARY A short answer.", agent=agent)
print(Crew(name="shop", agents=[agent], tasks=[task], tracing=False).kickoff())
