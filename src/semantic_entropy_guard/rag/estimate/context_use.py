"""The figures that need no labels: how the model uses its context, and how open the task is."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from semantic_entropy_guard import bounds
from semantic_entropy_guard.rag.estimate.estimates import groups_of, mean_of
from semantic_entropy_guard.rag.figures import Attention, ContextUse, Estimate
from semantic_entropy_guard.rag.observations import NO_EVIDENCE, Attended, Observation


def context_use_of(observations: Sequence[Observation]) -> ContextUse:
    ablated = [(one.sensitivity, one.gold_ids) for one in observations]
    measured = [(value, ids) for value, ids in ablated if value is not None]
    sensitivity = None
    if measured:
        values, documents = zip(*measured, strict=True)
        sensitivity = mean_of([values], groups_of(documents))
    by_rank: dict[int, list[float]] = {}
    for one in observations:
        for rank, passage in enumerate(one.passages):
            if passage.sensitivity is not None:
                by_rank.setdefault(rank, []).append(passage.sensitivity)
    ranks = range(max(by_rank, default=-1) + 1)
    return ContextUse(
        sensitivity=sensitivity,
        sensitivity_by_rank=tuple(_mean(by_rank.get(rank, ())) for rank in ranks),
        truncation_loss=_mean(1 - p.kept for one in observations for p in one.passages),
        citation_faithfulness=_mean(held for one in observations for held in one.citations),
        self_disagreement=_mean(_disagreement(one.real.meanings) for one in observations),
        grounding=_mean(_share_backed(one.verdict or {}) for one in observations),
        attention=_attention_of(observations),
    )


def effective_cardinality_of(observations: Sequence[Observation]) -> Estimate | None:
    """2 to the mean entropy of the closed-book meanings."""
    counted = [one for one in observations if sum(one.closed_book.meanings) > 1]
    if len(counted) < 2:
        return None
    bits = [bounds.sampled_entropy_bits(one.closed_book.meanings) for one in counted]
    mean = mean_of([bits], groups_of([one.gold_ids for one in counted]), within=(0, max(bits) + 1))
    return Estimate(value=2**mean.value, low=2**mean.low, high=2**mean.high)


def _attention_of(observations: Sequence[Observation]) -> Attention | None:
    seen = [(o.attention, o.gold_ids) for o in observations if isinstance(o.attention, Attended)]
    if not seen:
        return None
    return Attention(
        mass=mean_of([[one.mass for one, _ in seen]], groups_of([ids for _, ids in seen])),
        token_share=fmean(one.token_share for one, _ in seen),
        questions=len(seen),
    )


def why_no_attention(observations: Sequence[Observation]) -> dict[str, str]:
    """An entry for `Findings.absent`, where there is no figure."""
    causes = [one.attention for one in observations]
    if any(isinstance(cause, Attended) for cause in causes):
        return {}
    return {"attention": str(min(causes, key=lambda cause: cause == NO_EVIDENCE))}


def _share_backed(verdict: Mapping[str, Any]) -> float | None:
    """A verdict's own `grounding` is its worst claim's, which falls as right answers get longer."""
    found = [claim.get("grounding") for claim in verdict.get("claims") or [verdict]]
    return _mean(None if grounding is None else grounding >= 0.5 for grounding in found)


def _disagreement(meanings: Sequence[int]) -> float | None:
    size = sum(meanings)
    alike = sum(count * (count - 1) for count in meanings)
    return 1 - alike / (size * (size - 1)) if size > 1 else None


def _mean(values: Iterable[float | None]) -> float | None:
    """Of shares. An unbiased estimate of one may come out below 0."""
    measured = [value for value in values if value is not None]
    return max(0.0, fmean(measured)) if measured else None
