"""Retrieval metrics, as trec_eval computes them, and the floor at each depth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ir_measures
import numpy as np

from semantic_entropy_guard.calibration.quality import auroc, binned_gap
from semantic_entropy_guard.rag.estimate.estimates import Floats, Groups
from semantic_entropy_guard.rag.figures import AtDepth, Floor, Retrieval

Qrels = Mapping[str, Mapping[str, int]]  # query: document: grade
Scores = Mapping[str, Mapping[str, float]]  # query: document: score
_DEPTHS = (*range(1, 11), 15, 20, 30, 50, 100, 200, 500, 1000)


@dataclass(frozen=True)
class Ranked:
    """Each array has a value for each judged query, in order. One with no results scores 0."""

    k: int
    groups: Groups
    recall_at: dict[int, Floats]
    precision: Floats
    ndcg: Floats
    reciprocal_rank: Floats

    @classmethod
    def of(cls, run: Scores, qrels: Qrels, k: int, groups: Groups) -> Ranked:
        deepest = max(map(len, run.values()), default=0)
        recalls = {d: ir_measures.R @ d for d in sorted({k, *(d for d in _DEPTHS if d <= deepest)})}
        others = [ir_measures.P @ k, ir_measures.nDCG @ k, ir_measures.RR]
        position = {query: index for index, query in enumerate(qrels)}
        values = {measure: np.zeros(len(qrels)) for measure in (*recalls.values(), *others)}
        answered = {query: run[query] for query in qrels if run.get(query)}
        for metric in ir_measures.pytrec_eval.iter_calc(list(values), qrels, answered):
            values[metric.measure][position[metric.query_id]] = metric.value
        recall_at = {depth: values[measure] for depth, measure in recalls.items()}
        return cls(k, groups, recall_at, *(values[measure] for measure in others))

    @property
    def first_relevant(self) -> Floats:
        """The rank, which is infinite where there is none."""
        with np.errstate(divide="ignore"):
            return np.round(1 / self.reciprocal_rank)

    def summary(self, evidence_coverage: float, scored: Sequence[tuple[float, bool]]) -> Retrieval:
        """`scored` holds passages' scores, of which higher is better, and their relevance."""
        scores = np.array([score for score, _ in scored], dtype=np.float64)
        relevant = np.array([is_relevant for _, is_relevant in scored], dtype=np.bool_)
        gap = None
        if scored and 0 <= scores.min() <= scores.max() <= 1:
            gap = binned_gap(scores, relevant)
        return Retrieval(
            k=self.k,
            recall=self.recall_at[self.k].mean(),
            precision=self.precision.mean(),
            ndcg=self.ndcg.mean(),
            mrr=self.reciprocal_rank.mean(),
            mrr_at_k=float(np.mean(self.reciprocal_rank * (self.first_relevant <= self.k))),
            evidence_coverage=evidence_coverage,
            score_auroc=auroc(scores, relevant),
            score_calibration_error=gap,
        )

    def at_depth(self, k: int, evidence_coverage: float, floor: Floor | None) -> AtDepth:
        return AtDepth(
            k=k,
            recall=self.recall_at[k].mean(),
            evidence_coverage=evidence_coverage,
            floor=floor.error if floor else None,
            at_least=floor.at_least if floor else None,
        )
