"""What the model says, whichever API it is asked through."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

ANSWER = "CANARY It is sunny in Paris, and I could not find the order."
THOUGHT = "CANARY The customer asks two things."
ARGUMENTS = {"get_weather": {"city": "CANARY Paris"}, "lookup_order": {"order_id": "CANARY-42"}}

# The tools by which an agent passes the question to `support`, and their arguments.
DELEGATIONS = {
    "ask_support": {"query": "CANARY the weather and the order"},
    "transfer_to_agent": {"agent_name": "support"},
    "transfer_to_support": {},
}


@dataclass(frozen=True)
class Usage:
    """Tokens as the GenAI conventions count them: input includes the cache, and output the reasoning."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    reasoning: int


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, str]


@dataclass(frozen=True)
class Turn:
    """One reply of the model: calls of tools, or else the answer."""

    number: int
    model: str
    calls: list[ToolCall]
    usage: Usage


def next_turn(number: int, model: str, tools: list[str], results: list[str]) -> Turn:
    """Call both tools at once, or delegate if they are not offered, and answer when the results have come.

    Each result is given by the id of its call or the name of its tool. An id ends with that name.
    """
    calls = [
        ToolCall(f"call_{number}_{name}", offered, arguments)
        for offered in tools
        for name, arguments in ARGUMENTS.items()
        if offered.endswith(name)  # some frameworks add a prefix
    ]
    if calls:
        # An agent that was handed the conversation sees the result of the handoff, which is not its own.
        results = [result for result in results if not result.endswith(tuple(DELEGATIONS))]
    else:
        calls = [ToolCall(f"call_{number}_{name}", name, DELEGATIONS[name]) for name in tools if name in DELEGATIONS]
    if calls and not results:
        # The cache is smaller than the rest of the input, so its size does not show whether a count includes it.
        return Turn(number, model, calls, Usage(input=1200, output=80, cache_read=256, cache_write=128, reasoning=32))
    return Turn(number, model, [], Usage(input=1500, output=120, cache_read=1152, cache_write=64, reasoning=64))
