# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain==1.7.1",
#   "langchain-google-genai==4.6.0",
#   "langfuse==5.4.0",
#   "langgraph==1.3.6",
# ]
# ///
"""LangGraph streams from Gemini, async, under Langfuse."""

import asyncio

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_google_genai import ChatGoogleGenerativeAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler

import shop

# Connect to tracefixd.
Langfuse(base_url="http://localhost:4318", public_key="unused", secret_key="unused")

agent = create_agent(
    ChatGoogleGenerativeAI(model="gemini-2.5-flash", base_url=shop.MODEL_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],
)


async def main() -> None:
    async for chunk, _ in agent.astream(
        {"messages": [shop.QUESTION]}, {"callbacks": [CallbackHandler()]}, stream_mode="messages"
    ):
        print(chunk.text, end="")


asyncio.run(main())
