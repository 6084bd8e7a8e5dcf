# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "strands-agents[anthropic,otel]==1.72.0",
# ]
# ///
"""A Strands agent that streams from Anthropic's API, with its own OpenTelemetry spans."""

from strands import Agent, tool
from strands.models.anthropic import AnthropicModel
from strands.telemetry import StrandsTelemetry

import shop

# Connect to tracefixd.
StrandsTelemetry().setup_otlp_exporter(endpoint="http://localhost:4318/v1/traces")

client = {"base_url": shop.MODEL_URL, "api_key": shop.API_KEY}
agent = Agent(
    name="support",
    model=AnthropicModel(model_id="claude-haiku-4-5", max_tokens=1000, client_args=client),
    system_prompt=shop.INSTRUCTIONS,
    tools=[tool(shop.get_weather), tool(shop.lookup_order)],
)
agent(shop.QUESTION)
