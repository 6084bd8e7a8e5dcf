# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "fastapi==0.170.9",
#   "httpx==0.29.0",
#   "langchain==1.7.1",
#   "langchain-openai==1.8.11",
#   "langfuse==5.4.0",
#   "langgraph==1.3.6",
#   "opentelemetry-instrumentation-fastapi==0.67b1",
# ]
# ///
"""A LangGraph agent that streams, inside a FastAPI route. Langfuse's spans join those of the server."""

from fastapi import FastAPI
from fastapi.testclient import TestClient
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor

import shop

# Connect to tracefixd. Langfuse's SDK sends only the spans of AI libraries, unless it is told to send all.
Langfuse(base_url="http://localhost:4318", public_key="unused", secret_key="unused", should_export_span=lambda _: True)
app = FastAPI()
FastAPIInstrumentor.instrument_app(app)

agent = create_agent(
    ChatOpenAI(model="gpt-5-mini", base_url=shop.OPENAI_URL, api_key=shop.API_KEY, streaming=True, stream_usage=True),
    name="support",
    system_prompt=shop.INSTRUCTIONS,
    tools=[shop.get_weather, shop.lookup_order],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of a tool's failure
)


@app.post("/ask")
def ask(body: dict[str, str]) -> str:
    state = agent.invoke({"messages": [body["question"]]}, {"callbacks": [CallbackHandler()]})
    return str(state["messages"][-1].text)


print(TestClient(app).post("/ask", json={"question": shop.QUESTION}).json())
