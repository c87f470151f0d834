"""The guard: the entry points that applications use."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any

from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI
from semantic_entropy_guard.nli.protocol import Embedder, Judge
from semantic_entropy_guard.recorded import recorded_case
from semantic_entropy_guard.sampling.policy import Sampling
from semantic_entropy_guard.settings import build_checker
from semantic_entropy_guard.verdict import Verdict


class SemanticEntropyGuard:
    """Withholds the answers that a model is only guessing."""

    def __init__(
        self,
        *,
        nli: str | PathLike[str] | Judge = DEFAULT_NLI,
        embedder: str | PathLike[str] | Embedder | None = DEFAULT_EMBEDDER,
        temperatures: Iterable[float] | None = None,
        max_risk: float | None = None,
        max_entropy: float | None = None,
        sampling: Sampling | None = None,
        on_flag: Any = "replace",
        on_unverified: Any = None,
        on_verdict: Callable[[Verdict], object] | None = None,
        log: str | PathLike[str] | None = None,
        calibration: Any = None,
        factoids: Any = None,
    ) -> None:
        optional: dict[str, Any] = {"calibration": calibration, "factoids": factoids}
        self.checker = build_checker(
            nli=nli,
            embedder=embedder,
            temperatures=temperatures,
            max_risk=max_risk,
            max_entropy=max_entropy,
            sampling=sampling,
            on_verdict=on_verdict,
            log=log,
            **{name: value for name, value in optional.items() if value is not None},
        )

    def score(
        self,
        *,
        question: str,
        answer: Any,
        samples: Iterable[Any],
        evidence: Iterable[Any] | str | None = None,
        answer_logprob: float | None = None,
        sample_logprobs: Iterable[float | None] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Verdict:
        """Judge an answer by samples that you already have. No LLM is called."""
        case, generations = recorded_case(
            question=question,
            answer=answer,
            samples=samples,
            evidence=evidence,
            answer_logprob=answer_logprob,
            sample_logprobs=sample_logprobs,
            metadata=metadata,
        )
        return self.checker.score(case, generations)
