# /// script
# requires-python = ">=3.11"
# dependencies = ["flask==3.1.2"]
# ///
"""A scripted model, and the service behind the agent's tools: uv run server.py [PORT].

The first request for a model gets a 429. GET /truth says what has happened since the start.
"""

import json
import sys
import threading
from dataclasses import asdict
from types import ModuleType

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue

import anthropic_messages
import gemini
import openai_chat
import openai_responses
from script import DELEGATIONS, Json, Turn, next_turn

PORT = 8400

app = Flask(__name__)
lock = threading.Lock()
truth = dict.fromkeys(
    ["model_calls", "refused_model_calls", "tool_calls", "failed_tool_calls"]
    + ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens"],
    0,
)


@app.get("/truth")
def get_truth() -> ResponseReturnValue:
    return truth


@app.post("/v1/chat/completions")
def post_chat() -> ResponseReturnValue:
    return serve(openai_chat, request.get_json())


@app.post("/v1/responses")
def post_response() -> ResponseReturnValue:
    return serve(openai_responses, request.get_json())


@app.post("/v1/messages")
def post_message() -> ResponseReturnValue:
    return serve(anthropic_messages, request.get_json())


@app.post("/v1beta/models/<model>:<method>")
def post_content(model: str, method: str) -> ResponseReturnValue:
    return serve(gemini, request.get_json() | {"model": model, "stream": method == "streamGenerateContent"})


@app.get("/tools/get_weather")
def get_weather() -> ResponseReturnValue:
    with lock:
        truth["tool_calls"] += 1
    return "CANARY sunny"


@app.get("/tools/lookup_order")
def lookup_order() -> ResponseReturnValue:
    with lock:
        truth["tool_calls"] += 1
        truth["failed_tool_calls"] += 1
    return "CANARY no such order", 404


def serve(api: ModuleType, body: Json) -> ResponseReturnValue:
    with lock:
        if truth["refused_model_calls"] == 0:
            truth["refused_model_calls"] += 1
            return api.RATE_LIMIT, 429, {"Retry-After": "1"}
        turn = next_turn(truth["model_calls"] + 1, body["model"], api.tools(body), api.results(body))
        count(turn, api.UNSUPPORTED)
    if body.get("stream"):
        return Response(map(server_sent, api.stream(turn, body)), mimetype="text/event-stream")
    return dict(api.reply(turn))


def count(turn: Turn, unsupported: list[str]) -> None:
    """Add a turn to the truth, but for the counts that its API has no field for."""
    truth["model_calls"] += 1
    truth["tool_calls"] += sum(call.name in DELEGATIONS for call in turn.calls)  # these never reach /tools
    for name, tokens in asdict(turn.usage).items():
        if name not in unsupported:
            truth[f"{name}_tokens"] += tokens


def server_sent(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


if __name__ == "__main__":
    app.run("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else PORT)
