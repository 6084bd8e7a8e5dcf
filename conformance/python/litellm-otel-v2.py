# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "litellm==1.115.1",
#   "opentelemetry-exporter-otlp-proto-http==1.45.2",
#   "opentelemetry-sdk==1.45.2",
#   "tenacity==9.2.1",
# ]
# ///
"""LiteLLM on Anthropic's API, with the second version of its OpenTelemetry callback."""

import asyncio
import json
import os

import litellm
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from tenacity import retry, stop_after_attempt

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
os.environ["LITELLM_OTEL_V2"] = "true"
os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/protobuf"
os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = "http://localhost:4318"
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
litellm.callbacks = ["otel"]

model = {"model": "anthropic/claude-haiku-4-5", "api_base": shop.MODEL_URL, "api_key": shop.API_KEY}
# With LiteLLM's own num_retries, the attempt that succeeds has no span.
complete = retry(stop=stop_after_attempt(2))(litellm.acompletion)
tracer = trace.get_tracer("shop")  # the agent and its tools are this program's own, and so are their spans


def execute_tool(name: str, arguments: str) -> str:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    with tracer.start_as_current_span(name, attributes=attributes):
        return shop.TOOLS[name](**json.loads(arguments))


@tracer.start_as_current_span("support", attributes=shop.AGENT_ATTRIBUTES)
async def support(question: str) -> str:
    messages = [{"role": "system", "content": shop.INSTRUCTIONS}, {"role": "user", "content": question}]
    while True:
        completion = await complete(**model, messages=messages, tools=shop.OPENAI_TOOLS)
        reply = completion.choices[0].message
        if not reply.tool_calls:
            return str(reply.content)
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            try:
                result = execute_tool(call.function.name, call.function.arguments)
            except LookupError as error:
                result = str(error)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def main() -> None:
    print(await support(shop.QUESTION))
    await asyncio.sleep(1)  # LiteLLM ends its spans in the background, and only those of async calls


asyncio.run(main())
