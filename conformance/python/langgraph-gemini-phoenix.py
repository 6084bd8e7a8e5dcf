# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "arize-phoenix-otel==0.17.2",
#   "langchain-google-genai==4.6.0",
#   "langchain==1.7.1",
#   "langgraph==1.3.6",
#   "openinference-instrumentation-google-genai==1.4.14",
#   "openinference-instrumentation-langchain==0.1.90",
# ]
# ///
"""LangGraph on Gemini. Phoenix turns on both instrumentations, unbatched."""

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_google_genai import ChatGoogleGenerativeAI
from phoenix.otel import register

import shop

# Connect to tracefixd. By default, each span is sent as it ends.
register(endpoint="http://localhost:4318/v1/traces", project_name="shop", auto_instrument=True, verbose=False)

agent = create_agent(
    ChatGoogleGenerativeAI(model="gemini-2.5-flash", base_url=shop.MODEL_URL, api_key=shop.API_KEY),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)
print(agent.invoke({"messages": [shop.QUESTION]})["messages"][-1].text)
