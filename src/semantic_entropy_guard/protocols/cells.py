"""Protocol A's figures, from any subject's answers."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from semantic_entropy_guard import bounds
from semantic_entropy_guard.bounds import information
from semantic_entropy_guard.calibration.quality import binned_gap
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.protocols.figures import Cell
from semantic_entropy_guard.protocols.recalibration import Facts, recalibrations
from semantic_entropy_guard.protocols.world import Questions
from semantic_entropy_guard.rag.estimate.estimates import Flags, Floats, mean_of
from semantic_entropy_guard.rag.judge_error import MEASURED_ERROR

_RESAMPLES = 100
_ROUNDING = 1e-9  # or a faultless subject could get a floor just above its error of 0


@dataclass(frozen=True)
class Answers:
    facts: Facts  # M stands for an answer that gave no one fact
    confidence: Floats
    judged: Flags  # whether the answer judge had to read it
    scores: Floats | None = None

    @classmethod
    def from_scores(cls, scores: Floats) -> Self:
        confidence = 1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)
        return cls(scores.argmax(1), confidence, np.zeros(len(scores), np.bool_), scores)


def cell_of(questions: Questions, answers: Answers, bits: int | None, seed: int) -> Cell:
    rng, facts, truth = np.random.default_rng(seed), questions.facts, questions.truth
    right, judged = answers.facts == truth, float(answers.judged.mean())
    rows = np.arange(len(truth))  # each is a group of its own
    readings = MEASURED_ERROR.readings(right.astype(float))
    error = mean_of([1 - np.where(answers.judged, one, right) for one in readings], rows)

    counts = information.confusion(truth, answers.facts)
    measured = min(information.plug_in_bits(counts), math.log2(facts))
    permuted = information.permuted_bits(truth, answers.facts, rng)
    reach = information.resampled_reach_bits(counts, rng) + _misread_bits(judged, facts)
    # The bootstrap knows nothing of the estimate's bias, nor of errors too rare to have been seen.
    surely_right = max(1 - error.high, 1 / facts)
    low = max(0.0, measured - reach - permuted)
    if right.all():
        low = min(low, bounds.binary_divergence_bits(surely_right, 1 / facts))
    high = min(math.log2(facts), measured + reach)

    gap = binned_gap(answers.confidence, right)
    draws = (rng.choice(rows, len(rows)) for _ in range(_RESAMPLES))
    gap_reach = 1.96 * np.std([binned_gap(answers.confidence[some], right[some]) for some in draws])
    return Cell(
        facts=facts,
        bits=bits,
        questions=len(truth),
        error=error.value,
        error_interval=(error.low, error.high),
        information_bits=measured,
        information_interval=(low, high),
        permuted_bits=permuted,
        calibration_error=gap,
        calibration_interval=(max(0.0, gap - gap_reach), min(1.0, gap + gap_reach)),
        floor=bounds.fano_error(measured + _ROUNDING, facts),
        floor_interval=(bounds.fano_error(high, facts), bounds.fano_error(low, facts)),
        floor_held_out=_floor_holds(truth, answers.facts, facts),
        recalibrated={} if answers.scores is None else recalibrations(answers.scores, truth),
        judged=judged,
        unreadable=float(np.mean(answers.facts == facts)),
    )


def beats_chance(right: Flags, facts: int) -> bool:
    return bounds.lower_limit(int(right.sum()), len(right), 0.99) > 1 / facts


def require_skill(subject: str, scores: Floats, truth: Facts) -> None:
    if not beats_chance(scores.argmax(1) == truth, scores.shape[1]):
        raise SetupError(at_chance(subject))


def at_chance(subject: str) -> str:
    return f"Nothing can be fitted: {subject} does no better than chance on these questions."


def _misread_bits(judged: float, facts: int) -> float:
    """How far the judge's errors could move the information, by Fano's inequality."""
    misread = judged * max(MEASURED_ERROR.false_accept, MEASURED_ERROR.false_reject)
    return bounds.binary_entropy_bits(misread) + misread * math.log2(facts)


def _floor_holds(truth: Facts, answers: Facts, facts: int) -> bool:
    """On the questions that gave the information, it holds by arithmetic. So it is split."""
    by_fact = np.argsort(truth, kind="stable")
    first, second = by_fact[::2], by_fact[1::2]
    counts = information.confusion(truth[first], answers[first])
    floor = bounds.fano_error(information.plug_in_bits(counts), facts)
    wrong = int(np.sum(truth[second] != answers[second]))
    # Both halves are samples, so the margin is that of half as many questions.
    return floor <= bounds.upper_limit(wrong / 2, len(second) / 2, 0.995)
