# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "llama-index-core==0.14.26",
#   "llama-index-llms-openai==0.9.1",
#   "mlflow-skinny==3.19.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
# ]
# ///
"""A LlamaIndex agent that does not stream, traced by MLflow."""

import asyncio
import os

import mlflow
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI

import shop

# Connect to tracefixd.
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://localhost:4318/v1/traces"
os.environ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] = "http/protobuf"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
mlflow.llama_index.autolog()


async def main() -> None:
    llm = OpenAI(model="gpt-5-mini", api_base=shop.OPENAI_URL, api_key=shop.API_KEY)
    agent = FunctionAgent(
        name="support",
        llm=llm,
        streaming=False,
        system_prompt=shop.INSTRUCTIONS,
        tools=[shop.get_weather, shop.lookup_order],
    )
    print(await agent.run(shop.QUESTION))


asyncio.run(main())
