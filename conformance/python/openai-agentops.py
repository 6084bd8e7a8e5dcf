# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "agentops==0.4.21",
#   "openai==3.77.0",
#   "opentelemetry-exporter-otlp-proto-http==1.38.0",
# ]
# ///
"""OpenAI's SDK, traced by AgentOps. A tool has a span for the model's request, and one for its execution."""

from functools import partial

import agentops
from openai import OpenAI

import shop

# Connect to tracefixd. With no API key, AgentOps does not sign in to its own service.
agentops.init(
    exporter_endpoint="http://localhost:4318/v1/traces", auto_start_session=False, log_session_replay_url=False
)

client = OpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
tools = {name: agentops.tool(function) for name, function in shop.TOOLS.items()}


@agentops.agent
def support(question: str) -> str:
    complete = partial(client.chat.completions.create, model="gpt-5-mini")
    return shop.tool_loop(question, complete, lambda name, arguments: tools[name](**arguments))


print(support(shop.QUESTION))
