# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openai==3.77.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-instrumentation-genai-openai==1.3b0",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""OpenAI's SDK, traced by OpenTelemetry's own instrumentation."""

import os
from functools import partial

from openai import OpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
OpenAIInstrumentor().instrument()

client = OpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
tracer = trace.get_tracer("shop")  # the agent and its tools are this program's own, and so are their spans


def execute_tool(name: str, arguments: dict[str, str]) -> str:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    with tracer.start_as_current_span(name, attributes=attributes):
        return shop.TOOLS[name](**arguments)


@tracer.start_as_current_span("support", attributes=shop.AGENT_ATTRIBUTES)
def support(question: str) -> str:
    complete = partial(client.chat.completions.create, model="gpt-5-mini")
    return shop.tool_loop(question, complete, execute_tool)


print(support(shop.QUESTION))
