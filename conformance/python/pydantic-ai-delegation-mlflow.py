# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "mlflow-skinny==3.19.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "pydantic-ai-slim[openai]==2.85.0",
# ]
# ///
"""A Pydantic AI agent that delegates to another in a tool, traced by MLflow."""

import os

import mlflow
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import shop

# Connect to tracefixd.
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://localhost:4318/v1/traces"
os.environ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] = "http/protobuf"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
mlflow.pydantic_ai.autolog()


def lookup_order(order_id: str) -> str:
    """Find an order."""
    try:
        return shop.lookup_order(order_id)
    except LookupError as error:
        raise ModelRetry(str(error)) from error


model = OpenAIChatModel("gpt-5-mini", provider=OpenAIProvider(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
support = Agent(model, name="support", instructions=shop.INSTRUCTIONS, tools=[shop.get_weather, lookup_order])


async def ask_support(ctx: RunContext[None], query: str) -> str:
    """Ask the support agent."""
    return str((await support.run(query, usage=ctx.usage)).output)


triage = Agent(model, name="triage", tools=[ask_support])
print(triage.run_sync(shop.QUESTION).output)
