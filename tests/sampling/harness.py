"""Checks one model call, without a chain around it."""

import asyncio
from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.integrations.langchain.replay.resampler import ModelCall, ModelResampler
from tests.support import ScriptedJudge

QUESTION = "How long is the refund period?"
GUESSES = [f"{days} days" for days in range(41, 60)]
PATIENCE = 20  # seconds that a test waits for something that should happen at once


class Untunable(BaseChatModel):
    """Answers with `reply(model, prompt, arguments)`, and records its calls."""

    reply: Callable = lambda model, prompt, arguments: "30 days"
    calls: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return _result(self._answer(messages, kwargs))

    def _answer(self, messages, arguments):
        self.calls.append(messages[-1].text)
        return self.reply(self, messages[-1].text, arguments)


class Scripted(Untunable):
    temperature: float = 0.0


class AsyncScripted(Scripted):
    """Its `reply` is a coroutine function."""

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        return _result(await self._answer(messages, kwargs))


def _result(answer):
    message = AIMessage(answer) if isinstance(answer, str) else answer
    return ChatResult(generations=[ChatGeneration(message=message)])


def in_turn(*answers):
    """A `reply` that gives these answers in order, and raises those that are errors."""
    left = list(answers)

    def reply(*_):
        answer = left.pop(0)
        if isinstance(answer, BaseException):
            raise answer
        return answer

    return reply


def text_of(output):
    return output if isinstance(output, str) else output.text


def resampler(model, config=None, render=text_of, question=QUESTION):
    """`model` may have bound arguments."""
    bare, arguments = getattr(model, "bound", model), getattr(model, "kwargs", {})
    prompt = [HumanMessage(question)] if isinstance(bare, BaseChatModel) else question
    return ModelResampler(ModelCall(bare, prompt, arguments), config or {}, render)


def checker(**settings):
    return build_checker(**{"nli": ScriptedJudge(), "embedder": None} | settings)


def case(answer="30 days"):
    return Case(QUESTION, Generation(answer) if isinstance(answer, str) else answer)


def check(model, answer="30 days", config=None, **settings):
    return checker(**settings).check(case(answer), resampler(model, config))


def acheck(model, answer="30 days", config=None, **settings):
    return asyncio.run(checker(**settings).acheck(case(answer), resampler(model, config)))
