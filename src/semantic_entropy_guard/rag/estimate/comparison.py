"""Which of several pipelines is better, question by question."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from math import comb

import numpy as np

from semantic_entropy_guard.rag.estimate.estimates import Floats, Groups, groups_of, mean_of
from semantic_entropy_guard.rag.estimate.outcomes import accuracy, is_judged
from semantic_entropy_guard.rag.figures import Comparison
from semantic_entropy_guard.rag.judge_error import JudgeError
from semantic_entropy_guard.rag.observations import Observation
from semantic_entropy_guard.rag.present import wording


def compare_pipelines(
    pipelines: Mapping[str, Sequence[Observation]], judge: JudgeError
) -> Iterator[Comparison]:
    """By accuracy or, without references, by whether the evidence reached the prompt."""
    for first, second in combinations(pipelines, 2):
        theirs = {one.id: one for one in pipelines[second]}
        shared = [(one, theirs[one.id]) for one in pipelines[first] if one.id in theirs]
        if pairs := [pair for pair in shared if all(map(is_judged, pair))]:
            measure = "accuracy"
            readings = judge.readings(np.array([[accuracy(o.real) for o in p] for p in pairs]))
        elif pairs := [pair for pair in shared if all(o.in_prompt is not None for o in pair)]:
            measure = "evidence in the prompt"
            readings = [np.array([[o.in_prompt for o in p] for p in pairs], dtype=np.float64)]
        else:
            continue
        differences = [reading[:, 0] - reading[:, 1] for reading in readings]
        groups = groups_of([one.gold_ids for one, _ in pairs])
        yield compared(first, second, measure, differences, groups, rivals=len(pipelines))


def compared(
    first: str, second: str, measure: str, differences: list[Floats], groups: Groups, rivals: int
) -> Comparison:
    """The intervals of all pairs of `rivals` hold together, so that luck names no winner."""
    confidence = 1 - 0.05 / comb(rivals, 2)
    difference = mean_of(differences, groups, within=(-1, 1), confidence=confidence)
    better = first if difference.low > 0 else second if difference.high < 0 else None
    return Comparison(
        first=first,
        second=second,
        measure=measure,
        questions=len(groups),
        difference=difference,
        better=better,
        sentence=wording.of_comparison(first, second, measure, difference, better),
    )
