# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "langchain-openai==1.8.11",
#   "langchain==1.7.1",
#   "langfuse==5.4.0",
#   "langgraph-supervisor==0.0.31",
#   "langgraph==1.3.6",
# ]
# ///
"""A LangGraph supervisor that hands over to an agent, traced by Langfuse."""

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler
from langgraph_supervisor import create_supervisor

import shop

# Connect to tracefixd. The SDK wants keys, and any will do.
Langfuse(base_url="http://localhost:4318", public_key="unused", secret_key="unused")
tracing = {"callbacks": [CallbackHandler()]}

model = ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY)
support = create_agent(
    model,
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)
desk = create_supervisor([support], model=model, prompt="CANARY Route the question.").compile(name="desk")
print(desk.invoke({"messages": [shop.QUESTION]}, tracing)["messages"][-1].text)
