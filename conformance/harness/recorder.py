"""Stands in for tracefixd, and keeps the requests that carry traces."""

import gzip
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import zstandard
from flask import Flask, Response, request
from flask.typing import ResponseReturnValue

PORT = 4318

Codec = Callable[[bytes], bytes]

# For each Content-Encoding: how to decode, and how to encode.
CODECS: dict[str, tuple[Codec, Codec]] = {
    "": (bytes, bytes),
    "gzip": (gzip.decompress, gzip.compress),
    "deflate": (zlib.decompress, zlib.compress),
    "zstd": (lambda body: zstandard.ZstdDecompressor().stream_reader(body).read(), zstandard.compress),
}


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    content_type: str
    encoding: str
    body: bytes

    def without(self, private: Iterable[str]) -> "Request":
        """Blank out texts that tell of this machine. Lengths stay, so protobuf stays valid."""
        decode, encode = CODECS[self.encoding]
        body = decode(self.body)
        for text in sorted(map(str.encode, private), key=len, reverse=True):
            body = body.replace(text, b"_" * len(text))
        return replace(self, body=encode(body))

    def on_the_wire(self) -> bytes:
        head = [f"{self.method} {self.target} HTTP/1.1", f"Content-Type: {self.content_type}"]
        if self.encoding:
            head.append(f"Content-Encoding: {self.encoding}")
        head.append(f"Content-Length: {len(self.body)}")
        return "\r\n".join([*head, "", ""]).encode() + self.body


app = Flask(__name__)
requests: list[Request] = []


@app.get("/info")
def info() -> ResponseReturnValue:
    """Answer LangSmith's SDK with what matters of tracefixd's answer."""
    return {"instance_flags": {"zstd_compression_enabled": True}}


@app.route("/", methods=["POST", "PATCH"])
@app.route("/<path:path>", methods=["POST", "PATCH"])
def take(path: str = "") -> ResponseReturnValue:
    body = request.get_data()
    if not path.endswith(("v1/logs", "v1/metrics")):
        target = request.full_path.removesuffix("?")
        requests.append(Request(request.method, target, request.content_type, request.content_encoding or "", body))
    if "protobuf" in request.mimetype:
        return Response(b"", mimetype=request.mimetype)
    return {}
