# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "crewai==1.15.30",
#   "openlit==1.45.0",
# ]
# ///
"""A CrewAI crew of two agents with a task each, traced by OpenLIT."""

from pathlib import Path

import openlit
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

import shop

# Connect to tracefixd. Without prices of its own, OpenLIT downloads a list.
prices = str(Path(__file__).with_name("openlit-prices.json"))
openlit.init(application_name="shop", otlp_endpoint="http://localhost:4318", disable_metrics=True, pricing_json=prices)

llm = LLM(model="openai/gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
support = Agent(
    role="support",
    goal=shop.INSTRUCTIONS,
    backstory="CANARY You know the shop well.",
    llm=llm,
    tools=[tool(shop.get_weather), tool(shop.lookup_order)],
)
editor = Agent(role="Senior Customer Reply Editor", goal="CANARY Edit.", backstory="CANARY You edit.", llm=llm)
tasks = [
    Task(description=shop.QUESTION, expected_output="CANARY A short answer.", agent=support),
    Task(description="CANARY Shorten it.", expected_output="CANARY A line.", agent=editor),
]
print(Crew(name="shop", agents=[support, editor], tasks=tasks, tracing=False).kickoff())
