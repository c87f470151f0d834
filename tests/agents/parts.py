"""Counting tools, and a model whose decisions are planted."""

import itertools
import re

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool

from tests.langchain_chains.parts import Chat
from tests.support import ScriptedJudge, scripted_guard

REQUEST = "Refund order A-1042: it was 25 or 30 or 35 or 40 dollars."
ASKS = "Which amount do you mean?"
REPORT = "Refunded 25."
_ids = itertools.count()


class Agreeable(ScriptedJudge):
    """Finds fault only with a zebra, a large new figure, and a refund that failed or never ran."""

    def entails(self, premise, hypothesis):
        if hypothesis in ("I have done something.", "Yes.", "Nothing was found."):
            return hypothesis.split()[0].strip(".") in re.findall(r"\w+", premise)
        claim = hypothesis.rpartition("?")[2]
        is_new = not {*re.findall(r"(?<![-\d])\d{3,}", claim)} <= {*re.findall(r"\d+", premise)}
        is_undone = "I refunded" in claim and "refund" not in premise
        has_failed = "failed:" in premise or "Error:" in premise
        return not (is_new or is_undone or has_failed or "zebra" in premise + hypothesis)


def watched(**settings):
    verdicts = []
    return scripted_guard(
        **{"nli": Agreeable(), "on_verdict": verdicts.append} | settings
    ), verdicts


def counting_tools(output='{"refunded": 25}'):
    """The tools, and the list of their runs."""
    runs = []

    @tool
    def refund(order_id: str, amount: float, key: str = "") -> str:
        """Refund an order."""
        runs.append((order_id, amount))
        return output

    @tool
    def get_order(order_id: str) -> str:
        """Look an order up."""
        runs.append(order_id)
        return f'{{"id": "{order_id}", "paid": 25}}'

    return [refund, get_order], runs


def calling(*calls, text=""):
    made = [{"name": name, "args": args, "id": f"call-{next(_ids)}"} for name, args in calls]
    return AIMessage(text, tool_calls=made)


def refund(amount=25, order_id="A-1042", **more):
    return "refund", {"order_id": order_id, "amount": amount, **more}


def wavering():
    """25 the first time, and never again."""
    return itertools.chain([25], itertools.cycle([30, 35, 40])).__next__


def model(decide, report=REPORT, **fields):
    """Calls `decide()` after a user's message, then reports, or asks if it was blocked."""

    def script(messages):
        if isinstance(messages[-1], HumanMessage):
            return decide()
        return ASKS if any("[Not run]" in m.text for m in messages[-2:]) else report

    return Chat(script=script, **fields)


def steady(**fields):
    return model(lambda: calling(refund()), **fields)


def unsure(**fields):
    amount = wavering()
    return model(lambda: calling(refund(amount())), **fields)


def ask(text=REQUEST):
    return {"messages": [HumanMessage(text)]}


def tool_texts(state):
    return [m.text for m in state["messages"] if isinstance(m, ToolMessage)]
