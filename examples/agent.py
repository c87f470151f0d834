"""An agent that refunds orders, with its tool calls and its final answer checked.

pip install ".[agents]"
python examples/agent.py                  # a scripted model that makes the usual mistakes
python examples/agent.py ollama:qwen3     # or any model that LangChain can load
"""

import random
import re
import sys

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from semantic_entropy_guard import SemanticEntropyGuard


@tool
def refund(order_id: str) -> dict:
    """Refund an order in full."""
    print(f"  tool ran: refund({order_id!r})")
    return {"order_id": order_id, "refunded": 25, "currency": "USD"}


class Careless(BaseChatModel):
    """Invents an order id if it has none, and misreports the refund of B-2210."""

    temperature: float = 0.0
    _llm_type = "careless"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        last = messages[-1]
        if not messages[0].text.startswith("Refund"):  # the guard tests that a model can vary
            message = AIMessage(str(random.random()))
        elif not isinstance(last, ToolMessage):
            order_id = [*re.findall(r"[A-Z]-\d+", last.text), "A-12345"][0]
            call = {"name": "refund", "args": {"order_id": order_id}, "id": "1"}
            message = AIMessage("", tool_calls=[call])
        elif last.status == "error":
            message = AIMessage("Which order do you mean?")
        else:
            message = AIMessage(f"I refunded ${250 if 'B-2210' in last.text else 25}.")
        return ChatResult(generations=[ChatGeneration(message=message)])


guard = SemanticEntropyGuard(on_verdict=lambda v: print(f"  {v.status}: {v.reason}"))
model = sys.argv[1] if len(sys.argv) > 1 else Careless()
agent = create_agent(model, [refund], middleware=[guard.middleware()])

for request in ("Refund order A-1042.", "Refund my order.", "Refund order B-2210."):
    print(request)
    state = agent.invoke({"messages": [("user", request)]})
    print(f"  answer: {state['messages'][-1].text!r}")
