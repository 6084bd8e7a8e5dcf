# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "mlflow-skinny==3.19.0",
#   "openai==3.77.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
# ]
# ///
"""OpenAI's SDK, traced by MLflow."""

import json
import os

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
    messages = [{"role": "system", "content": shop.INSTRUCTIONS}, {"role": "user", "content": question}]
    while True:
        completion = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=shop.OPENAI_TOOLS)
        reply = completion.choices[0].message
        if not reply.tool_calls:
            return str(reply.content)
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            try:
                result = tools[call.function.name](**json.loads(call.function.arguments))
            except LookupError as error:
                result = str(error)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


print(support(shop.QUESTION))
