# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "anthropic==2.25.0",
#   "langchain-anthropic==1.9.3",
#   "langchain==1.5.0",
#   "langgraph==1.2.22",
#   "langsmith==0.18.5",
#   "openinference-instrumentation-langchain==0.1.80",
#   "opentelemetry-exporter-otlp-proto-http==1.45.2",
#   "opentelemetry-sdk==1.45.2",
# ]
# ///
"""LangGraph on Claude, under both LangSmith's own tracer and OpenInference. Anthropic's SDK adds a trace a call."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_core.tracers.langchain import wait_for_all_tracers
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
LangChainInstrumentor().instrument()
os.environ["LANGSMITH_TRACING"] = "true"
os.environ["LANGSMITH_ENDPOINT"] = "http://localhost:4318"
os.environ["LANGSMITH_PROJECT"] = "support-prod"  # not the name of the service

agent = create_agent(
    ChatAnthropic(model="claude-sonnet-4-5", base_url=shop.MODEL_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)
print(agent.invoke({"messages": [shop.QUESTION]})["messages"][-1].text)
wait_for_all_tracers()
