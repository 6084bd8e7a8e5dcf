# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain==1.7.1",
#   "langchain-anthropic==1.9.3",
#   "langfuse==5.4.0",
#   "langgraph==1.3.6",
# ]
# ///
"""A LangGraph agent on Anthropic's API, traced by Langfuse."""

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_anthropic import ChatAnthropic
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler

import shop

# Connect to tracefixd. The SDK wants keys, and any will do.
Langfuse(base_url="http://localhost:4318", public_key="unused", secret_key="unused")
tracing = {"callbacks": [CallbackHandler()]}

agent = create_agent(
    ChatAnthropic(model="claude-haiku-4-5", base_url=shop.MODEL_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)
print(agent.invoke({"messages": [shop.QUESTION]}, tracing)["messages"][-1].text)
