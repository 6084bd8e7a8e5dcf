# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain==1.7.1",
#   "langchain-google-genai==4.6.0",
#   "langgraph==1.3.6",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""LangGraph streams from Gemini, async, under OpenLLMetry."""

import asyncio
import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_google_genai import ChatGoogleGenerativeAI
from traceloop.sdk import Traceloop

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)

agent = create_agent(
    ChatGoogleGenerativeAI(model="gemini-2.5-flash", base_url=shop.MODEL_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],
)


async def main() -> None:
    async for chunk, _ in agent.astream({"messages": [shop.QUESTION]}, {}, stream_mode="messages"):
        print(chunk.text, end="")


asyncio.run(main())
