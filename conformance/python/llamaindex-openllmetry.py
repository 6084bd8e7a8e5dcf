# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "llama-index-llms-openai==0.9.1",
#   "llama-index==0.14.26",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""A LlamaIndex agent that streams, traced by OpenLLMetry."""

import asyncio
import os

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from traceloop.sdk import Traceloop

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)


async def main() -> None:
    with_usage = {"stream_options": {"include_usage": True}}  # or else a stream has no token counts
    agent = FunctionAgent(
        name="support",
        llm=OpenAI(model="gpt-5-mini", api_base=shop.OPENAI_URL, api_key=shop.API_KEY, additional_kwargs=with_usage),
        system_prompt=shop.INSTRUCTIONS,
        tools=[shop.get_weather, shop.lookup_order],
    )
    print(await agent.run(shop.QUESTION))


asyncio.run(main())
