# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain==1.7.1",
#   "langchain-openai==1.8.11",
#   "langgraph==1.3.6",
#   "langsmith[otel]==0.18.5",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""A LangGraph agent, traced by LangSmith in its OpenTelemetry mode."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI

import shop

# Connect to tracefixd. These can be set outside the program instead.
os.environ["LANGSMITH_TRACING"] = "true"
os.environ["LANGSMITH_ENDPOINT"] = "http://localhost:4318"
os.environ["LANGSMITH_TRACING_MODE"] = "otel"
os.environ["OTEL_SERVICE_NAME"] = "shop"

agent = create_agent(
    ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)
print(agent.invoke({"messages": [shop.QUESTION]})["messages"][-1].text)
wait_for_all_tracers()
