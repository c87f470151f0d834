"""An audited pipeline's questions, as the guard's sections and the list of answers take them."""

from dataclasses import dataclass
from typing import Self

from semantic_entropy_guard.rag.observations import Observation
from semantic_entropy_guard.rag.stored import PipelineAudit
from semantic_entropy_guard.report.answers import Answers
from semantic_entropy_guard.report.entries import Entry
from semantic_entropy_guard.report.listing import Listing
from semantic_entropy_guard.verdict import Ranked, Retrieval, Status


@dataclass(frozen=True)
class Audited:
    pipeline: PipelineAudit
    answers: Answers
    listing: Listing

    @classmethod
    def of(cls, pipeline: PipelineAudit, find: str | None) -> Self:
        answers, listing = Answers(), Listing(find)
        for seen in pipeline.observations:
            entry = _entry(seen)
            answers.add(entry, seen.answer_correct)
            listing.add(entry, seen.answer_correct, _facts(seen))
        return cls(pipeline, answers, listing)


def _entry(seen: Observation) -> Entry:
    unchecked = {
        "status": Status.SKIPPED,
        "reason": "The guard did not check this answer.",
        "answer": seen.answer,
        "evidence": [passage.text for passage in seen.passages if passage.kept],
    }
    ranked = tuple(Ranked(p.id, None, p.score, p.kept, p.relevant) for p in seen.passages)
    own = {"id": seen.id, "question": seen.question, "retrieval": Retrieval(ranked)}
    return Entry.of(unchecked | (seen.verdict or {}) | own)


def _facts(seen: Observation) -> dict[str, str]:
    runs = {"the real evidence": seen.real, "none": seen.closed_book, "the gold": seen.gold}
    scores = [
        f"{sum(run.correct)} of {len(run.correct)} with {name}"
        for name, run in runs.items()
        if run and run.correct
    ]
    fates: dict[tuple[bool | None, bool | None], str] = {
        (True, True): "reached the prompt",
        (True, False): "retrieved, but lost before the prompt",
        (False, False): "not retrieved",
    }
    return {
        "References": " | ".join(dict.fromkeys(seen.references)),
        "The needed evidence": fates.get((seen.retrieved, seen.in_prompt), ""),
        "Right samples": ", ".join(scores),
        "Guesses without evidence": " | ".join(dict.fromkeys(seen.closed_book.samples)),
    }
