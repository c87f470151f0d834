"""Gathers the answers that have a label, and counts those that are left out."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from semantic_entropy_guard.files import log_rows
from semantic_entropy_guard.files.answers import RecordedAnswer, answer_rows, recorded_answer
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import BadRow, Row, parse_rows
from semantic_entropy_guard.verdict import Status

logger = logging.getLogger(__name__)
Answers = str | PathLike[str] | Iterable[Mapping[str, Any]]
Labels = str | PathLike[str] | Mapping[Any, Any]


@dataclass(frozen=True)
class Labelled:
    answer: RecordedAnswer
    correct: bool


def read_labelled(
    answers: Answers, labels: Labels | None, *, mean_logprobs: bool
) -> tuple[list[Labelled], Counter[str]]:
    """The labelled answers, and how many rows were left out for each cause."""
    by_id = None if labels is None else labels_by_id(labels)

    def parse(row: Row) -> Labelled | str:
        correct = row.truth("correct") if by_id is None else by_id.get(str(row.optional("id")))
        if correct is None:
            return "unlabelled"
        status = row.optional("status")
        if log_rows.is_entry(row) and status not in (Status.PASSED, Status.FLAGGED):
            return str(status)
        return Labelled(recorded_answer(row, mean_logprobs=mean_logprobs), correct)

    kept: dict[tuple[str, str, str], Labelled] = {}
    left_out: Counter[str] = Counter()
    for found in parse_rows(_rows(answers), parse):
        if isinstance(found, BadRow):
            logger.warning("Left out %s", found)
            left_out["unreadable"] += 1
        elif isinstance(found, str):
            left_out[found] += 1
        else:
            case = found.answer.case
            # A row that was pasted twice is no more evidence than it was once.
            key = (str(found.answer.id), case.question, case.answer.text)
            if kept.setdefault(key, found) is not found:
                left_out["repeated"] += 1
    return list(kept.values()), left_out


def _rows(answers: Answers) -> Iterable[Row | BadRow]:
    if isinstance(answers, str | PathLike):
        return answer_rows(Path(answers).expanduser())
    return (Row.of(number, answer) for number, answer in enumerate(answers, start=1))


def labels_by_id(labels: Labels) -> dict[str, bool]:
    rows: Iterable[Row | BadRow]
    if isinstance(labels, Mapping):
        rows = (Row(n, {"id": i, "correct": c}) for n, (i, c) in enumerate(labels.items(), start=1))
    else:
        rows = read_rows(Path(labels).expanduser(), ("id", "correct"))
    by_id: dict[str, bool] = {}

    def note(row: Row) -> None:
        row_id, correct = str(row.required("id")).strip(), row.truth("correct")
        if correct is not None and by_id.setdefault(row_id, correct) != correct:
            raise ValueError(f"{row_id!r} is labelled both right and wrong.")

    for bad in filter(None, parse_rows(rows, note)):
        raise ValueError(f"In the labels, {bad}")
    return by_id
