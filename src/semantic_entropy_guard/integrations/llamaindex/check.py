"""Takes one request from its recorded steps to a verdict."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.query_engine import CustomQueryEngine
from llama_index_instrumentation.dispatcher import active_instrument_tags
from llama_index_instrumentation.span import active_span_id

from semantic_entropy_guard.capture.prompts import other_text
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.checker import HeadStart
from semantic_entropy_guard.checking.listener import checker_for
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.grounds import UNTRACED
from semantic_entropy_guard.integrations.hints import MAX_EARLY_PROMPT_CHARS
from semantic_entropy_guard.integrations.llamaindex.capture import grounds
from semantic_entropy_guard.integrations.llamaindex.capture.scope import Scope
from semantic_entropy_guard.integrations.llamaindex.capture.steps import (
    Call,
    Check,
    InnerCheck,
    Step,
    Trace,
    text_of,
)
from semantic_entropy_guard.integrations.llamaindex.options import Options
from semantic_entropy_guard.integrations.llamaindex.replay.resampler import StepResampler
from semantic_entropy_guard.integrations.llamaindex.replay.responses import generations
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.text.declined import asserts_nothing
from semantic_entropy_guard.verdict import Status, Verdict


class Review:
    """Made inside the request's outermost span. The engine then runs within `scope`."""

    def __init__(self, options: Options, engine: Any, query: str) -> None:
        self.options, self.trace = options, Trace(active_span_id.get())
        self.scope = Scope(self.trace, query)
        self.checked: list[Step] = []
        self._engine, self._checker = engine, checker_for(options.checker)
        self._bare = Case(
            query,
            Generation(""),
            run_id=self.trace.run_id,
            metadata={**active_instrument_tags.get()},
        )
        self._planned: list[Verdict | Check] = []
        self._early: dict[Call, HeadStart] = {}

    def sample_early(self, loop: asyncio.AbstractEventLoop | None) -> None:
        """Start samples alongside any call that is known to give an answer."""
        named = self.options.model

        def start(step: Step, call: Call) -> None:
            is_answer = (
                step.synthesizer
                or isinstance(self._engine, SimpleChatEngine)
                or (named and isinstance(self._engine, CustomQueryEngine))
            )
            if (
                is_answer
                and len(step.calls) == 1
                and (named is None or named is call.model)
                and (loop is None or loop is asyncio._get_running_loop())
                and len(call.prompt_text) <= MAX_EARLY_PROMPT_CHARS
                and step.fits_in(call)
            ):
                begin = self._checker.ahead_start if loop else self._checker.head_start
                with suppress(SetupError):  # raised again by the check, where nothing swallows it
                    if head_start := begin(StepResampler(call.model, step, call)):
                        self._early[call] = head_start

        self.trace.on_call = start

    def close(self) -> None:
        self.trace.on_call = None
        while self._early:
            self._early.popitem()[1].cancel()

    def judge(self, output: Any) -> Verdict:
        verdicts = []
        for item in self._plan(output):
            verdicts.append(item if isinstance(item, Verdict) else self._checker.check(*item))
            if not self.options.actions.delivers(verdicts[-1]):
                return verdicts[-1]
        return _overall(verdicts)

    async def ajudge(self, output: Any) -> Verdict:
        verdicts, check = [], self._checker.acheck
        for item in await off_loop(self._plan, output):
            verdicts.append(item if isinstance(item, Verdict) else await check(*item))
            if not self.options.actions.delivers(verdicts[-1]):
                return verdicts[-1]
        return _overall(verdicts)

    def give_up(self, output: Any, cause: str) -> Verdict:
        return self._checker.unverified(self._case(text_of(output)), cause)

    def outcome(self, verdict: Verdict) -> InnerCheck:
        """For a guard or a handler around this one."""
        plan = [i if isinstance(i, Verdict) else (i[0], i[1], None) for i in self._planned]
        replaced = not self.options.actions.delivers(verdict)
        return InnerCheck(verdict, replaced, self.options.checker, plan)

    def _plan(self, output: Any) -> list[Verdict | Check]:
        options, trace = self.options, self.trace
        if not trace.steps and options.llm is None:
            raise SetupError(
                "The engine made no LlamaIndex model call, so there is nothing to resample. A call "
                "in another thread needs the caller's context: use llama_index.core.types.Thread. "
                "For answers that you already have, use guard.score."
            )
        text = text_of(options.extract(output) if options.extract else output)
        finals, named = grounds.answering(trace, text), grounds.by_model(trace, options.model)
        if named:
            finals = [step for step in finals if step in named] or named[-1:]
        elif options.extract:
            finals = finals or trace.steps[-1:]
        # An earlier step that asked no model, or whose answer was replaced, made no claim.
        self.checked = [
            step
            for step in grounds.with_sources(trace, finals)
            if step in finals or step.calls or (step.inner and not step.inner.replaced)
        ]
        plan: list[Verdict | Check] = []
        for step in self.checked:
            if (inner := step.inner) is None:
                plan.append(self._prepare(step, output, is_final=step in finals))
            elif inner.replaced or inner.checker is options.checker:
                plan.append(inner.verdict)
            else:
                plan += inner.plan
        self._planned = plan or [self._untraced(text)]
        return self._planned

    def _prepare(self, step: Step, output: Any, *, is_final: bool) -> Verdict | Check:
        if not step.calls:
            if step.text and not step.had_nothing:
                return self.give_up(step.text, "its synthesizer made no model call")
            return self._declined(step.text)
        options, trace, query, first = self.options, self.trace, self._bare.question, step.calls[0]
        question = options.own_question(query) if is_final else None
        if question is None:
            message = query if isinstance(self._engine, BaseChatEngine) else None
            question = grounds.question_of(trace, step, message)
        own_evidence = options.own_evidence(query, output)
        evidence = grounds.real_passages(trace, step) if own_evidence is None else own_evidence
        case = replace(
            self._bare,
            question=question,
            answer=generations(step.text, step.calls)[0],
            evidence=tuple(evidence),
            prompt_text=other_text(grounds.prompt_text(trace, step, evidence), question),
            schema=step.schema,
            retrieved=grounds.retrieved(trace, [step], own_evidence),
        )
        # An `llm=` that the engine never called stands in for the engine's own.
        stand_in = None if grounds.by_model(trace, options.model) else options.model
        model = stand_in or step.calls[-1].model
        call = first if first.text == step.text and step.fits_in(first) else None
        return case, StepResampler(model, step, call), self._early.get(call) if call else None

    def _untraced(self, text: str) -> Verdict:
        if asserts_nothing(text, self._bare.question):
            return self._declined(text)
        return self.give_up(text, UNTRACED)

    def _declined(self, text: str) -> Verdict:
        reason = "The response holds no model's answer to check."
        return self._checker.declined(self._case(text), reason)

    def _case(self, text: str) -> Case:
        passages = grounds.retrieved(self.trace, self.trace.steps)
        return replace(self._bare, answer=Generation(text), retrieved=passages)


def _overall(verdicts: list[Verdict]) -> Verdict:
    """The final answer's verdict, unless it rests on one that was bad or went unchecked."""
    return max(reversed(verdicts), key=lambda v: (v.withheld, v.status == Status.SKIPPED))
