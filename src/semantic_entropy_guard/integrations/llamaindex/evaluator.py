"""The guard as one of LlamaIndex's evaluators."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from llama_index.core.evaluation import BaseEvaluator, EvaluationResult
from llama_index.core.llms import LLM
from llama_index.core.response_synthesizers import BaseSynthesizer, CompactAndRefine

from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.llamaindex import internals
from semantic_entropy_guard.integrations.llamaindex.capture import recorder
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step, plain_model, text_of
from semantic_entropy_guard.integrations.llamaindex.replay.resampler import StepResampler
from semantic_entropy_guard.verdict import Status

if TYPE_CHECKING:
    from semantic_entropy_guard.guard import SemanticEntropyGuard


class SemanticEntropyEvaluator(BaseEvaluator):
    """Judges a finished response by answering its query again from its contexts.

    `passing` says whether it was checked and would be delivered. `score` is 1 less its risk.

    Args:
        source: The LLM that answered, or the synthesizer if it has prompts or a mode of its own.
    """

    def __init__(self, guard: "SemanticEntropyGuard", source: LLM | BaseSynthesizer) -> None:
        if not isinstance(source, LLM | BaseSynthesizer):
            raise SetupError(
                f"The evaluator needs a LlamaIndex LLM or synthesizer, not {type(source).__name__}."
            )
        self._checker = guard.checker
        self._synthesizer = CompactAndRefine(source) if isinstance(source, LLM) else source
        recorder.install()

    async def aevaluate(
        self,
        query: str | None = None,
        response: str | None = None,
        contexts: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> EvaluationResult:
        if query is None or response is None:
            raise ValueError("The evaluator needs both a query and a response.")
        case = Case(query, Generation(text_of(response)), tuple(filter(str.strip, contexts or ())))
        # With no passage at all, a synthesizer would not ask the model.
        arguments = {"query_str": query, "text_chunks": list(case.evidence) or ["-"]}
        step = Step(case.question, self._synthesizer, "get_response", arguments)
        resampler = StepResampler(plain_model(internals.llm_of(self._synthesizer)), step, None)
        # Not the async client: `evaluate` may run each call on a new loop.
        verdict = await asyncio.to_thread(self._checker.check, case, resampler)
        is_unchecked = verdict.status in (Status.UNVERIFIED, Status.SKIPPED)
        return EvaluationResult(
            query=query,
            response=case.answer.text,
            contexts=contexts,
            passing=not (verdict.withheld or is_unchecked),
            score=None if verdict.risk is None else 1 - verdict.risk,
            feedback=verdict.reason,
            invalid_result=is_unchecked,
            invalid_reason=verdict.reason if is_unchecked else None,
        )

    def _get_prompts(self) -> dict[str, Any]:
        return {}

    def _update_prompts(self, prompts_dict: dict[str, Any]) -> None:
        """It has no prompts of its own."""
