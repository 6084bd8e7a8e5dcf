# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain-openai==1.8.11",
#   "langchain==1.7.1",
#   "langfuse==5.4.0",
#   "langgraph==1.3.6",
#   "mlflow-skinny==3.19.0",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
# ]
# ///
"""LangGraph under both MLflow and Langfuse's callback."""

import os

import mlflow
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler

import shop

# Connect to tracefixd.
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://localhost:4318/v1/traces"
os.environ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] = "http/protobuf"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
mlflow.langchain.autolog()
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
