# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain-openai==1.8.11",
#   "langchain==1.7.1",
#   "langgraph==1.3.6",
#   "langsmith==0.18.5",
#   "openinference-instrumentation-langchain==0.1.90",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""LangGraph under both LangSmith's own tracer and OpenInference."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
LangChainInstrumentor().instrument(tracer_provider=provider)
os.environ["LANGSMITH_TRACING"] = "true"
os.environ["LANGSMITH_ENDPOINT"] = "http://localhost:4318"
os.environ["LANGSMITH_PROJECT"] = "support-prod"  # not the name of the service

agent = create_agent(
    ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)
print(agent.invoke({"messages": [shop.QUESTION]})["messages"][-1].text)
wait_for_all_tracers()
