# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "httpx==0.29.0",
#   "openai==3.77.0",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""OpenAI's responses, streamed, under OpenLLMetry."""

import json
import os

from openai import OpenAI
from traceloop.sdk import Traceloop
from traceloop.sdk.decorators import agent, tool

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)

client = OpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
tools = {name: tool(name=name)(function) for name, function in shop.TOOLS.items()}
schemas = [{"type": "function", "name": name, "parameters": schema} for name, schema in shop.SCHEMAS.items()]


@agent(name="support")
def support(question: str) -> str:
    items = [{"role": "user", "content": question}]
    while True:
        for event in client.responses.create(
            model="gpt-5-mini", instructions=shop.INSTRUCTIONS, input=items, tools=schemas, stream=True
        ):
            if event.type == "response.completed":
                reply = event.response
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return str(reply.output_text)
        for call in calls:
            try:
                result = tools[call.name](**json.loads(call.arguments))
            except LookupError as error:
                result = str(error)
            items += [call.model_dump(), {"type": "function_call_output", "call_id": call.call_id, "output": result}]


print(support(shop.QUESTION))
