# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "ddtrace==4.16.1",
#   "langchain==1.5.0",
#   "langchain-openai==1.7.4",
#   "langgraph==1.2.22",
# ]
# ///
"""A LangGraph agent, traced by Datadog's library."""

import os

# Connect to tracefixd. These settings must be made before ddtrace is imported.
os.environ["OTEL_TRACES_EXPORTER"] = "otlp"
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://localhost:4318/v1/traces"
os.environ["DD_SERVICE"] = "shop"
os.environ["DD_INSTRUMENTATION_TELEMETRY_ENABLED"] = "false"
os.environ["DD_REMOTE_CONFIGURATION_ENABLED"] = "false"

import ddtrace.auto  # noqa: F401
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI

import shop

agent = create_agent(
    ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)
print(agent.invoke({"messages": [shop.QUESTION]})["messages"][-1].text)
