# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langsmith==0.18.5",
#   "openai==3.77.0",
# ]
# ///
"""OpenAI's responses, streamed, under LangSmith's traceable and wrap_openai."""

import json
import os

from langsmith import traceable
from langsmith.wrappers import wrap_openai
from openai import OpenAI

import shop

# Connect to tracefixd.
os.environ["LANGSMITH_TRACING"] = "true"
os.environ["LANGSMITH_ENDPOINT"] = "http://localhost:4318"
os.environ["LANGSMITH_PROJECT"] = "support"

client = wrap_openai(OpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
tools = {name: traceable(run_type="tool")(function) for name, function in shop.TOOLS.items()}
schemas = [{"type": "function", "name": name, "parameters": schema} for name, schema in shop.SCHEMAS.items()]


@traceable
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
