# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "agno==3.3.7",
#   "anthropic==0.125.0",
#   "openlit==1.45.0",
# ]
# ///
"""An Agno agent on Anthropic's API, traced by OpenLIT."""

from pathlib import Path

import openlit
from agno.agent import Agent
from agno.models.anthropic import Claude

import shop

# Connect to tracefixd. Without prices of its own, OpenLIT downloads a list.
prices = str(Path(__file__).with_name("openlit-prices.json"))
openlit.init(application_name="shop", otlp_endpoint="http://localhost:4318", disable_metrics=True, pricing_json=prices)

agent = Agent(
    name="support",
    model=Claude(id="claude-haiku-4-5", api_key=shop.API_KEY, client_params={"base_url": shop.MODEL_URL}),
    instructions=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    telemetry=False,
)
print(agent.run(shop.QUESTION).content)
