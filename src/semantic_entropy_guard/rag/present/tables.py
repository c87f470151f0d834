"""An audit's figures as labelled text, for a terminal or a page."""

from semantic_entropy_guard.rag.figures import ContextUse, Estimate, Findings, Retrieval
from semantic_entropy_guard.rag.present.wording import counted, points, share

DEPTH_HEADINGS = ("k", "Recall", "Evidence found", "Error floor")
_SUBJECTS = {
    "error": "observed error",
    "gold_error": "error with gold evidence",
    "floor": "error floor",
    "information": "I(F;R)",
    "retrieval": "retrieval metrics",
    "envelope": "envelope",
    "repairs": "bottleneck",
    "leak": "leak test",
    "effective_cardinality": "effective cardinality",
    "attention": "attention on evidence",
}


def table_of(findings: Findings) -> dict[str, str]:
    """Ranges in brackets are 95% intervals."""
    rows = {"Questions": str(findings.questions)}
    errors = {
        "Observed error": findings.error,
        "With no evidence": findings.closed_book_error,
        "With gold evidence": findings.gold_error,
    }
    rows |= {label: share(error) for label, error in errors.items() if error}
    if floor := findings.floor:
        rows["Error floor"] = (
            f"{share(floor.error)}, from an effective {floor.effective_questions:.0f} questions"
        )
    if repairs := findings.repairs:
        limit = "up to " if repairs.upper_limits else ""
        rows |= {
            "Bottleneck": repairs.bottleneck,
            "Gain from retrieval": limit + points(repairs.retrieval),
            "Gain from context": limit + points(repairs.context),
            "Gain from generator": points(repairs.generator),
        }
    if leak := findings.leak:
        outcome = "gold labels are incomplete" if leak.found else "no leak found"
        rows["Leak test"] = (
            f"{outcome} (p = {leak.p_value:.2g} on {counted(leak.questions, 'question')})"
        )
    rows |= _information(findings)
    rows |= _retrieval(findings.retrieval) if findings.retrieval else {}
    rows |= _context_use(findings.context_use) if findings.context_use else {}
    if spread := findings.effective_cardinality:
        rows["Effective cardinality"] = f"{_ranged(spread)} meanings with no evidence"
    missing: dict[str, list[str]] = {}
    for name in filter(findings.absent.__contains__, _SUBJECTS):
        missing.setdefault(findings.absent[name], []).append(_SUBJECTS[name])
    if missing:
        causes = (f"{', '.join(subjects)}: {cause}" for cause, subjects in missing.items())
        rows["Not measured"] = ";\n".join(causes)
    return rows


def depth_rows(findings: Findings) -> list[tuple[str, ...]]:
    return [
        (
            str(depth.k),
            f"{depth.recall:.3f}",
            f"{depth.evidence_coverage:.0%}",
            share(depth.floor) if depth.floor else "",
        )
        for depth in findings.by_depth
    ]


def _information(findings: Findings) -> dict[str, str]:
    rows = {}
    if findings.information:
        rows["I(F;R)"] = (
            f"{share(findings.information)} of H(F), or {findings.information_bits:.2f} bits if "
            f"each question has {findings.cardinality} possible answers"
        )
    if proxy := findings.proxy:
        rows["If misses mislead"] = f"{_ranged(proxy.swapped_bits)} bits with a wrong passage"
        if proxy.conflicting_bits:
            rows["If misses mislead"] += (
                f", {_ranged(proxy.conflicting_bits)} with four in conflict"
            )
    if envelope := findings.envelope:
        rows["Envelope"] = (
            f"{envelope.effective:.0%} of H(F): the lesser of {envelope.retrieved.value:.0%} "
            f"retrieved + {envelope.added_by_model:.0%} from memory, and "
            f"{envelope.in_context:.0%} in the prompt + {envelope.known:.0%} from memory"
        )
        rows["Fano's bound"] = (
            f"{envelope.fano_error:.0%} (short form {envelope.uniform_fano_error:.0%}), if all "
            "answers are equally likely"
        )
    return rows


def _retrieval(retrieval: Retrieval) -> dict[str, str]:
    k = retrieval.k
    figures = {
        f"Recall@{k}": retrieval.recall,
        f"Precision@{k}": retrieval.precision,
        f"nDCG@{k}": retrieval.ndcg,
        "MRR": retrieval.mrr,
        f"MRR@{k}": None if retrieval.mrr_at_k == retrieval.mrr else retrieval.mrr_at_k,
        "Evidence coverage": retrieval.evidence_coverage,
        "AUROC of scores": retrieval.score_auroc,
        "Scores' calibration error": retrieval.score_calibration_error,
    }
    return {label: f"{value:.4f}" for label, value in figures.items() if value is not None}


def _context_use(use: ContextUse) -> dict[str, str]:
    rows = {"Sensitivity to evidence": _ranged(use.sensitivity)} if use.sensitivity else {}
    if use.sensitivity_by_rank:
        each = ("-" if value is None else f"{value:.2f}" for value in use.sensitivity_by_rank)
        rows["To each passage, by rank"] = ", ".join(each)
    if seen := use.attention:
        rows["Attention on evidence"] = (
            f"{share(seen.mass)}, for {seen.token_share:.0%} of the prompt's tokens"
        )
    shares = {
        "Truncation loss": use.truncation_loss,
        "Citation faithfulness": use.citation_faithfulness,
        "Self-disagreement": use.self_disagreement,
        "Grounding": use.grounding,
    }
    return rows | {label: f"{value:.0%}" for label, value in shares.items() if value is not None}


def _ranged(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"
