# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain-openai==1.8.11",
#   "langchain==1.7.1",
#   "langgraph==1.3.6",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""A LangGraph agent whose tool waits for approval and is resumed, traced by OpenLLMetry."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from traceloop.sdk import Traceloop

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    interrupt("CANARY May I?")  # when the run is resumed, the tool starts again and this returns
    return shop.get_weather(city)


agent = create_agent(
    ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0, tools=["lookup_order"])],  # tells the model of its failure
    checkpointer=InMemorySaver(),
)
thread = {"configurable": {"thread_id": "1"}}
agent.invoke({"messages": [shop.QUESTION]}, thread)
print(agent.invoke(Command(resume="CANARY Yes."), thread)["messages"][-1].text)
