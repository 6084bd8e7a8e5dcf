# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openai==2.54.0",
#   "openlit==1.45.0",
# ]
# ///
"""OpenAI's SDK, traced by OpenLIT."""

import json
from pathlib import Path

import openlit
from openai import OpenAI
from opentelemetry import trace

import shop

# Connect to tracefixd. Without prices of its own, OpenLIT downloads a list.
prices = str(Path(__file__).with_name("openlit-prices.json"))
openlit.init(application_name="shop", otlp_endpoint="http://localhost:4318", disable_metrics=True, pricing_json=prices)

client = OpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
tracer = trace.get_tracer("shop")  # the agent and its tools are this program's own, and so are their spans


def execute_tool(name: str, arguments: str) -> str:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    with tracer.start_as_current_span(name, attributes=attributes):
        return shop.TOOLS[name](**json.loads(arguments))


@tracer.start_as_current_span("support", attributes=shop.AGENT_ATTRIBUTES)
def support(question: str) -> str:
    messages = [{"role": "system", "content": shop.INSTRUCTIONS}, {"role": "user", "content": question}]
    while True:
        completion = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=shop.OPENAI_TOOLS)
        reply = completion.choices[0].message
        if not reply.tool_calls:
            return str(reply.content)
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            try:
                result = execute_tool(call.function.name, call.function.arguments)
            except LookupError as error:
                result = str(error)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


print(support(shop.QUESTION))
