# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "anthropic==2.25.0",
#   "mlflow-skinny==3.19.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
# ]
# ///
"""Anthropic's SDK under MLflow."""

import os
from typing import Any

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow
from anthropic import Anthropic

import shop

# Connect to tracefixd.
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://localhost:4318/v1/traces"
os.environ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] = "http/protobuf"
mlflow.anthropic.autolog()

client = Anthropic(base_url=shop.MODEL_URL, api_key=shop.API_KEY)
tools = {name: mlflow.trace(span_type="TOOL")(function) for name, function in shop.TOOLS.items()}
schemas = [{"name": name, "input_schema": schema} for name, schema in shop.SCHEMAS.items()]


def result_of(call: Any) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": call.id}
    try:
        return result | {"content": tools[call.name](**call.input)}
    except LookupError as error:
        return result | {"content": str(error), "is_error": True}


@mlflow.trace(span_type="AGENT")
def support(question: str) -> str:
    messages: list[dict[str, Any]] = [{"role": "user", "content": question}]
    while True:
        reply = client.messages.create(
            model="claude-haiku-4-5", max_tokens=1000, system=shop.INSTRUCTIONS, messages=messages, tools=schemas
        )
        results = [result_of(block) for block in reply.content if block.type == "tool_use"]
        if not results:
            return str(reply.content[-1].text)
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


print(support(shop.QUESTION))
