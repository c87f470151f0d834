"""Audits retrieval alone, from runs and relevance judgements. No model is asked."""

import heapq
from collections.abc import Sequence
from itertools import chain, combinations
from os import PathLike
from pathlib import Path

import numpy as np

from semantic_entropy_guard.bounds.checks import require_cardinality
from semantic_entropy_guard.errors import SetupError, require_number
from semantic_entropy_guard.rag.estimate.comparison import compared
from semantic_entropy_guard.rag.estimate.estimates import Flags, Share, groups_of
from semantic_entropy_guard.rag.estimate.findings import information_from
from semantic_entropy_guard.rag.estimate.floors import Knowledge, floor_of
from semantic_entropy_guard.rag.estimate.ranking import Qrels, Ranked, Scores
from semantic_entropy_guard.rag.figures import DEFAULT_CARDINALITY, Findings
from semantic_entropy_guard.rag.inputs.trec import read_qrels, read_run
from semantic_entropy_guard.rag.judge_error import JudgeError
from semantic_entropy_guard.rag.present import wording
from semantic_entropy_guard.rag.stored import Audit, PipelineAudit

File = str | PathLike[str]
MAX_K = 1_000_000
_NEED_A_MODEL = ("error", "closed_book_error", "gold_error", "envelope", "repairs", "leak")
_ABSENT = dict.fromkeys(
    (*_NEED_A_MODEL, "context_use", "effective_cardinality"), "no model was run"
)


def audit_retrieval(
    runs: File | Sequence[File],
    qrels: File,
    k: int,
    *,
    cardinality: int = DEFAULT_CARDINALITY,
    known: float = 0.0,
) -> Audit:
    """Measures each run's best `k` documents, and compares the runs.

    Args:
        known: The share of questions that the model is assumed to answer from memory.
    """
    require_number("k", k, 1, MAX_K)
    require_number("known", known, 0, 1)
    require_cardinality(cardinality)
    paths = [
        Path(run).expanduser() for run in ([runs] if isinstance(runs, str | PathLike) else runs)
    ]
    if not paths or len(set(paths)) < len(paths):
        raise SetupError("Give at least one run, and each of them once.")
    judgements = read_qrels(Path(qrels).expanduser())
    relevant = [[name for name in grades if grades[name]] for grades in judgements.values()]
    if not any(relevant):
        raise ValueError(f"{qrels} marks no document as relevant.")
    groups, has_gold = groups_of(relevant), np.array(list(map(bool, relevant)))

    rankings, audits = {}, []
    names_differ = len({path.name for path in paths}) == len(paths)
    for path in paths:
        name, run = path.name if names_differ else str(path), read_run(path)
        _require_shared_ids(run, judgements, path)
        rankings[name] = ranked = Ranked.of(run, judgements, int(k), groups)
        findings = _findings(run, judgements, ranked, has_gold, cardinality, known)
        audits.append(PipelineAudit(name=name, findings=findings))
    measures = {
        f"recall@{k}": {name: one.recall_at[one.k] for name, one in rankings.items()},
        f"nDCG@{k}": {name: one.ndcg for name, one in rankings.items()},
    }
    comparisons = (
        compared(first, second, measure, [values[first] - values[second]], groups, len(paths))
        for first, second in combinations(rankings, 2)
        for measure, values in measures.items()
    )
    return Audit(pipelines=tuple(audits), comparisons=tuple(comparisons), judge_error=JudgeError())


def _require_shared_ids(run: Scores, qrels: Qrels, path: Path) -> None:
    """Ids that are spelled differently would look like a recall of 0."""
    kinds = {
        "query": (iter(run), set(qrels)),
        "document": (chain.from_iterable(run.values()), set(chain.from_iterable(qrels.values()))),
    }
    for kind, (mine, known) in kinds.items():
        example = next(mine)
        if example not in known and known.isdisjoint(mine):
            raise ValueError(
                f"{path}: No {kind} id matches the judgements. The run's look like "
                f"{example!r:.60}, and theirs like {min(known)!r:.60}."
            )


def _findings(
    run: Scores, qrels: Qrels, ranked: Ranked, has_gold: Flags, cardinality: int, known: float
) -> Findings:
    # A query with nothing marked relevant counts in the metrics, but says nothing of a floor.
    needed, groups = ranked.first_relevant[has_gold], ranked.groups[has_gold]
    knowledge = Knowledge(np.zeros(len(needed), dtype=np.bool_), JudgeError(), assumed=known)
    floors = {k: floor_of(needed <= k, knowledge, groups, cardinality) for k in ranked.recall_at}
    coverage = Share.of(needed <= ranked.k, groups).estimate()
    scored = [
        (score, qrels[query].get(document, 0) > 0)
        for query in qrels.keys() & run.keys()
        for score, document in heapq.nlargest(ranked.k, ((s, d) for d, s in run[query].items()))
    ]
    findings = Findings(
        questions=len(qrels),
        labelled=len(needed),
        cardinality=cardinality,
        assumed_known=known,
        absent=_ABSENT,
        retrieval=ranked.summary(coverage.value, sorted(scored)),
        floor=floors[ranked.k],
        by_depth=tuple(ranked.at_depth(k, float(np.mean(needed <= k)), floors[k]) for k in floors),
        **information_from(coverage, cardinality),
    )
    sentences = wording.of_run(
        findings, unanswered=len(qrels.keys() - run.keys()), unjudged=len(run.keys() - qrels.keys())
    )
    return findings.model_copy(update={"sentences": sentences})
