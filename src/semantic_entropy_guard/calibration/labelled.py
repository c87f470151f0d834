"""Gathers the answers that have a label, and counts those that are left out."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from semantic_entropy_guard.files import log_rows
from semantic_entropy_guard.files.answers import (
    RecordedAnswer,
    answer_rows,
    recorded_answer,
)
from semantic_entropy_guard.files.columns import Columns
from semantic_entropy_guard.files.labels import Key, Labels, LabelSource
from semantic_entropy_guard.files.row import BadRow, Row, parse_rows, telling_faults
from semantic_entropy_guard.verdict import Verdict

logger = logging.getLogger(__name__)
Answers = str | PathLike[str] | Iterable[Mapping[str, Any] | Verdict]


@dataclass(frozen=True)
class Labelled:
    answer: RecordedAnswer
    correct: bool

    @property
    def digest(self) -> str:
        """Tells this answer from others, and gives away none of its text."""
        return hashlib.sha256(ascii(_said(self)).encode()).hexdigest()[:10]


def read_labelled(
    answers: Answers,
    labels: LabelSource | None,
    *,
    mean_logprobs: bool,
    columns: Mapping[str, str] | None = None,
) -> tuple[list[Labelled], Counter[str]]:
    """The labelled answers, and how many rows were left out for each cause."""
    given, columns = None if labels is None else Labels(labels, columns), dict(columns or {})
    unmatched = set(given.by_key if given else ())
    if given:
        columns.pop("correct", None)  # it names a column of the labels

    def parse(row: Row) -> tuple[Row, Key | None, Labelled] | None:
        key = given.key_of(row) if given else None
        correct = row.truth("correct") if given is None else key and given.by_key[key]
        if not isinstance(correct, bool):
            return None
        if key:
            unmatched.discard(key)
        return row, key, Labelled(recorded_answer(row, mean_logprobs=mean_logprobs), correct)

    kept: dict[object, Labelled] = {}
    left_out: Counter[str] = Counter()
    warn = partial(logger.warning, "Left out %s")
    for found in telling_faults(parse_rows(_rows(answers, columns), parse), warn):
        if not isinstance(found, tuple):
            left_out["unlabelled" if found is None else "unreadable"] += 1
            continue
        row, key, one = found
        first = kept.setdefault(key or (str(one.answer.id), _said(one)), one)
        if first is one:
            continue
        if key and log_rows.is_entry(row) and first.answer.id != one.answer.id:
            kept[key] = one  # a request's label is about its last answer, not its drafts
            left_out["earlier steps of a request"] += 1
        else:  # a row that was pasted twice is no more evidence than it was once
            _require_same(first, one, row.line, key[1] if key else row.label_id)
            left_out["repeated"] += 1
    if unmatched:
        left_out["labels of no answer"] = len(unmatched)
    return list(kept.values()), left_out


def hints(left_out: Mapping[str, int]) -> Iterator[str]:
    """For an error about too few labelled answers."""
    if left_out:
        yield f"Left out: {', '.join(f'{n} {cause}' for cause, n in left_out.items())}."
    if left_out.get("unlabelled"):
        yield (
            "A label is the row's `correct` field, or comes from --labels by the row's id. The "
            "page of `seguard report` makes such a file."
        )


def _said(one: Labelled) -> tuple[str, str]:
    return one.answer.case.question, one.answer.case.answer.text


def _require_same(first: Labelled, again: Labelled, line: int, name: str) -> None:
    place = f"In the answers, line {line}: {name!r:.60}"
    if _said(first) != _said(again):
        raise ValueError(f"{place} is also another answer's id, so its label could be either's.")
    if first.correct != again.correct:
        raise ValueError(f"{place} is labelled both right and wrong.")


def _rows(answers: Answers, columns: Mapping[str, str]) -> Iterable[Row | BadRow]:
    if isinstance(answers, str | PathLike):
        return answer_rows(Path(answers).expanduser(), columns)
    plain = (one.to_dict() if isinstance(one, Verdict) else one for one in answers)
    return Columns(columns).renamed(Row.of(n, one) for n, one in enumerate(plain, start=1))
