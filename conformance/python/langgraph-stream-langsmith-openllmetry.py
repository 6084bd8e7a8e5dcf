# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain-openai==1.8.11",
#   "langchain==1.7.1",
#   "langgraph==1.3.6",
#   "langsmith==0.18.5",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""LangGraph streams from OpenAI, under both LangSmith's own tracer and OpenLLMetry."""

import asyncio
import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI
from traceloop.sdk import Traceloop

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)
os.environ["LANGSMITH_TRACING"] = "true"
os.environ["LANGSMITH_ENDPOINT"] = "http://localhost:4318"
os.environ["LANGSMITH_PROJECT"] = "support-prod"  # not the name of the service

agent = create_agent(
    ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY, stream_usage=True),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)


async def main() -> None:
    async for chunk, _ in agent.astream({"messages": [shop.QUESTION]}, {}, stream_mode="messages"):
        print(chunk.text, end="")


asyncio.run(main())
wait_for_all_tracers()
