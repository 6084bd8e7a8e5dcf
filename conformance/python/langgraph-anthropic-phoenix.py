# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "arize-phoenix-otel==0.17.2",
#   "langchain==1.7.1",
#   "langchain-anthropic==1.9.3",
#   "langgraph==1.3.6",
#   "openinference-instrumentation-langchain==0.1.90",
#   "openinference-instrumentation-anthropic==3.1.0",
# ]
# ///
"""LangGraph streams from Claude. Phoenix's register() turns on both installed instrumentations."""

import asyncio

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_anthropic import ChatAnthropic
from phoenix.otel import register

import shop

# Connect to tracefixd.
register(
    endpoint="http://localhost:4318/v1/traces", project_name="shop", auto_instrument=True, batch=True, verbose=False
)

agent = create_agent(
    ChatAnthropic(model="claude-haiku-4-5", base_url=shop.MODEL_URL, api_key=shop.API_KEY, stream_usage=True),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],
)


async def main() -> None:
    async for chunk, _ in agent.astream({"messages": [shop.QUESTION]}, {}, stream_mode="messages"):
        print(chunk.text, end="")


asyncio.run(main())
