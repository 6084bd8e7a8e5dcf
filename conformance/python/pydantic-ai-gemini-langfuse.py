# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langfuse==5.4.0",
#   "openinference-instrumentation-google-genai==1.4.14",
#   "pydantic-ai-slim[google]==2.85.0",
# ]
# ///
"""Pydantic AI on Gemini, sent by Langfuse, with the Gemini instrumentation that Langfuse recommends."""

from google.genai import Client
from google.genai.types import HttpOptions, HttpRetryOptions
from langfuse import Langfuse
from openinference.instrumentation.google_genai import GoogleGenAIInstrumentor
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

import shop

# Connect to tracefixd.
Langfuse(base_url="http://localhost:4318", public_key="unused", secret_key="unused")
Agent.instrument_all()
GoogleGenAIInstrumentor().instrument()


def lookup_order(order_id: str) -> str:
    """Find an order."""
    try:
        return shop.lookup_order(order_id)
    except LookupError as error:
        raise ModelRetry(str(error)) from error


client = Client(
    api_key=shop.API_KEY, http_options=HttpOptions(base_url=shop.MODEL_URL, retry_options=HttpRetryOptions(attempts=2))
)
model = GoogleModel("gemini-2.5-flash", provider=GoogleProvider(client=client))
agent = Agent(model, name="support", instructions=shop.INSTRUCTIONS, tools=[shop.get_weather, lookup_order])
print(agent.run_sync(shop.QUESTION).output)
