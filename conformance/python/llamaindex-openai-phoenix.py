# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "arize-phoenix-otel==0.17.2",
#   "llama-index-core==0.14.26",
#   "llama-index-llms-openai==0.9.1",
#   "openinference-instrumentation-llama-index==4.6.1",
#   "openinference-instrumentation-openai==0.1.81",
# ]
# ///
"""LlamaIndex streams from OpenAI. Phoenix turns on both instrumentations, unbatched."""

import asyncio

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from phoenix.otel import register

import shop

# Connect to tracefixd. By default, each span is sent as it ends.
register(endpoint="http://localhost:4318/v1/traces", project_name="shop", auto_instrument=True, verbose=False)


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
