# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langfuse==5.4.0",
#   "openai==3.77.0",
# ]
# ///
"""OpenAI's responses, streamed, under Langfuse's wrapper and decorators."""

import json

from langfuse import Langfuse, observe
from langfuse.openai import OpenAI

import shop

# Connect to tracefixd.
Langfuse(base_url="http://localhost:4318", public_key="unused", secret_key="unused")

client = OpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
tools = {name: observe(as_type="tool")(function) for name, function in shop.TOOLS.items()}
schemas = [{"type": "function", "name": name, "parameters": schema} for name, schema in shop.SCHEMAS.items()]


@observe(as_type="agent")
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
