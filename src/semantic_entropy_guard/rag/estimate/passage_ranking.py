"""Reads a pipeline's passages as a ranking of gold documents."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from semantic_entropy_guard.rag.estimate.estimates import groups_of
from semantic_entropy_guard.rag.estimate.ranking import Ranked
from semantic_entropy_guard.rag.observations import Observation, SeenPassage


def ranked_of(observations: Sequence[Observation]) -> Ranked:
    """A document counts once, at its best chunk, but precision is over the passages themselves."""
    k = max(1, *(len(one.passages) for one in observations))
    qrels, run = {}, {}
    for number, one in enumerate(observations):
        qrels[str(number)] = {f"gold {index}": 1 for index in range(len(one.gold_ids) or 1)}
        names = _documents(one)
        run[str(number)] = {name: float(-rank) for rank, name in enumerate(names)}
    ranked = Ranked.of(run, qrels, k, groups_of([one.gold_ids for one in observations]))
    hits = [sum(bool(_gold_in(p, one)) for p in one.passages) for one in observations]
    # One long passage can hold several gold ones, which a ranking of documents can't express.
    recall_at = {d: np.array([_recall(one, d) for one in observations]) for d in ranked.recall_at}
    return replace(ranked, precision=np.array(hits) / k, recall_at=recall_at)


def depth_needed(observation: Observation) -> float:
    """How many passages it takes to have sufficient evidence; infinite if all are not enough."""
    if not observation.retrieved:
        return math.inf
    ranks = [rank for rank, passage in enumerate(observation.passages, 1) if passage.relevant]
    if not observation.needs_all:
        return min(ranks, default=1)
    # From the last to the first, so that each gold id is left with its best rank.
    best = {name: rank for rank in ranks[::-1] for name in observation.passages[rank - 1].gold_ids}
    return max(best.values() or ranks, default=1)


def scored_passages(observations: Sequence[Observation]) -> list[tuple[float, bool]]:
    """Scores that rise down the ranking are distances, and are turned round."""
    lists = [
        [(p.score, bool(p.relevant)) for p in one.passages if p.score is not None]
        for one in observations
    ]
    trend = sum(np.sign(scored[-1][0] - scored[0][0]) for scored in lists if scored)
    sign = -1 if trend > 0 else 1
    return [(sign * score, relevant) for scored in lists for score, relevant in scored]


def _gold_in(passage: SeenPassage, observation: Observation) -> list[int]:
    """Without gold ids, the first passage that holds a reference is the one gold document."""
    if observation.gold_ids:
        return [
            index for index, name in enumerate(observation.gold_ids) if name in passage.gold_ids
        ]
    return [0] if passage.relevant else []


def _recall(observation: Observation, depth: int) -> float:
    found = {index for p in observation.passages[:depth] for index in _gold_in(p, observation)}
    return len(found) / (len(observation.gold_ids) or 1)


def _documents(observation: Observation) -> Iterator[str]:
    seen: set[int] = set()
    for rank, passage in enumerate(observation.passages):
        new = [index for index in _gold_in(passage, observation) if index not in seen]
        seen.update(new[:1])
        yield f"gold {new[0]}" if new else f"other {rank}"
