"""Takes one request from its recorded calls to its verdicts."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import HeadStart
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.checking.listener import checker_for
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.grounds import UNTRACED
from semantic_entropy_guard.integrations.hints import MAX_EARLY_PROMPT_CHARS
from semantic_entropy_guard.integrations.langchain.capture.answers import locate
from semantic_entropy_guard.integrations.langchain.capture.call import Call, render
from semantic_entropy_guard.integrations.langchain.capture.case import (
    bare_case,
    build_case,
    retrieved,
)
from semantic_entropy_guard.integrations.langchain.capture.matching import Answer
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import is_stream
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.replay.resampler import (
    SAMPLE_TAG,
    ModelResampler,
)
from semantic_entropy_guard.text.declined import asserts_nothing
from semantic_entropy_guard.verdict import Status, Verdict

logger = logging.getLogger(__name__)


class _Check(NamedTuple):
    case: Case
    resampler: ModelResampler
    head_start: HeadStart | None


class Review:
    """One request's way through a guard."""

    def __init__(self, options: Options, recorder: Recorder, config: RunnableConfig) -> None:
        self._options, self._recorder = options, recorder
        self._checker = checker_for(options.checker)
        self.config = _sample_config(config, options.sample_limit or config.get("max_concurrency"))
        self._early: dict[Call, tuple[ModelResampler, HeadStart]] = {}

    def start_early(self, call: Call, *, in_loop: bool) -> None:
        """Start sampling alongside a call, if it is known to be the one to check."""
        may_call_tools = "tools" in call.request.arguments and call.structure is None
        if (
            call.request.model is not self._options.model
            or may_call_tools
            or self.config.get("max_concurrency")
            or len(call.prompt_text) > MAX_EARLY_PROMPT_CHARS
            or (in_loop and asyncio._get_running_loop() is None)  # a sync step, in a thread
        ):
            return
        self.cancel()  # an earlier call was a retry's, or a rewritten query
        with suppress(SetupError):  # raised again by the check, where nothing swallows it
            resampler = self._resampler(call, structured=call.structure is not None)
            start = self._checker.ahead_start if in_loop else self._checker.head_start
            if (head_start := start(resampler)) is not None:
                self._early[call] = resampler, head_start

    def cancel(self) -> None:
        while self._early:
            self._early.popitem()[1][1].cancel()

    def judge(self, given: Any, output: Any) -> list[tuple[Answer, Verdict]]:
        check, plan = self._checker.check, self._plan(given, output)
        with self.out_of_sight():
            return [
                (answer, check(*step) if isinstance(step, _Check) else step)
                for answer, step in plan
            ]

    async def ajudge(self, given: Any, output: Any) -> list[tuple[Answer, Verdict]]:
        check, plan = self._checker.acheck, await asyncio.to_thread(self._plan, given, output)
        with self.out_of_sight():
            return [
                (answer, await check(*step) if isinstance(step, _Check) else step)
                for answer, step in plan
            ]

    def give_up(self, given: Any, output: Any, cause: str) -> Verdict:
        """Record that the output went unchecked."""
        logger.warning("An answer could not be checked: %s.", cause)
        return self._checker.unverified(self._bare_case(given, output), cause)

    @contextmanager
    def out_of_sight(self) -> Iterator[None]:
        """Treat any model call of the check, such as an LLM judge's, like a sample."""
        token = var_child_runnable_config.set({**self.config, "tags": ["nostream", SAMPLE_TAG]})
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)

    def _plan(self, given: Any, output: Any) -> list[tuple[Answer, Verdict | _Check]]:
        answers = locate(self._options, self._recorder, given, output)
        return [(answer, self._prepare(answer, given, output)) for answer in answers]

    def _prepare(self, answer: Answer, given: Any, output: Any) -> Verdict | _Check:
        call = answer.call
        if call is None:
            return self._untraced(given, next(iter(answer.places.values())))
        if call.verdict and (call.shown is not None or call.checked_by is self._checker):
            return call.verdict  # a guard further in has dealt with it
        structured = answer.structured
        if call.calls_tools and not structured and not call.text:
            reason = "Not checked: the message only makes tool calls, which are not an answer."
            return unscored(bare_case(self._recorder, given, ""), Status.SKIPPED, reason)
        case = call.case or build_case(answer, call, self._options, self._recorder, given, output)
        as_sampled = render(call.output or "", structured=call.structure is not None)
        if call in self._early and case.answer.text == as_sampled:
            return _Check(case, *self._early.pop(call))
        return _Check(case, self._resampler(call, structured=structured), None)

    def _untraced(self, given: Any, output: Any) -> Verdict:
        case = self._bare_case(given, output)
        if isinstance(output, str | AIMessage) and asserts_nothing(case.answer.text, case.question):
            return self._checker.declined(case, "The answer asserts nothing to check.")
        cause = UNTRACED
        if not self._recorder.calls:
            cause = (
                "no LangChain model was heard writing it; call one in place of a provider's own "
                "client, and pass `config` on to one that is called in another thread"
            )
        return self.give_up(given, output, cause)

    def _bare_case(self, given: Any, output: Any) -> Case:
        passages = retrieved(self._recorder, next(reversed(self._recorder.calls), None))
        return replace(bare_case(self._recorder, given, output), retrieved=passages)

    def _resampler(self, call: Call, *, structured: bool) -> ModelResampler:
        request, model = call.request, self._options.model
        if model is not None and all(c.request.model is not model for c in self._recorder.calls):
            arguments = {**request.arguments, **getattr(self._options.llm, "kwargs", {})}
            request = replace(request, model=model, arguments=arguments)
        # In this context LangChain would add the running step's handlers, streams included.
        read = partial(render, structured=structured)
        return Context().run(ModelResampler, request, self.config, read)


def _sample_config(config: RunnableConfig, limit: int | None) -> RunnableConfig:
    """Samples are traced and counted beneath the guard's run, but reach no stream."""
    manager = config.get("callbacks")
    if isinstance(manager, BaseCallbackManager):
        manager = manager.copy()
        manager.set_handlers([h for h in manager.inheritable_handlers if not is_stream(h)])
    return {"callbacks": manager or [], "max_concurrency": limit}
