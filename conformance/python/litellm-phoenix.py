# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "litellm==1.115.1",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
#   "tenacity==9.2.1",
# ]
# ///
"""A tool loop on LiteLLM and Anthropic's API, traced by LiteLLM's callback for Phoenix."""

import os
import time
from functools import partial

import litellm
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
os.environ["PHOENIX_COLLECTOR_HTTP_ENDPOINT"] = "http://localhost:4318/v1/traces"
litellm.callbacks = ["arize_phoenix"]

model = {"model": "anthropic/claude-haiku-4-5", "api_base": shop.MODEL_URL, "api_key": shop.API_KEY, "num_retries": 1}
tracer = trace.get_tracer("shop")  # the agent and its tools are this program's own, and so are their spans


def execute_tool(name: str, arguments: dict[str, str]) -> str:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    with tracer.start_as_current_span(name, attributes=attributes):
        return shop.TOOLS[name](**arguments)


@tracer.start_as_current_span("support", attributes=shop.AGENT_ATTRIBUTES)
def support(question: str) -> str:
    complete = partial(litellm.completion, **model)
    return shop.tool_loop(question, complete, execute_tool)


print(support(shop.QUESTION))
time.sleep(2)  # LiteLLM runs its callbacks in the background
