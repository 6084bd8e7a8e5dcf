# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "mcp==2.4.1",
#   "openai==3.77.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-instrumentation-genai-openai==1.3b0",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""An agent whose tools are in an MCP server, which it starts. Both processes have the MCP SDK's own spans."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from openai import OpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
OpenAIInstrumentor().instrument()


def serve() -> None:
    server = MCPServer("shop")
    server.add_tool(shop.get_weather)
    server.add_tool(shop.lookup_order)
    server.run()


@trace.get_tracer("shop").start_as_current_span("support", attributes=shop.AGENT_ATTRIBUTES)
async def support(question: str) -> str:
    client = OpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
    messages = [{"role": "system", "content": shop.INSTRUCTIONS}, {"role": "user", "content": question}]
    async with Client(StdioServerParameters(command=sys.executable, args=[__file__, "serve"])) as tools:
        while True:
            completion = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=shop.OPENAI_TOOLS)
            reply = completion.choices[0].message
            if not reply.tool_calls:
                return str(reply.content)
            messages.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls:
                result = await tools.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})


if sys.argv[1:] == ["serve"]:
    serve()
else:
    print(asyncio.run(support(shop.QUESTION)))
