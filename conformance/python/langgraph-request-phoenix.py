# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "arize-phoenix-otel==0.17.2",
#   "langchain==1.7.1",
#   "langchain-openai==1.8.11",
#   "langgraph==1.3.6",
#   "openinference-instrumentation-langchain==0.1.90",
#   "openinference-instrumentation-openai==0.1.81",
# ]
# ///
"""LangGraph streams from OpenAI within a request's span, under both instrumentations that Phoenix turns on."""

import asyncio

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from opentelemetry import trace
from phoenix.otel import register

import shop

# Connect to tracefixd.
register(
    endpoint="http://localhost:4318/v1/traces", project_name="shop", auto_instrument=True, batch=True, verbose=False
)

agent = create_agent(
    ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY, stream_usage=True),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],
)


async def main() -> None:
    async for chunk, _ in agent.astream({"messages": [shop.QUESTION]}, {}, stream_mode="messages"):
        print(chunk.text, end="")


with trace.get_tracer("shop").start_as_current_span("POST /ask", kind=trace.SpanKind.SERVER):
    asyncio.run(main())
