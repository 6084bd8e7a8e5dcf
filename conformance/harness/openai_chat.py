"""OpenAI's chat completions."""

import json
from collections.abc import Iterator

from script import ANSWER, Json, Turn

UNSUPPORTED = ["cache_write"]
RATE_LIMIT = {"error": {"type": "requests", "code": "rate_limit_exceeded", "message": "CANARY Rate limit reached"}}


def tools(request: Json) -> list[str]:
    return [tool["function"]["name"] for tool in request.get("tools") or []]


def results(request: Json) -> list[str]:
    return [message.get("tool_call_id", "") for message in request["messages"] if message["role"] == "tool"]


def reply(turn: Turn) -> Json:
    message: Json = {"role": "assistant", "content": ANSWER}
    if turn.calls:
        message["content"] = None
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
            for c in turn.calls
        ]
    return {
        "id": f"chatcmpl-{turn.number}",
        "object": "chat.completion",
        "created": 1790000000,
        "model": turn.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if turn.calls else "stop"}],
        "usage": {
            "prompt_tokens": turn.usage.input,
            "completion_tokens": turn.usage.output,
            "total_tokens": turn.usage.input + turn.usage.output,
            "prompt_tokens_details": {"cached_tokens": turn.usage.cache_read},
            "completion_tokens_details": {"reasoning_tokens": turn.usage.reasoning},
        },
    }


def stream(turn: Turn, request: Json) -> Iterator[Json | str]:
    whole = reply(turn)
    choice = whole["choices"][0]
    chunk = whole | {"object": "chat.completion.chunk", "usage": None}
    deltas: list[Json] = [{"role": "assistant", "content": choice["message"]["content"]}]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        deltas.append({"tool_calls": [call | {"index": index}]})
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield chunk | {"choices": [], "usage": whole["usage"]}
    yield "[DONE]"
