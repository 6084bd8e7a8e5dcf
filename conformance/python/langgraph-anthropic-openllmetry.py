# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "httpx==0.29.0",
#   "langchain==1.7.1",
#   "langchain-anthropic==1.9.3",
#   "langgraph==1.3.6",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""LangGraph streams from Claude, async, under OpenLLMetry."""

import asyncio
import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_anthropic import ChatAnthropic
from traceloop.sdk import Traceloop

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)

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
