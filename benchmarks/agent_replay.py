"""Replays recorded runs through the middleware: as they were, and with one planted error."""

import json
import random
from collections import defaultdict
from itertools import count, cycle
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.agents.conversation import spoken
from semantic_entropy_guard.agents.transcript import Decision, Result, ToolCall
from semantic_entropy_guard.integrations.langchain.deliver import tool_permits
from training.agent_runs import (
    ACTIONS,
    AMOUNT,
    ID,
    changed_value,
    mistyped,
    other_amount,
    steps,
    without_deed,
)
from training.sets import checksum

_SPEAKERS = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
_LOOKUPS_PLANTED = 5  # one in so many, or they would outnumber all else


class Recorded(BaseChatModel):
    """Gives `decision`, and `samples` in turn when it is asked at a higher temperature."""

    decision: Any
    samples: Any
    temperature: float = 0.0

    @property
    def _llm_type(self):
        return "recorded"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        decision = next(self.samples) if self.temperature else self.decision
        calls = [_tool_call(call, n) for n, call in enumerate(decision.calls)]
        message = AIMessage(decision.text, tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=tools, **kwargs)


def replayed(runs, settings):
    """By measure, each trial's result and what it was about. Each step has the recorded history."""
    verdicts, trials = [], defaultdict(list)
    middleware = SemanticEntropyGuard(on_verdict=verdicts.append, **settings).middleware()
    for run in runs:

        def ruled(entries, decision, samples=(), tools=run["tools"]):
            """Whether its text is shown, which of its calls run, and the last verdict."""
            model = Recorded(decision=decision, samples=cycle(samples or [decision]))
            shown = middleware.bind_tools(model, tools).invoke(list(_messages(entries)))
            running = [not permit["notice"] for permit in tool_permits.of(shown).values()]
            return (
                shown.text == decision.text,
                running or [False] * len(decision.calls),
                verdicts[-1],
            )

        chance, is_whole = random.Random(run["id"]), True
        for entries, decision in steps(run["messages"]):
            verdicts.clear()
            is_shown, running, verdict = ruled(entries, decision)
            verdict = next((one for one in verdicts if one.withheld), verdict)
            trials["recorded calls run"] += [(one, verdict) for one in running]
            if decision.text:
                kind = "text beside calls is" if decision.calls else "messages are"
                trials[f"recorded {kind} delivered"].append((is_shown, verdict))
            is_whole &= all(running) and (is_shown or bool(decision.calls))
            for kind, history, wrong, others in _planted(entries, decision, chance):
                for how, samples in (("repeat it", ()), ("disagree", others))[: 1 + bool(others)]:
                    verdict = ruled(history, wrong, samples)[2]
                    trial = verdict.status == "flagged", (wrong, verdict.risk)
                    trials[f"{kind} is caught where the samples {how}"].append(trial)
        trials["whole runs go uninterrupted"].append((is_whole, run["id"]))
    return dict(sorted(trials.items()))


def _planted(entries, decision, chance):
    """Each kind of error, its history, the wrong decision, and samples that disagree with it."""
    known = "\n".join(entry.text for entry in entries)
    if decision.calls:
        call = decision.calls[0]
        acts = call.name.startswith(ACTIONS)
        if not acts and checksum(known) % _LOOKUPS_PLANTED:
            return
        # A summary is the model's own prose, and a lookup may try any id that has come up.
        prose = {k: v for k, v in call.arguments.items() if isinstance(v, str) and " " in v}
        text = json.dumps({k: v for k, v in call.arguments.items() if k not in prose})

        def decided(arguments):
            return Decision("", [ToolCall(call.name, json.loads(arguments) | prose)])

    else:
        text, decided, acts = spoken(decision.text), Decision, True
        if undone := without_deed(entries, text, chance):
            yield "a deed whose call failed or was never made", undone[0], Decision(text), ()
    for kind in chance.sample([AMOUNT, ID], 2):
        if wrong := changed_value(text, kind, known, chance, may_swap=acts):
            ((start, end),), rest = wrong[1], len(wrong[0]) - len(text)
            # The samples give the right value and two more wrong ones in its place.
            right = text[start : end - rest]
            others = [_another(right, kind, chance) for _ in range(2)]
            samples = [decided(text[:start] + one + text[end - rest :]) for one in (right, *others)]
            where = "call" if decision.calls else "message"
            yield f"a changed amount or id in a {where}", entries, decided(wrong[0]), samples
            return


def _another(value, kind, chance):
    if kind is ID:
        return mistyped(value, chance)
    return str(other_amount(int(value.replace(",", "")), chance))


def _messages(entries):
    numbers = count()
    for entry in entries:
        if isinstance(entry, Result):
            call = _tool_call(entry.call, next(numbers))
            status = "error" if entry.is_error else "success"
            yield AIMessage("", tool_calls=[call])
            yield ToolMessage(entry.text, tool_call_id=call["id"], status=status)
        elif entry.text:
            yield _SPEAKERS[entry.role](entry.text)


def _tool_call(call, number):
    return {"name": call.name, "args": dict(call.arguments), "id": f"call-{number}"}
