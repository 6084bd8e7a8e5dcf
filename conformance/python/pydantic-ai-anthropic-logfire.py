# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "logfire==6.3.0",
#   "pydantic-ai-slim[anthropic]==2.85.0",
# ]
# ///
"""Pydantic AI on Claude, with a second agent in a tool. Logfire traces the agent and Anthropic's SDK."""

import os

import logfire
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

import shop

# Connect to tracefixd.
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://localhost:4318/v1/traces"
logfire.configure(service_name="shop", send_to_logfire=False, console=False)
logfire.instrument_pydantic_ai()
logfire.instrument_anthropic()

model = AnthropicModel("claude-haiku-4-5", provider=AnthropicProvider(base_url=shop.MODEL_URL, api_key=shop.API_KEY))
forecaster = Agent(model, name="forecaster")


def lookup_order(order_id: str) -> str:
    """Find an order."""
    try:
        return shop.lookup_order(order_id)
    except LookupError as error:
        raise ModelRetry(str(error)) from error


async def get_weather(ctx: RunContext[None], city: str) -> str:
    """Get the weather in a city."""
    return str((await forecaster.run(shop.get_weather(city), usage=ctx.usage)).output)


agent = Agent(model, name="support", instructions=shop.INSTRUCTIONS, tools=[get_weather, lookup_order])
print(agent.run_sync(shop.QUESTION).output)
