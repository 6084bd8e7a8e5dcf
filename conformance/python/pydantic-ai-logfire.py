# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "logfire==6.3.0",
#   "pydantic-ai-slim[openai]==2.85.0",
# ]
# ///
"""A Pydantic AI agent that streams from OpenAI's responses. Logfire traces both the agent and OpenAI's SDK."""

import os

import logfire
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

import shop

# Connect to tracefixd.
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://localhost:4318/v1/traces"
logfire.configure(service_name="shop", send_to_logfire=False, console=False)
logfire.instrument_pydantic_ai()
logfire.instrument_openai()


def lookup_order(order_id: str) -> str:
    """Find an order."""
    try:
        return shop.lookup_order(order_id)
    except LookupError as error:
        raise ModelRetry(str(error)) from error  # any other error would end the run


model = OpenAIResponsesModel("gpt-5-mini", provider=OpenAIProvider(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
agent = Agent(model, name="support", instructions=shop.INSTRUCTIONS, tools=[shop.get_weather, lookup_order])
print(agent.run_stream_sync(shop.QUESTION).get_output())
