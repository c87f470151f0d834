"""What each repair would win, and whether one is clearly the best.

The smallest term of the envelope can't tell: it leaves out a model that has the evidence and
still gets the answer wrong.
"""

from typing import get_args

import numpy as np

from semantic_entropy_guard import bounds
from semantic_entropy_guard.rag.estimate.estimates import Floats, Groups, mean_of
from semantic_entropy_guard.rag.estimate.outcomes import Outcomes
from semantic_entropy_guard.rag.figures import Part, Repairs
from semantic_entropy_guard.rag.judge_error import JudgeError

Gains = dict[Part, Floats]


def repairs_of(outcomes: Outcomes, judge: JudgeError) -> Repairs:
    """A bottleneck must lead however the judge erred, and however good the untried gold is."""
    hopeful, cautious = [], []
    for real, gold in zip(
        judge.readings(outcomes.real), judge.readings(outcomes.gold), strict=True
    ):
        usual = real[outcomes.in_prompt].mean() if outcomes.in_prompt.any() else 1.0
        hopeful.append(_gains(outcomes, real, np.nan_to_num(gold, nan=1)))
        cautious.append(_gains(outcomes, real, np.nan_to_num(gold, nan=usual)))
    untried = bool(np.isnan(outcomes.gold[~outcomes.in_prompt]).any())
    readings = hopeful + cautious if untried else hopeful
    leader = max(hopeful[0], key=lambda part: float(hopeful[0][part].mean()))
    is_clear = all(_leads(leader, gains, outcomes.groups) for gains in readings)
    retrieval, context, generator = (
        mean_of(
            [gains[part] for gains in readings],
            outcomes.groups,
            within=(0 if part == "generator" else -1, 1),
        )
        for part in get_args(Part)
    )
    return Repairs(
        retrieval=retrieval,
        context=context,
        generator=generator,
        needs_two=float(np.mean(~outcomes.in_prompt * (1 - np.nan_to_num(outcomes.gold, nan=1)))),
        upper_limits=untried,
        bottleneck=leader if is_clear else "undecided",
    )


def _gains(outcomes: Outcomes, real: Floats, gold: Floats) -> Gains:
    return {
        "retrieval": ~outcomes.retrieved * (gold - real),
        "context": (outcomes.retrieved & ~outcomes.in_prompt) * (gold - real),
        "generator": outcomes.in_prompt * (1 - real),
    }


def _leads(leader: Part, gains: Gains, groups: Groups) -> bool:
    """Whether it beats each other repair, and making none, by a paired interval."""
    leads = [gains[leader] - gains[part] for part in gains if part != leader]
    intervals = (bounds.mean_interval(x, groups, within=(-1, 1)) for x in (*leads, gains[leader]))
    return all(low > 0 for low, _ in intervals)
