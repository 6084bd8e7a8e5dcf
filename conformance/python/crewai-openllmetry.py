# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "crewai==1.15.56",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""A CrewAI crew, traced by OpenLLMetry."""

import os

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from traceloop.sdk import Traceloop

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)

agent = Agent(
    role="support",
    goal=shop.INSTRUCTIONS,
    backstory="CANARY You know the shop well.",
    llm=LLM(model="openai/gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY),
    tools=[tool(shop.get_weather), tool(shop.lookup_order)],
)
task = Task(description=shop.QUESTION, expected_output="CANARY A short answer.", agent=agent)
print(Crew(name="shop", agents=[agent], tasks=[task], tracing=False).kickoff())
