"""What every program shares: where the scripted model is, what it is asked, and its two tools."""

import json
import os
from collections.abc import Callable
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

MODEL_URL = os.environ.get("MODEL_URL", "http://127.0.0.1:8400")
OPENAI_URL = f"{MODEL_URL}/v1"
API_KEY = "made-up"

INSTRUCTIONS = "CANARY You help the customers of a shop."
QUESTION = "CANARY What is the weather in Paris, and where is my order 42?"


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return ask("get_weather")


def lookup_order(order_id: str) -> str:
    """Find an order."""
    return ask("lookup_order")


def ask(tool: str) -> str:
    try:
        with urlopen(f"{MODEL_URL}/tools/{tool}") as reply:
            return str(reply.read().decode())
    except HTTPError as error:
        raise LookupError(error.read().decode()) from None


# For the programs that call a model's SDK with no framework.
TOOLS: dict[str, Callable[..., str]] = {"get_weather": get_weather, "lookup_order": lookup_order}
SCHEMAS = {
    "get_weather": {"type": "object", "properties": {"city": {"type": "string"}}},
    "lookup_order": {"type": "object", "properties": {"order_id": {"type": "string"}}},
}
OPENAI_TOOLS = [{"type": "function", "function": {"name": name, "parameters": SCHEMAS[name]}} for name in TOOLS]
AGENT_ATTRIBUTES = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}


def tool_loop(question: str, complete: Callable[..., Any], execute_tool: Callable[[str, dict[str, Any]], str]) -> str:
    """Ask a model in OpenAI's format, and run the tools that it calls, until it answers."""
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}]
    while True:
        reply = complete(messages=messages, tools=OPENAI_TOOLS).choices[0].message
        if not reply.tool_calls:
            return str(reply.content)
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            try:
                result = execute_tool(call.function.name, json.loads(call.function.arguments))
            except LookupError as error:
                result = str(error)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
