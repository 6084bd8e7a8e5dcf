# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "anthropic==2.25.0",
#   "httpx==0.29.0",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""Anthropic's SDK, streaming, traced by OpenLLMetry and its decorators."""

import os
from typing import Any

from anthropic import Anthropic
from traceloop.sdk import Traceloop
from traceloop.sdk.decorators import agent, tool

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)

client = Anthropic(base_url=shop.MODEL_URL, api_key=shop.API_KEY)
tools = {name: tool(name=name)(function) for name, function in shop.TOOLS.items()}
schemas = [{"name": name, "input_schema": schema} for name, schema in shop.SCHEMAS.items()]


def result_of(call: Any) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": call.id}
    try:
        return result | {"content": tools[call.name](**call.input)}
    except LookupError as error:
        return result | {"content": str(error), "is_error": True}


@agent(name="support")
def support(question: str) -> str:
    messages: list[dict[str, Any]] = [{"role": "user", "content": question}]
    while True:
        with client.messages.stream(
            model="claude-haiku-4-5", max_tokens=1000, system=shop.INSTRUCTIONS, messages=messages, tools=schemas
        ) as stream:
            text = "".join(stream.text_stream)
            reply = stream.get_final_message()
        results = [result_of(block) for block in reply.content if block.type == "tool_use"]
        if not results:
            return text
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


print(support(shop.QUESTION))
