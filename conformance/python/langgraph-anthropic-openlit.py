# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain==1.7.1",
#   "langchain-anthropic==1.9.3",
#   "langgraph==1.3.6",
#   "openlit==1.45.0",
# ]
# ///
"""LangGraph streams from Claude, under OpenLIT."""

import asyncio
from pathlib import Path

import openlit
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_anthropic import ChatAnthropic

import shop

# Connect to tracefixd. Without prices of its own, OpenLIT downloads a list.
prices = str(Path(__file__).with_name("openlit-prices.json"))
openlit.init(application_name="shop", otlp_endpoint="http://localhost:4318", disable_metrics=True, pricing_json=prices)

agent = create_agent(
    ChatAnthropic(model="claude-haiku-4-5", base_url=shop.MODEL_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],
)


async def main() -> None:
    async for chunk, _ in agent.astream({"messages": [shop.QUESTION]}, {}, stream_mode="messages"):
        print(chunk.text, end="")


asyncio.run(main())
