"""Takes one request from its recorded steps to a verdict."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.llms import LLM
from llama_index.core.query_engine import CustomQueryEngine
from llama_index_instrumentation.dispatcher import active_instrument_tags
from llama_index_instrumentation.span import active_span_id

from semantic_entropy_guard.capture.prompts import other_text
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.checker import HeadStart
from semantic_entropy_guard.checking.listener import checker_for
from semantic_entropy_guard.checking.repair import repaired
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.hints import MAX_EARLY_PROMPT_CHARS
from semantic_entropy_guard.integrations.llamaindex.capture import grounds
from semantic_entropy_guard.integrations.llamaindex.capture.scope import Scope
from semantic_entropy_guard.integrations.llamaindex.capture.steps import (
    Call,
    InnerCheck,
    Step,
    text_of,
)
from semantic_entropy_guard.integrations.llamaindex.options import Options
from semantic_entropy_guard.integrations.llamaindex.replay.resampler import StepResampler
from semantic_entropy_guard.integrations.llamaindex.replay.responses import generations
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.scoring.evidence import may_hold_evidence
from semantic_entropy_guard.trace import Answer, Lineage, Part, Provenance, Role, Trace
from semantic_entropy_guard.trace.code import Code
from semantic_entropy_guard.trace.verdicts import (
    Check,
    Judged,
    Plan,
    ajudge,
    judge,
    overall,
    untraced,
)
from semantic_entropy_guard.verdict import Verdict

_RESPONSE = "response"  # the place of its text


class Review:
    """Made inside the request's outermost span. The engine then runs within `scope`."""

    def __init__(self, options: Options, engine: Any, query: str) -> None:
        self.options, self.trace = options, Trace[Step]()
        self.scope = Scope(self.trace, query, run_id=active_span_id.get())
        self.checked: list[Step] = []
        self._engine, self.checker = engine, checker_for(options.checker)
        self._bare = Case(
            query,
            Generation(""),
            run_id=self.scope.run_id,
            metadata={**active_instrument_tags.get()},
        )
        self._planned: list[Verdict | Check] = []
        self._verdicts: list[Verdict] = []
        self._early: dict[Call, HeadStart] = {}
        self._is_closed = False
        self.written: list[str] = []  # what a tool sent to the event stream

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
                and not self._is_closed
                and len(step.calls) == 1
                and (named is None or named is call.model)
                and (loop is None or loop is asyncio._get_running_loop())
                and len(call.prompt_text) <= MAX_EARLY_PROMPT_CHARS
                and step.fits_in(call)
            ):
                begin = partial(self.checker.head_start, may_be_settled=self._has_evidence(step))
                with suppress(SetupError):  # raised again by the check, where nothing swallows it
                    if head_start := begin(StepResampler(call.model, step, call), loop):
                        self._early[call] = head_start

        self.scope = replace(self.scope, on_call=start)

    def _has_evidence(self, step: Step) -> bool:
        is_given = self.options.evidence or step.passages or self.trace.queries
        return bool(is_given) or may_hold_evidence(step.supplied)

    def close(self) -> None:
        self._is_closed = True
        while self._early:
            self._early.popitem()[1].cancel()

    def judge(self, output: Any) -> Verdict:
        return self._overall(judge(self.plan(output), self.checker, self.options.actions))

    async def ajudge(self, output: Any) -> Verdict:
        plan = await off_loop(self.plan, output)
        return self._overall(await ajudge(plan, self.checker, self.options.actions))

    def _overall(self, judged: Judged[Step]) -> Verdict:
        self._verdicts = [verdict for _, verdict in judged]
        return overall(judged)

    @cached_property
    def lineage(self) -> Lineage[Step]:
        """Once the engine has run."""
        return Lineage(self.trace, lambda: [self._bare.question], self._own_text)

    def case_so_far(self, text: str) -> Case:
        """For the start of the answer that the last step is writing."""
        lineage = Lineage(self.trace, lambda: [self._bare.question])
        case = self._case_of(self.trace.runs[-1], lineage, None, is_final=True)
        return replace(case, answer=Generation(text))

    def edits(self, verdict: Verdict, response: Any) -> dict[str, Any]:
        """What `Actions.substitute` needs to edit a response whose last check alone has failed."""
        last = self._planned[-1] if self._planned else None
        if any(one.withheld for one in self._verdicts[:-1]):
            return {}
        if not isinstance(last, Check) or self._verdicts[len(self._planned) - 1 :] != [verdict]:
            return {}
        repair = partial(repaired, self.checker, last.case, last.resampler)
        return {"text": text_of(response), "repair": repair}

    def give_up(self, output: Any, cause: str) -> Verdict:
        return self.checker.unverified(self._case(text_of(output)), cause)

    def outcome(self, verdict: Verdict) -> InnerCheck:
        """For a guard or a handler around this one."""
        plan = [i if isinstance(i, Verdict) else i._replace(head_start=None) for i in self._planned]
        replaced = not self.options.actions.delivers(verdict)
        return InnerCheck(verdict, replaced, self.options.checker, plan)

    def plan(self, output: Any, *, is_final: bool = True) -> Plan[Step]:
        """Unless it `is_final`, the output needn't hold an answer, and the plan may be empty."""
        if not self.trace.runs and self.options.llm is None and is_final:
            raise SetupError(
                "The engine made no LlamaIndex model call, so there is nothing to resample. A call "
                "in another thread needs the caller's context: use llama_index.core.types.Thread. "
                "For answers that you already have, use guard.score."
            )
        text, plan = text_of(output), list[Verdict | Check]()
        for answer in self._answers(output, is_final) or [Answer(None)] * is_final:
            step, is_answer = answer.run, _RESPONSE in answer.places
            if step is None:
                plan.append(untraced(self.checker, self._case(text)))
                continue
            # An earlier step that asked no model, or whose answer was replaced, made no claim.
            if not (is_answer or step.calls or (step.inner and not step.inner.replaced)):
                continue
            self.checked.append(step)
            if (inner := step.inner) is None:
                plan.append(self._prepare(step, output, answer))
            elif inner.replaced or inner.checker is self.options.checker:
                plan.append(inner.verdict)
            else:
                plan += inner.plan
        self._planned = plan
        return [(Answer(None, [_RESPONSE]), item) for item in plan]  # it is withheld as a whole

    def _answers(self, output: Any, is_final: bool) -> list[Answer[Step]]:
        options, steps = self.options, self.trace.runs
        text = text_of(options.extract(output) if options.extract else output)
        parts = [Part[Step](_RESPONSE, text, Role.ANSWER if is_final else Role.OTHER)]
        parts += (Part((_RESPONSE, n), text) for n, text in enumerate(self.written))
        if len(steps) > 1:  # another step's text may be beside the answer
            beside = (text for text in _beside(output) if not self.lineage.is_real(text))
            parts += (Part(n, text, Role.MATERIAL) for n, text in enumerate(beside))
        provenance = Provenance(self.lineage, parts, is_final=is_final)
        answers = provenance.answers(self._named or None)
        if options.extract and steps and not any(answer.run for answer in answers):
            return provenance.answers(steps[-1:])
        return answers

    @property
    def _named(self) -> list[Step]:
        """The steps of the model that `llm=` names."""
        model = self.options.model
        return [s for s in self.trace.runs if any(call.model is model for call in s.calls)]

    def _own_text(self) -> set[str]:
        names = ("custom_query", "acustom_query", "real_fn")
        functions = [getattr(self._engine, name, None) for name in names]
        return Code(functions, stops_at=(LLM, BaseRetriever)).strings

    def _prepare(self, step: Step, output: Any, answer: Answer[Step]) -> Verdict | Check:
        if not step.calls:
            if step.text and not step.had_nothing:
                return self.give_up(step.text, "its synthesizer made no model call")
            return self._declined(step.text)
        first, is_final = step.calls[0], _RESPONSE in answer.places or step in self._named
        case = self._case_of(step, self.lineage, output, is_final=is_final)
        if answer.is_aside:
            case = replace(case, evidence=(), prompt_text=(), retrieved=None)
        # An `llm=` that the engine never called stands in for the engine's own.
        stand_in = None if self._named else self.options.model
        model = stand_in or step.calls[-1].model
        call = first if first.text == step.text and step.fits_in(first) else None
        return Check(
            case, StepResampler(model, step, call), self._early.get(call) if call else None
        )

    def _case_of(self, step: Step, lineage: Lineage[Step], output: Any, *, is_final: bool) -> Case:
        options, query = self.options, self._bare.question
        question = options.own_question(query) if is_final else None
        if question is None:
            message = query if isinstance(self._engine, BaseChatEngine) else None
            question = grounds.question_of(lineage, step, message)
        own_evidence = options.own_evidence(query, output)
        evidence = lineage.evidence(step) if own_evidence is None else own_evidence
        case = replace(
            self._bare,
            question=question,
            answer=generations(step.text, step.calls)[0],
            evidence=tuple(evidence),
            prompt_text=other_text(grounds.prompt_text(lineage, step, evidence), question),
            schema=step.schema,
            retrieved=grounds.retrieved(lineage, [step], own_evidence),
        )
        if own_evidence is not None:
            return case
        prompt, replies = step.calls[0].prompt_text, grounds.replies(step)
        return self.checker.turns.continued(case, query, prompt, replies)

    def _declined(self, text: str) -> Verdict:
        reason = "The response holds no model's answer to check."
        return self.checker.declined(self._case(text), reason)

    def _case(self, text: str) -> Case:
        passages = grounds.retrieved(self.lineage, self.trace.runs)
        return replace(self._bare, answer=Generation(text), retrieved=passages)


def _beside(response: Any) -> Iterator[str]:
    """The texts in a response's source nodes and metadata."""
    waiting = [getattr(response, "metadata", None)]
    for node in getattr(response, "source_nodes", None) or ():
        waiting += node.get_content(), node.metadata
    while waiting:
        if isinstance(value := waiting.pop(), str):
            yield value
        elif isinstance(value, dict | list | tuple):
            waiting += value.values() if isinstance(value, dict) else value
