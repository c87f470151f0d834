"""Takes one request from its recorded calls to its verdicts."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from pydantic import BaseModel

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import HeadStart
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.checking.listener import checker_for
from semantic_entropy_guard.checking.repair import repaired
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.hints import MAX_EARLY_PROMPT_CHARS
from semantic_entropy_guard.integrations.langchain.capture.call import Call, json_schema, render
from semantic_entropy_guard.integrations.langchain.capture.case import (
    bare_case,
    build_case,
)
from semantic_entropy_guard.integrations.langchain.capture.output import Output
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import is_stream
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.replay.resampler import (
    SAMPLE_TAG,
    ModelResampler,
    read_generation,
)
from semantic_entropy_guard.scoring.evidence import may_hold_evidence
from semantic_entropy_guard.trace import Answer
from semantic_entropy_guard.trace.verdicts import (
    UNTRACED,
    Check,
    Judged,
    Plan,
    ajudge,
    judge,
    untraced,
)
from semantic_entropy_guard.verdict import Status, Verdict

logger = logging.getLogger(__name__)

_UNHEARD = (
    "no LangChain model was heard writing it; call one in place of a provider's own client, and "
    "pass `config` on to one that is called in another thread"
)


class Review:
    """One request's way through a guard."""

    def __init__(self, options: Options, recorder: Recorder, config: RunnableConfig) -> None:
        self._options, self._recorder = options, recorder
        self._checker = checker_for(options.checker)
        self.config = sample_config(config, options.sample_limit or config.get("max_concurrency"))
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
            loop = asyncio.get_running_loop() if in_loop else None
            may_be_settled = call.structure is None and self._has_evidence(call)
            if head_start := self._checker.head_start(
                resampler, loop, may_be_settled=may_be_settled
            ):
                self._early[call] = resampler, head_start

    def _has_evidence(self, call: Call) -> bool:
        trace = self._recorder.trace
        is_given = self._options.evidence or call.passages or trace.all_passages
        return bool(is_given or trace.all_queries) or may_hold_evidence(call.supplied)

    def cancel(self) -> None:
        while self._early:
            self._early.popitem()[1][1].cancel()

    def judge(self, output: Output) -> Judged[Call]:
        plan = self._plan(output)
        with out_of_sight(self.config):
            return judge(plan, self._checker, self._options.actions)

    async def ajudge(self, output: Output) -> Judged[Call]:
        plan = await asyncio.to_thread(self._plan, output)
        with out_of_sight(self.config):
            return await ajudge(plan, self._checker, self._options.actions)

    def give_up(self, given: Any, output: Any, cause: str) -> Verdict:
        """Record that the output went unchecked."""
        logger.warning("An answer could not be checked: %s.", cause)
        return self._checker.unverified(self._bare_case(given, output), cause)

    def _plan(self, output: Output) -> Plan[Call]:
        return [(answer, self._prepare(answer, output)) for answer in output.answers()]

    def _prepare(self, answer: Answer[Call], output: Output) -> Verdict | Check:
        call, recorder = answer.run, self._recorder
        if call is None:
            cause = UNTRACED if recorder.trace.runs else _UNHEARD
            case = self._bare_case(output.given, output.values[answer.places[0]])
            return untraced(self._checker, case, cause)
        if call.verdict and (call.shown is not None or call.checked_by is self._checker):
            return call.verdict  # it has been dealt with further in
        structured = output.is_structured(answer)
        if call.ruling and not call.text:
            # A blocked call that stays in its message has a notice waiting for it.
            is_refused = call.ruling.blocks and not structured
            return _only_calls(recorder, output.given) if is_refused else call.ruling.verdict
        if call.calls_tools and not structured and not call.text:
            return _only_calls(recorder, output.given)
        case = call.case or self._case(answer, call, output, structured=structured)
        as_sampled = render(call.output or "", structured=call.structure is not None)
        if call in self._early and case.answer.text == as_sampled:
            check = Check(case, *self._early.pop(call))
        else:
            check = Check(case, self._resampler(call, structured=structured))
        call.repair = call.repair or partial(self._repaired, check)
        return check

    def _repaired(self, check: Check, verdict: Verdict) -> str | None:
        with out_of_sight(self.config):
            return repaired(self._checker, check.case, check.resampler, verdict)

    def _case(self, answer: Answer[Call], call: Call, output: Output, *, structured: bool) -> Case:
        arguments = output.lineage, self._options, self._recorder, output.given, output.value
        case = build_case(call, *arguments)
        if answer.is_aside:
            case = replace(case, evidence=(), prompt_text=(), retrieved=None)
        parsed = (p for p in map(output.values.get, answer.places) if isinstance(p, BaseModel))
        schema = structured and (call.schema or next((json_schema(type(p)) for p in parsed), None))
        text = read_generation(call.output or "", partial(render, structured=structured))
        return replace(case, answer=text, schema=schema or None)

    def _bare_case(self, given: Any, output: Any) -> Case:
        trace = self._recorder.trace
        passages = trace.retrieved(trace.runs[-1].supplied if trace.runs else [])
        return replace(bare_case(self._recorder, given, output), retrieved=passages)

    def _resampler(self, call: Call, *, structured: bool) -> ModelResampler:
        request, model = call.request, self._options.model
        if model is not None and all(
            c.request.model is not model for c in self._recorder.trace.runs
        ):
            arguments = {**request.arguments, **getattr(self._options.llm, "kwargs", {})}
            request = replace(request, model=model, arguments=arguments)
        # In this context LangChain would add the running step's handlers, streams included.
        read = partial(render, structured=structured)
        return Context().run(ModelResampler, request, self.config, read)


def _only_calls(recorder: Recorder, given: Any) -> Verdict:
    reason = "Not checked: the message only makes tool calls, which are not an answer."
    return unscored(bare_case(recorder, given, ""), Status.SKIPPED, reason)


@contextmanager
def out_of_sight(config: RunnableConfig) -> Iterator[None]:
    """Treat any model call of a check, such as an LLM judge's, like a sample."""
    token = var_child_runnable_config.set({**config, "tags": ["nostream", SAMPLE_TAG]})
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def sample_config(config: RunnableConfig, limit: int | None) -> RunnableConfig:
    """Samples are traced and counted beneath the guard's run, but reach no stream."""
    manager = config.get("callbacks")
    if isinstance(manager, BaseCallbackManager):
        manager = manager.copy()
        manager.set_handlers([h for h in manager.inheritable_handlers if not is_stream(h)])
    return {"callbacks": manager or [], "max_concurrency": limit}
