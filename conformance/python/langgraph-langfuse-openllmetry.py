# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain-openai==1.8.11",
#   "langchain==1.7.1",
#   "langfuse==5.4.0",
#   "langgraph==1.3.6",
#   "traceloop-sdk==0.62.4",
# ]
# ///
"""LangGraph under both Langfuse's callback and OpenLLMetry."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler
from traceloop.sdk import Traceloop

import shop

# Connect to tracefixd.
os.environ["TRACELOOP_METRICS_ENABLED"] = "false"
Traceloop.init(app_name="shop", api_endpoint="http://localhost:4318", telemetry_enabled=False)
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
