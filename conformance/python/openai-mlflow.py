# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "mlflow-skinny==3.19.0",
#   "openai==3.77.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
# ]
# ///
"""OpenAI's SDK, traced by MLflow."""

import os
from functools import partial

import mlflow
from openai import OpenAI

import shop

# Connect to tracefixd.
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://localhost:4318/v1/traces"
os.environ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] = "http/protobuf"
mlflow.openai.autolog()

client = OpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
tools = {name: mlflow.trace(tool, span_type="TOOL") for name, tool in shop.TOOLS.items()}


@mlflow.trace(span_type="AGENT")
def support(question: str) -> str:
    complete = partial(client.chat.completions.create, model="gpt-5-mini")
    return shop.tool_loop(question, complete, lambda name, arguments: tools[name](**arguments))


print(support(shop.QUESTION))
