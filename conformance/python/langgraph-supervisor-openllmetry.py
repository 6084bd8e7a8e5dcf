# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain-openai==1.8.11",
#   "langchain==1.7.1",
#   "langgraph-supervisor==0.0.31",
#   "langgraph==1.3.6",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""A LangGraph supervisor that hands over to an agent, traced by OpenLLMetry."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from langgraph_supervisor import create_supervisor
from traceloop.sdk import Traceloop

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)

model = ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
support = create_agent(
    model,
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)
desk = create_supervisor([support], model=model, prompt="CANARY Route the question.").compile(name="desk")
print(desk.invoke({"messages": [shop.QUESTION]})["messages"][-1].text)
