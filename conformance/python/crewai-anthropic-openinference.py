# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "crewai[anthropic]==1.15.56",
#   "openinference-instrumentation-anthropic==0.1.20",
#   "openinference-instrumentation-crewai==1.1.21",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
#   "wrapt==1.17.3",
# ]
# ///
"""CrewAI on Claude, under OpenInference."""

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation.anthropic import AnthropicInstrumentor
from openinference.instrumentation.crewai import CrewAIInstrumentor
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
CrewAIInstrumentor().instrument(tracer_provider=provider)
AnthropicInstrumentor().instrument(tracer_provider=provider)

agent = Agent(
    role="support",
    goal=shop.INSTRUCTIONS,
    backstory="CANARY You know the shop well.",
    llm=LLM(model="anthropic/claude-haiku-4-5", base_url=shop.MODEL_URL, api_key=shop.API_KEY),
    tools=[tool(shop.get_weather), tool(shop.lookup_order)],
)
task = Task(description=shop.QUESTION, expected_output="CANARY A short answer.", agent=agent)
print(Crew(name="shop", agents=[agent], tasks=[task], tracing=False).kickoff())
