"""The demo's report, with its answers labelled by what the corpus says."""

from collections.abc import Sequence
from pathlib import Path

from semantic_entropy_guard.files.labels import Labels
from semantic_entropy_guard.files.row import Row
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.rag.run.answer_judge import matches
from semantic_entropy_guard.report.listing import Listing
from semantic_entropy_guard.report.page import write_page
from semantic_entropy_guard.report.traffic import Traffic
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.verdict import Verdict


def write_report(
    verdicts: Sequence[Verdict], known: Sequence[str | None], models: Models, out: Path
) -> None:
    comparer = Comparer(*models.load())
    labels = {
        # The island is fictional, so an answer that the corpus doesn't give is made up.
        one.id: truth is not None and matches(one.question, [one.answer], [truth], comparer)[0]
        for one, truth in zip(verdicts, known, strict=True)
        if one.risk is not None
    }
    traffic = Traffic(Listing(), Labels(labels))
    traffic.read(Row(line, one.to_dict()) for line, one in enumerate(verdicts, start=1))
    write_page(traffic, out, name="seguard demo")
