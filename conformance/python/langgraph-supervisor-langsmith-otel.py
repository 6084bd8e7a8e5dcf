# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain-openai==1.8.11",
#   "langchain==1.7.1",
#   "langgraph-supervisor==0.0.31",
#   "langgraph==1.3.6",
#   "langsmith[otel]==0.18.5",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""A LangGraph supervisor that hands over to an agent, traced by LangSmith in its OpenTelemetry mode."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI
from langgraph_supervisor import create_supervisor

import shop

# Connect to tracefixd. These can be set outside the program instead.
os.environ["LANGSMITH_TRACING"] = "true"
os.environ["LANGSMITH_ENDPOINT"] = "http://localhost:4318"
os.environ["LANGSMITH_TRACING_MODE"] = "otel"
os.environ["OTEL_SERVICE_NAME"] = "shop"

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
wait_for_all_tracers()
