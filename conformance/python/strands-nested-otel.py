# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "strands-agents[anthropic,otel]==1.72.0",
# ]
# ///
"""Strands with its own OpenTelemetry spans: an agent in a tool, a second turn, and a graph of two agents."""

from strands import Agent, tool
from strands.models.anthropic import AnthropicModel
from strands.multiagent import GraphBuilder
from strands.telemetry import StrandsTelemetry

import shop

# Connect to tracefixd.
StrandsTelemetry().setup_otlp_exporter(endpoint="http://localhost:4318/v1/traces")

client = {"base_url": shop.MODEL_URL, "api_key": shop.API_KEY}
model = AnthropicModel(model_id="claude-haiku-4-5", max_tokens=1000, client_args=client)
support = Agent(
    name="support",
    model=model,
    system_prompt=shop.INSTRUCTIONS,
    tools=[tool(shop.get_weather), tool(shop.lookup_order)],
)


@tool
def ask_support(query: str) -> str:
    """Ask the support agent."""
    return str(support(query))


triage = Agent(name="triage", model=model, tools=[ask_support])
triage(shop.QUESTION)
triage("CANARY Thank you.")

graph = GraphBuilder()
graph.add_node(Agent(name="writer", model=model), "write")
graph.add_node(Agent(name="editor", model=model), "edit")
graph.add_edge("write", "edit")
graph.build()(shop.QUESTION)
