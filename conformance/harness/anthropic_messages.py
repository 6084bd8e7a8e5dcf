"""Anthropic's messages. Its input count leaves out the cache."""

import json
from collections.abc import Iterator

from script import ANSWER, Json, Turn

UNSUPPORTED = ["reasoning"]
RATE_LIMIT = {"type": "error", "error": {"type": "rate_limit_error", "message": "CANARY Rate limit reached"}}


def tools(request: Json) -> list[str]:
    return [tool["name"] for tool in request.get("tools") or []]


def results(request: Json) -> list[str]:
    blocks = [block for message in request["messages"] for block in message["content"] if isinstance(block, dict)]
    return [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]


def reply(turn: Turn) -> Json:
    calls = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in turn.calls]
    return {
        "id": f"msg_{turn.number}",
        "type": "message",
        "role": "assistant",
        "model": turn.model,
        "content": calls or [{"type": "text", "text": ANSWER}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": turn.usage.input - turn.usage.cache_read - turn.usage.cache_write,
            "output_tokens": turn.usage.output,
            "cache_read_input_tokens": turn.usage.cache_read,
            "cache_creation_input_tokens": turn.usage.cache_write,
        },
    }


def stream(turn: Turn, request: Json) -> Iterator[Json]:
    whole = reply(turn)
    start: Json = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    end = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": end, "usage": whole["usage"]}
    yield {"type": "message_stop"}
