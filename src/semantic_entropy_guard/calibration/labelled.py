"""Gathers the answers that have a label, and counts those that are left out."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from semantic_entropy_guard.files.answers import (
    RecordedAnswer,
    Unscorable,
    answer_rows,
    recorded_answer,
)
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import BadRow, Row, parse_rows, telling_faults
from semantic_entropy_guard.verdict import Verdict

logger = logging.getLogger(__name__)
Answers = str | PathLike[str] | Iterable[Mapping[str, Any] | Verdict]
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
    unmatched = set(by_id or ())

    def parse(row: Row) -> tuple[Row, Labelled] | str:
        unmatched.discard(row.label_id)
        correct = row.truth("correct") if by_id is None else by_id.get(row.label_id)
        if correct is None:
            return "unlabelled"
        answer = recorded_answer(row, mean_logprobs=mean_logprobs)
        if isinstance(answer, Unscorable):
            return str(answer.status)
        return row, Labelled(answer, correct)

    kept: dict[object, Labelled] = {}
    left_out: Counter[str] = Counter()
    warn = partial(logger.warning, "Left out %s")
    for found in telling_faults(parse_rows(_rows(answers), parse), warn):
        if isinstance(found, BadRow):
            left_out["unreadable"] += 1
        elif isinstance(found, str):
            left_out[found] += 1
        else:
            row, one = found
            key = (str(one.answer.id), _said(one)) if by_id is None else row.label_id
            # A row that was pasted twice is no more evidence than it was once.
            if (first := kept.setdefault(key, one)) is not one:
                _require_same(first, one, row)
                left_out["repeated"] += 1
    if unmatched:
        left_out["labels of no answer"] = len(unmatched)
    return list(kept.values()), left_out


def _said(one: Labelled) -> tuple[str, str]:
    return one.answer.case.question, one.answer.case.answer.text


def _require_same(first: Labelled, again: Labelled, row: Row) -> None:
    place = f"In the answers, line {row.line}: {row.label_id!r:.60}"
    if _said(first) != _said(again):
        raise ValueError(f"{place} is also another answer's id, so its label could be either's.")
    if first.correct != again.correct:
        raise ValueError(f"{place} is labelled both right and wrong.")


def _rows(answers: Answers) -> Iterable[Row | BadRow]:
    if isinstance(answers, str | PathLike):
        return answer_rows(Path(answers).expanduser())
    plain = (one.to_dict() if isinstance(one, Verdict) else one for one in answers)
    return (Row.of(number, one) for number, one in enumerate(plain, start=1))


def labels_by_id(labels: Labels) -> dict[str, bool]:
    """Under each `Row.label_id`."""
    rows: Iterable[Row | BadRow]
    if isinstance(labels, Mapping):
        rows = (Row(n, {"id": i, "correct": c}) for n, (i, c) in enumerate(labels.items(), start=1))
    else:
        rows = read_rows(Path(labels).expanduser(), ("id", "correct"))
    by_id: dict[str, bool] = {}

    def note(row: Row) -> None:
        if (correct := row.truth("correct")) is None:
            return
        if not row.label_id:
            raise ValueError(f"There is no id. {row.contents()}")
        if by_id.setdefault(row.label_id, correct) != correct:
            raise ValueError(f"{row.label_id!r} is labelled both right and wrong.")

    for bad in filter(None, parse_rows(rows, note)):
        raise ValueError(f"In the labels, {bad}")
    return by_id
