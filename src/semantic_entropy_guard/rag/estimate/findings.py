"""From what an audit saw to what it found."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from semantic_entropy_guard.bounds.checks import require_cardinality
from semantic_entropy_guard.rag.estimate import passage_ranking
from semantic_entropy_guard.rag.estimate.context_use import (
    context_use_of,
    effective_cardinality_of,
    why_no_attention,
)
from semantic_entropy_guard.rag.estimate.estimates import Flags, Share, mean_of
from semantic_entropy_guard.rag.estimate.floors import Knowledge, envelope_of, floor_of, leak_of
from semantic_entropy_guard.rag.estimate.outcomes import Outcomes, is_judged
from semantic_entropy_guard.rag.estimate.proxy import default_curves
from semantic_entropy_guard.rag.estimate.repairs import repairs_of
from semantic_entropy_guard.rag.figures import DEFAULT_CARDINALITY, Estimate, Findings, Leak
from semantic_entropy_guard.rag.judge_error import MEASURED_ERROR, JudgeError
from semantic_entropy_guard.rag.observations import Observation
from semantic_entropy_guard.rag.present import wording

_NO_REFERENCES = "the questions have no references"
_NO_GOLD = "the questions have no gold ids, and no references that a passage could hold"
_ERRORS = ("error", "closed_book_error", "gold_error")
_GOLD = ("retrieval", "by_depth", "information", "proxy")
_BOTH = ("floor", "envelope", "repairs", "leak")


def findings_of(
    observations: Sequence[Observation],
    cardinality: int = DEFAULT_CARDINALITY,
    judge: JudgeError = MEASURED_ERROR,
) -> Findings:
    require_cardinality(cardinality)
    if not observations:
        raise ValueError("There are no questions to find anything from.")
    judged = [one for one in observations if is_judged(one)]
    traced = [one for one in observations if one.retrieved is not None]
    both = [one for one in judged if one.retrieved is not None]
    if both:  # figures that stand side by side must be of the same questions
        judged = traced = both

    figures: dict[str, Any] = {
        "context_use": context_use_of(observations),
        "effective_cardinality": effective_cardinality_of(observations),
    }
    knowledge, unlabelled_evidence = None, np.zeros(len(traced), dtype=np.bool_)
    if judged:
        outcomes = Outcomes.of(judged)
        figures |= _errors(outcomes, judge)
    if both:
        leak, groups = leak_of(outcomes), outcomes.groups
        unlabelled_evidence = _leaked(outcomes, leak)
        retrieved = outcomes.retrieved | unlabelled_evidence
        in_prompt = outcomes.in_prompt | unlabelled_evidence
        knowledge = Knowledge(outcomes.known, judge)
        figures |= {
            "leak": leak,
            "floor": floor_of(in_prompt, knowledge, groups, cardinality),
            "envelope": envelope_of(retrieved, in_prompt, outcomes.known, groups, cardinality),
            "repairs": repairs_of(outcomes, judge),
        }
    if traced:
        figures |= _retrieval(traced, unlabelled_evidence, knowledge, cardinality)

    findings = Findings(
        questions=len(observations),
        labelled=len(judged or traced),
        cardinality=cardinality,
        absent=_reasons(figures, bool(judged), bool(traced)) | why_no_attention(observations),
        **figures,
    )
    return findings.model_copy(update={"sentences": wording.of_pipeline(findings)})


def information_from(coverage: Estimate, cardinality: int) -> dict[str, Any]:
    """The figures that follow from the share of questions whose evidence was retrieved."""
    return {
        "information": coverage,
        "information_bits": coverage.value * math.log2(cardinality),
        "proxy": default_curves(cardinality).read(coverage),
    }


def _errors(outcomes: Outcomes, judge: JudgeError) -> dict[str, Estimate]:
    errors = {}
    runs = (outcomes.real, outcomes.closed_book, outcomes.gold)
    for name, accuracy in zip(_ERRORS, runs, strict=True):
        if (ran := ~np.isnan(accuracy)).any():
            readings = [1 - reading for reading in judge.readings(accuracy[ran])]
            errors[name] = mean_of(readings, outcomes.groups[ran])
    return errors


def _leaked(outcomes: Outcomes, leak: Leak | None) -> Flags:
    """Once labels prove incomplete, a right answer out of nowhere means that evidence was there."""
    unexplained = ~outcomes.in_prompt & ~outcomes.known & (outcomes.real > 0)
    return unexplained & bool(leak and leak.found)


def _retrieval(
    traced: Sequence[Observation], leaked: Flags, knowledge: Knowledge | None, cardinality: int
) -> dict[str, Any]:
    ranked = passage_ranking.ranked_of(traced)
    needed = np.array([passage_ranking.depth_needed(one) for one in traced])
    by_depth = []
    for k in ranked.recall_at:
        there = (needed <= k) | leaked
        floor = floor_of(there, knowledge, ranked.groups, cardinality) if knowledge else None
        by_depth.append(ranked.at_depth(k, float(np.mean(needed <= k)), floor))
    retrieved = np.isfinite(needed)
    summary = ranked.summary(float(retrieved.mean()), passage_ranking.scored_passages(traced))
    coverage = Share.of(retrieved | leaked, ranked.groups).estimate()
    return {"retrieval": summary, "by_depth": by_depth} | information_from(coverage, cardinality)


def _reasons(figures: dict[str, Any], judged: bool, traced: bool) -> dict[str, str]:
    reasons = dict.fromkeys(_BOTH, "no question has both references and gold evidence")
    reasons |= {
        "gold_error": "no question was run with gold passages",
        "effective_cardinality": "too few closed-book samples were grouped by meaning",
    }
    if figures.get("floor"):
        reasons["leak"] = "every question had its evidence in the prompt"
    if not traced:
        reasons |= dict.fromkeys((*_GOLD, *_BOTH), _NO_GOLD)
    if not judged:
        reasons |= dict.fromkeys((*_ERRORS, *_BOTH), _NO_REFERENCES)
    return {name: reason for name, reason in reasons.items() if not figures.get(name)}
