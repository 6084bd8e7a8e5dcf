"""OpenAI's responses."""

import json
from collections.abc import Iterator

import openai_chat
from script import ANSWER, THOUGHT, Json, Turn

UNSUPPORTED = openai_chat.UNSUPPORTED
RATE_LIMIT = openai_chat.RATE_LIMIT


def tools(request: Json) -> list[str]:
    return [tool["name"] for tool in request.get("tools") or []]


def results(request: Json) -> list[str]:
    items = [item for item in request["input"] if isinstance(item, dict)]
    return [item["call_id"] for item in items if item.get("type") == "function_call_output"]


def reply(turn: Turn) -> Json:
    thought = {"type": "reasoning", "id": f"rs_{turn.number}", "summary": [{"type": "summary_text", "text": THOUGHT}]}
    calls = [
        {"type": "function_call", "id": f"fc_{c.id}", "call_id": c.id, "name": c.name}
        | {"arguments": json.dumps(c.arguments), "status": "completed"}
        for c in turn.calls
    ]
    answer = {
        "type": "message",
        "id": f"msg_{turn.number}",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": ANSWER, "annotations": []}],
    }
    return {
        "id": f"resp_{turn.number}",
        "object": "response",
        "created_at": 1790000000,
        "status": "completed",
        "model": turn.model,
        "output": [thought, *calls] if calls else [thought, answer],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": turn.usage.input,
            "output_tokens": turn.usage.output,
            "total_tokens": turn.usage.input + turn.usage.output,
            "input_tokens_details": {"cached_tokens": turn.usage.cache_read},
            "output_tokens_details": {"reasoning_tokens": turn.usage.reasoning},
        },
    }


def stream(turn: Turn, request: Json) -> Iterator[Json]:
    whole = reply(turn)
    start: Json = whole | {"status": "in_progress", "output": [], "usage": None}
    events: list[Json] = [{"type": "response.created", "response": start}]
    for index, item in enumerate(whole["output"]):
        events += [event | {"output_index": index} for event in item_events(item)]
    events.append({"type": "response.completed", "response": whole})
    for number, event in enumerate(events):
        yield event | {"sequence_number": number}


def item_events(item: Json) -> Iterator[Json]:
    added = {"type": "response.output_item.added"}
    of_item = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield added | {"item": item | {"arguments": "", "status": "in_progress"}}
        yield of_item | {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
        yield of_item | {"type": "response.function_call_arguments.done", "arguments": item["arguments"]}
    elif item["type"] == "message":
        part, of_part = item["content"][0], of_item | {"content_index": 0}
        yield added | {"item": item | {"content": [], "status": "in_progress"}}
        yield of_part | {"type": "response.content_part.added", "part": part | {"text": ""}}
        yield of_part | {"type": "response.output_text.delta", "delta": ANSWER, "logprobs": []}
        yield of_part | {"type": "response.output_text.done", "text": ANSWER, "logprobs": []}
        yield of_part | {"type": "response.content_part.done", "part": part}
    else:
        yield added | {"item": item}
    yield {"type": "response.output_item.done", "item": item}
