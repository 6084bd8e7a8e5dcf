# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "dspy[litellm]==3.5.1",
#   "litellm==1.116.0",
#   "openinference-instrumentation-dspy==0.1.48",
#   "openinference-instrumentation-litellm==0.1.51",
#   "opentelemetry-exporter-otlp-proto-http==1.46.2",
#   "opentelemetry-sdk==1.46.2",
# ]
# ///
"""A DSPy module that calls tools, traced by OpenInference. The tokens come from its instrumentation of LiteLLM."""

import dspy
from dspy.lm15 import FunctionTool, Message, Request
from openinference.instrumentation.dspy import DSPyInstrumentor
from openinference.instrumentation.litellm import LiteLLMInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import shop

# Connect to tracefixd. The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318.
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
DSPyInstrumentor().instrument(tracer_provider=provider)
LiteLLMInstrumentor().instrument(tracer_provider=provider)

lm = dspy.LM("openai/gpt-5-mini", "chat", api_base=shop.OPENAI_URL, api_key=shop.API_KEY, cache=False, engine="litellm")
tools = {name: dspy.Tool(function) for name, function in shop.TOOLS.items()}
schemas = tuple(FunctionTool(name=name, parameters=schema) for name, schema in shop.SCHEMAS.items())


class Support(dspy.Module):  # type: ignore[misc]
    """A loop of its own, as the scripted model does not reply in the format that ReAct parses."""

    def forward(self, question: str) -> dspy.Prediction:
        messages = [Message.user(question)]
        while True:
            reply = lm(Request(model=lm.model, system=shop.INSTRUCTIONS, messages=tuple(messages), tools=schemas))
            if not reply.tool_calls:
                return dspy.Prediction(answer=reply.text)
            messages.append(reply.message)
            for call in reply.tool_calls:
                try:
                    result = tools[call.name](**call.input)
                except LookupError as error:
                    result = str(error)
                messages.append(Message.tool(call.id, result))


print(Support()(question=shop.QUESTION).answer)
