"""An audit's findings as plain sentences, for a reader who has never heard of Fano."""

from semantic_entropy_guard.rag.figures import Estimate, Findings, Floor, Repairs

_PARTS = {"retrieval": "retrieval", "context": "the context", "generator": "the generator"}
_REPAIRS = {
    "retrieval": "retrieving the right passages",
    "context": "getting what was retrieved into the prompt",
    "generator": "a model or prompt that reads its evidence correctly",
}


def of_pipeline(findings: Findings) -> tuple[str, ...]:
    """The first sentence is the headline."""
    floor, repairs, error = findings.floor, findings.repairs, findings.error
    if floor and repairs and error:
        said = [
            _headline(floor, repairs),
            f"Today it gets {share(error)} of answers wrong.",
            _gains(repairs),
            "Ranges are 95% intervals, widened for mistakes in judging the answers.",
        ]
    else:
        said = [_without_floor(findings)]
    if findings.leak and findings.leak.found:
        said.append(
            "The gold labels are incomplete: where they show no evidence in the prompt, the model "
            f"still does {100 * findings.leak.gain:.0f} points better than with none. Those "
            "questions count as answerable here. Label the passages that answer them."
        )
    if 0 < findings.labelled < findings.questions:
        said.append(
            f"The figures that need labels come from the {findings.labelled} of "
            f"{findings.questions} questions that have them."
        )
    return tuple(said)


def of_run(findings: Findings, unanswered: int, unjudged: int) -> tuple[str, ...]:
    assert findings.floor and findings.retrieval and findings.information
    k, known = findings.retrieval.k, findings.assumed_known
    memory = f"{100 * known:g}% of the missed answers" if known else "none of the answers"
    said = [
        f"The top {k} hold a relevant document for {share(findings.information)} of the queries. "
        f"So {_least_error(findings.floor)}.",
        f"That assumes that the model knows {memory} from memory, that one relevant document is "
        "enough, and that unjudged documents are of no use. A model that knows more can do better: "
        "audit the whole pipeline to measure it.",
    ]
    counts = {
        "Judged queries that the run lacks, counted as misses": unanswered,
        "Queries of the run with no judgements, left out": unjudged,
        "Queries with no relevant document, left out of the floor": (
            findings.questions - findings.labelled
        ),
    }
    return (*said, *(f"{what}: {count}." for what, count in counts.items() if count))


def of_comparison(
    first: str, second: str, measure: str, difference: Estimate, better: str | None
) -> str:
    if better is None:
        return (
            f"Neither of {first!r} and {second!r} is shown to be better in {measure}: the first "
            f"less the second is {points(difference)}."
        )
    worse, lead = (second, difference) if better == first else (first, difference.times(-1))
    return f"{better!r} is better than {worse!r} in {measure}, by {points(lead)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} ({estimate.low:.0%} to {estimate.high:.0%})"


def points(estimate: Estimate) -> str:
    value, low, high = (100 * x for x in (estimate.value, estimate.low, estimate.high))
    return f"{value:z.1f} points ({low:z.1f} to {high:z.1f})"


def _headline(floor: Floor, repairs: Repairs) -> str:
    advice = "no one part is clearly the one to fix"
    if repairs.bottleneck != "undecided":
        advice = f"{_PARTS[repairs.bottleneck]} is the part to fix first"
    return f"{_least_error(floor)}, and {advice}."


def _least_error(floor: Floor) -> str:
    return f"{share(floor.error)} of answers will be wrong whatever the prompt"


def _gains(repairs: Repairs) -> str:
    gains: dict[str, Estimate] = {part: getattr(repairs, part) for part in _REPAIRS}
    clauses = [
        f"{'up to ' if repairs.upper_limits and part != 'generator' else ''}"
        f"{100 * gains[part].value:z.0f} by {_REPAIRS[part]}"
        for part in sorted(gains, key=lambda part: -gains[part].value)
    ]
    rest = f" Another {100 * repairs.needs_two:.0f} need two repairs." * (repairs.needs_two >= 0.01)
    return f"Points of accuracy to be won: {'; '.join(clauses)}.{rest}"


def _without_floor(findings: Findings) -> str:
    cause = f"There is no floor and no part to fix, because {findings.absent['floor']}."
    if findings.error:
        return f"This pipeline gets {share(findings.error)} of answers wrong. {cause}"
    if findings.information:
        return (
            f"Retrieval finds the evidence for {share(findings.information)} of questions. {cause}"
        )
    return cause
