"""Gemini's generateContent. Its output count leaves out the reasoning."""

from collections.abc import Iterator

from script import ANSWER, Json, Turn

UNSUPPORTED = ["cache_write"]
RATE_LIMIT = {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "CANARY Rate limit reached"}}


def tools(request: Json) -> list[str]:
    return [f["name"] for tool in request.get("tools") or [] for f in tool.get("functionDeclarations", [])]


def results(request: Json) -> list[str]:
    parts = [part for content in request["contents"] for part in content["parts"]]
    return [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]


def reply(turn: Turn) -> Json:
    calls: list[Json] = [{"functionCall": {"name": c.name, "args": c.arguments}} for c in turn.calls]
    content = {"role": "model", "parts": calls or [{"text": ANSWER}]}
    return {
        "responseId": f"response-{turn.number}",
        "modelVersion": turn.model,
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": turn.usage.input,
            "cachedContentTokenCount": turn.usage.cache_read,
            "candidatesTokenCount": turn.usage.output - turn.usage.reasoning,
            "thoughtsTokenCount": turn.usage.reasoning,
            "totalTokenCount": turn.usage.input + turn.usage.output,
        },
    }


def stream(turn: Turn, request: Json) -> Iterator[Json]:
    yield reply(turn)
