# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openai==2.54.0",
#   "openlit==1.45.0",
# ]
# ///
"""OpenAI's SDK, traced by OpenLIT."""

from functools import partial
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


def execute_tool(name: str, arguments: dict[str, str]) -> str:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    with tracer.start_as_current_span(name, attributes=attributes):
        return shop.TOOLS[name](**arguments)


@tracer.start_as_current_span("support", attributes=shop.AGENT_ATTRIBUTES)
def support(question: str) -> str:
    complete = partial(client.chat.completions.create, model="gpt-5-mini")
    return shop.tool_loop(question, complete, execute_tool)


print(support(shop.QUESTION))
