# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "logfire==6.3.0",
#   "openai-agents==0.30.0",
# ]
# ///
"""An agent of the OpenAI Agents SDK, traced by Logfire."""

import os

import logfire
from agents import Agent, OpenAIResponsesModel, Runner, function_tool
from openai import AsyncOpenAI

import shop

# Connect to tracefixd.
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://localhost:4318/v1/traces"
logfire.configure(service_name="shop", send_to_logfire=False, console=False)
logfire.instrument_openai_agents()

model = OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
tools = [function_tool(shop.get_weather), function_tool(shop.lookup_order)]
agent = Agent(name="support", instructions=shop.INSTRUCTIONS, model=model, tools=tools)
print(Runner.run_sync(agent, shop.QUESTION).final_output)
