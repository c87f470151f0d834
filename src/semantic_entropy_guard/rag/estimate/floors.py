"""The envelope of a pipeline, the floor on its error, and the test of the labels behind them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from semantic_entropy_guard import bounds
from semantic_entropy_guard.rag.estimate.estimates import Flags, Groups, Share
from semantic_entropy_guard.rag.estimate.outcomes import Outcomes
from semantic_entropy_guard.rag.figures import Envelope, Estimate, Floor, Leak
from semantic_entropy_guard.rag.judge_error import JudgeError

_COVERAGES = [step / 20 for step in range(1, 21)]
_LEAK_LEVEL = 0.01


@dataclass(frozen=True)
class Knowledge:
    """What the model can answer without evidence."""

    seen: Flags  # for each question
    judge: JudgeError
    assumed: float = 0.0  # the share of the others, where the model wasn't asked


def floor_of(has_evidence: Flags, knowledge: Knowledge, groups: Groups, cardinality: int) -> Floor:
    share = Share.of(~has_evidence & ~knowledge.seen, groups)
    judge, plain, unknown = knowledge.judge, share.estimate(), 1 - knowledge.assumed
    # Beside the known answers that the judge accepted stand some that it wrongly rejected.
    remembered = float(np.mean(~has_evidence & knowledge.seen))
    overlooked = remembered * judge.false_reject / (1 - judge.false_reject)
    least = max(0.0, share.at_least() - overlooked) * unknown
    unanswerable = Estimate(
        value=plain.value,
        low=max(0.0, plain.low - overlooked),
        high=min(1.0, plain.high + min(remembered, plain.high * judge.accepted_for_each_rejected)),
    ).times(unknown)
    return Floor(
        unanswerable=unanswerable,
        unanswerable_at_least=least,
        error=unanswerable.times(1 - 1 / cardinality),
        at_least=bounds.unanswerable_floor(least, cardinality),
        effective_questions=share.size,
        by_coverage=tuple(
            (coverage, bounds.unanswerable_floor(least, cardinality, coverage))
            for coverage in _COVERAGES
        ),
    )


def envelope_of(
    retrieved: Flags, in_prompt: Flags, known: Flags, groups: Groups, cardinality: int
) -> Envelope:
    bits = math.log2(cardinality)
    information, in_context = Share.of(retrieved, groups).estimate(), float(in_prompt.mean())
    added, beyond_context = (float(np.mean(~there & known)) for there in (retrieved, in_prompt))
    effective_bits = bounds.effective_capacity_bits(
        entropy_bits=bits,
        retrieved_bits=bits * information.value,
        added_bits=bits * added,
        context_bits=bits * in_context,
        known_bits=bits * beyond_context,
    )
    return Envelope(
        entropy_bits=bits,
        retrieved=information,
        added_by_model=added,
        in_context=in_context,
        known=beyond_context,
        effective=effective_bits / bits,
        information_bits=bits * information.value,
        effective_bits=effective_bits,
        fano_error=bounds.fano_error(effective_bits, cardinality),
        uniform_fano_error=bounds.uniform_fano_error(effective_bits, cardinality),
    )


def leak_of(outcomes: Outcomes) -> Leak | None:
    """A one-sided paired test: with no leak, each difference is as likely to have either sign."""
    lacking = ~outcomes.in_prompt
    if not lacking.any():
        return None
    gains = (outcomes.real - outcomes.closed_book)[lacking]
    size = bounds.effective_size(gains, outcomes.groups[lacking])
    p_value = ndtr(-gains.mean() * math.sqrt(size / np.mean(gains**2))) if gains.any() else 1.0
    found = bool(p_value < _LEAK_LEVEL)
    return Leak(questions=len(gains), gain=gains.mean(), p_value=p_value, found=found)
