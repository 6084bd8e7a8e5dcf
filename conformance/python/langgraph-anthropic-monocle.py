# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "anthropic==2.25.0",
#   "langchain==1.5.0",
#   "langchain-anthropic==1.9.3",
#   "langgraph==1.2.22",
#   "monocle-apptrace==0.8.15",
#   "opentelemetry-exporter-otlp-proto-http==1.45.2",
#   "opentelemetry-sdk==1.45.2",
# ]
# ///
"""A LangGraph agent on Claude, traced by Monocle. Only the traces that Anthropic's SDK adds have the cache counts."""

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, ToolRetryMiddleware
from langchain_anthropic import ChatAnthropic
from monocle_apptrace import setup_monocle_telemetry
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
setup_monocle_telemetry(workflow_name="shop", span_processors=[BatchSpanProcessor(OTLPSpanExporter())])

agent = create_agent(
    ChatAnthropic(model="claude-sonnet-4-5", base_url=shop.MODEL_URL, api_key=shop.API_KEY, max_retries=0),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[
        ModelRetryMiddleware(max_retries=1),  # so the 429 is a failed call of its own
        ToolRetryMiddleware(max_retries=0),  # tells the model of a tool's failure
    ],
)
print(agent.invoke({"messages": [shop.QUESTION]})["messages"][-1].text)
