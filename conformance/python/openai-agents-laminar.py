# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "lmnr==0.8.2",
#   "openai-agents==0.30.0",
# ]
# ///
"""An agent of the OpenAI Agents SDK, traced by Laminar."""

from agents import Agent, OpenAIResponsesModel, Runner, function_tool
from lmnr import Laminar
from openai import AsyncOpenAI

import shop

# Connect to tracefixd.
Laminar.initialize(project_api_key="unused", base_url="http://localhost", http_port=4318, force_http=True)

model = OpenAIResponsesModel("gpt-5-mini", AsyncOpenAI(base_url=shop.OPENAI_URL, api_key=shop.API_KEY))
tools = [function_tool(shop.get_weather), function_tool(shop.lookup_order)]
agent = Agent(name="support", instructions=shop.INSTRUCTIONS, model=model, tools=tools)
print(Runner.run_sync(agent, shop.QUESTION).final_output)
