# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain-openai==1.8.11",
#   "langchain==1.7.1",
#   "langfuse==5.4.0",
#   "langgraph==1.3.6",
#   "langsmith==0.18.5",
# ]
# ///
"""LangGraph under both LangSmith's own tracer and Langfuse's callback."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler

import shop

# Connect to tracefixd.
os.environ["LANGSMITH_TRACING"] = "true"
os.environ["LANGSMITH_ENDPOINT"] = "http://localhost:4318"
os.environ["LANGSMITH_PROJECT"] = "support-prod"  # not the name of the service
Langfuse(base_url="http://localhost:4318", public_key="unused", secret_key="unused")
tracing = {"callbacks": [CallbackHandler()]}

agent = create_agent(
    ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)
print(agent.invoke({"messages": [shop.QUESTION]}, tracing)["messages"][-1].text)
wait_for_all_tracers()
