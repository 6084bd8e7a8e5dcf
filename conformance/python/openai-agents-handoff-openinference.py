# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openai-agents==0.30.0",
#   "openinference-instrumentation-openai-agents==2.6.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""The OpenAI Agents SDK with a guardrail and a handoff, traced by OpenInference."""

from agents import Agent, GuardrailFunctionOutput, OpenAIResponsesModel, Runner, function_tool, input_guardrail
from openai import AsyncOpenAI
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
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
OpenAIAgentsInstrumentor().instrument()

model = OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
support = Agent(
    name="support",
    instructions=shop.INSTRUCTIONS,
    model=model,
    tools=[function_tool(shop.get_weather), function_tool(shop.lookup_order)],
)


@input_guardrail
def polite(context: object, agent: Agent, question: object) -> GuardrailFunctionOutput:
    return GuardrailFunctionOutput(output_info="CANARY", tripwire_triggered=False)


triage = Agent(name="triage", model=model, handoffs=[support], input_guardrails=[polite])
print(Runner.run_sync(triage, shop.QUESTION).final_output)
