# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "openai-agents==0.30.0",
# ]
# ///
"""An agent of the OpenAI Agents SDK, with the SDK's own tracing."""

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_trace_processors
from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor
from openai import AsyncOpenAI

import shop

# Connect to tracefixd. Without an api_key of its own, the exporter would send your OpenAI key.
exporter = BackendSpanExporter(endpoint="http://localhost:4318/v1/traces/ingest?service=shop", api_key="unused")
set_trace_processors([BatchTraceProcessor(exporter)])

model = OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
tools = [function_tool(shop.get_weather), function_tool(shop.lookup_order)]
agent = Agent(name="support", instructions=shop.INSTRUCTIONS, model=model, tools=tools)
print(Runner.run_sync(agent, shop.QUESTION).final_output)
